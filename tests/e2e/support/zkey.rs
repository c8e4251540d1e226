//! A working directory with a zkey's job, under snarkjs' default file names.

use super::Workdir;
use proofrack_circuits::{Trapdoor, Workload, write_r1cs, write_test_key, write_test_zkey, write_wtns_on};
use proofrack_cpu_backend::CpuBackend;
use proofrack_formats::{Source, read_verifying_key};
use proofrack_groth16::{CurveKind, on_curve};
use proofrack_loader::{Call, Plugin, Settings};
use proofrack_plugin_api::curve::Point;
use serde_json::{Value, json};
use std::fs::File;

pub const ZKEY: &str = "circuit_final.zkey";

impl Workdir {
    /// Holds a zkey, `circuit.r1cs` and `witness.wtns`, and on BLS12-381 `circuit.params` too.
    pub fn with_zkey(workload: &str, curve: CurveKind) -> Self {
        let (dir, workload) = (Self::empty(), workload.parse::<Workload>().unwrap().on(curve));
        let (create, r1cs) = (|name| File::create(dir.path(name)).unwrap(), workload.r1cs());
        let cpu = Plugin::linked::<CpuBackend>().open(&Settings::default()).unwrap();
        let (trapdoor, call) = (Trapdoor::from_seed(1), Call::default());
        write_test_zkey(r1cs.view(), &trapdoor, &create(ZKEY), |task| cpu.fixed_base(task, &call)).unwrap();
        if curve == CurveKind::Bls12_381 {
            let file = create("circuit.params");
            write_test_key(r1cs.view(), &trapdoor, &file, |task| cpu.fixed_base(task, &call)).unwrap();
        }
        write_r1cs(r1cs.view(), create("circuit.r1cs")).unwrap();
        write_wtns_on(curve, workload.witness().view(), create("witness.wtns")).unwrap();
        dir.write("verification_key.json", dir.verifying_key_json().to_string());
        dir
    }

    pub fn with_small_zkey() -> Self {
        Self::with_zkey("dense:5", CurveKind::Bn254)
    }

    /// The zkey's verifying key, spelled with the points of proofs, which have the same JSON.
    fn verifying_key_json(&self) -> Value {
        let key = read_verifying_key(&Source::open(&self.path(ZKEY)).unwrap()).unwrap();
        let spell = |g1: &[u64], g2: &[u64]| {
            on_curve!(key.curve, C => {
                json!(proofrack_formats::ProofJson::of(&proofrack_groth16::Proof::new::<C>(Point::from_limbs(g1), Point::from_limbs(g2), Point::from_limbs(g1))))
            })
        };
        let [beta, gamma, delta] =
            [&key.beta_g2, &key.gamma_g2, &key.delta_g2].map(|g2| spell(&key.alpha_g1, g2));
        let ic: Vec<_> = key.ic.iter().map(|g1| spell(g1, &key.beta_g2)["pi_a"].take()).collect();
        json!({
            "protocol": "groth16", "curve": beta["curve"], "nPublic": key.public_inputs(), "vk_alpha_1": beta["pi_a"],
            "vk_beta_2": beta["pi_b"], "vk_gamma_2": gamma["pi_b"], "vk_delta_2": delta["pi_b"], "IC": ic,
        })
    }
}
