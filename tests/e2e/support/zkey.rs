//! A working directory with a zkey's job, under snarkjs' default file names.

use super::Workdir;
use proofrack_circuits::{Trapdoor, Workload, write_r1cs, write_test_key, write_test_zkey, write_wtns_on};
use proofrack_cpu_backend::CpuBackend;
use proofrack_formats::{Source, VerifyingKeyJson, read_verifying_key};
use proofrack_groth16::CurveKind;
use proofrack_loader::{Call, Plugin, Settings};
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
        let key = read_verifying_key(&Source::open(&dir.path(ZKEY)).unwrap()).unwrap();
        dir.write("verification_key.json", VerifyingKeyJson::of(&key).to_bytes());
        dir
    }

    pub fn with_small_zkey() -> Self {
        Self::with_zkey("dense:5", CurveKind::Bn254)
    }
}
