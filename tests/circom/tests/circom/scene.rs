//! A folder with a job's files under snarkjs' default names, and ways to run the command in it.

use proofrack_circuits::{Trapdoor, Workload, write_r1cs, write_test_key, write_test_zkey, write_wtns_on};
use proofrack_cpu_backend::CpuBackend;
use proofrack_formats::{Source, read_verifying_key};
use proofrack_groth16::{CurveKind, on_curve};
use proofrack_loader::{Call, Plugin, Settings};
use proofrack_plugin_api::curve::Point;
use serde_json::{Value, json};
use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

pub const ZKEY: &str = "circuit_final.zkey";

/// Something that `cargo build --workspace` made.
pub fn built(name: &str) -> PathBuf {
    let path = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join(name);
    assert!(path.exists(), "{} is missing: run `make test`", path.display());
    path
}

/// Runs a command that must exit with `code`. Returns its standard output, and then its standard error.
#[track_caller]
pub fn expect(code: i32, command: &mut Command) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(code), "{command:?}: {text}");
    text
}

pub struct Scene(TempDir);

impl Scene {
    pub fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Holds a zkey, `circuit.r1cs` and `witness.wtns`, and on BLS12-381 `circuit.params` too.
    pub fn of(workload: &str, curve: CurveKind) -> Self {
        let (scene, workload) = (Self::empty(), workload.parse::<Workload>().unwrap().on(curve));
        let (create, r1cs) = (|name| File::create(scene.path(name)).unwrap(), workload.r1cs());
        let cpu = Plugin::linked::<CpuBackend>().open(&Settings::default()).unwrap();
        let (trapdoor, call) = (Trapdoor::from_seed(1), Call::default());
        write_test_zkey(r1cs.view(), &trapdoor, &create(ZKEY), |task| cpu.fixed_base(task, &call)).unwrap();
        if curve == CurveKind::Bls12_381 {
            let file = create("circuit.params");
            write_test_key(r1cs.view(), &trapdoor, &file, |task| cpu.fixed_base(task, &call)).unwrap();
        }
        write_r1cs(r1cs.view(), create("circuit.r1cs")).unwrap();
        write_wtns_on(curve, workload.witness().view(), create("witness.wtns")).unwrap();
        scene.write("verification_key.json", scene.verifying_key_json().to_string());
        scene
    }

    pub fn new() -> Self {
        Self::of("dense:5", CurveKind::Bn254)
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

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_slice(&self.read(name)).unwrap()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn edit(&self, name: &str, change: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = self.read(name);
        change(&mut bytes);
        self.write(name, bytes);
    }

    /// Runs `proofrack`, which must exit with `code`.
    #[track_caller]
    pub fn run(&self, code: i32, arguments: &str) -> String {
        let mut command = Command::new(built("proofrack"));
        // With no device to see, a machine with a GPU gives the same results as one without.
        command.env("CUDA_VISIBLE_DEVICES", "").env_remove("RUST_LOG").env_remove("LD_LIBRARY_PATH");
        expect(code, command.args(arguments.split_whitespace()).current_dir(self.folder()))
    }

    #[track_caller]
    pub fn run_json(&self, code: i32, arguments: &str) -> Value {
        serde_json::from_str(self.run(code, &format!("--json {arguments}")).lines().next().unwrap()).unwrap()
    }

    /// Checks for exit code 2, and a complaint that starts as given.
    #[track_caller]
    pub fn refuses(&self, arguments: &str, start: &str) {
        let text = self.run(2, arguments);
        assert!(text.starts_with(&format!("error: {start}")), "expected {start:?}: {text}");
    }
}

/// The number of each section of an iden3 file, and where its data lies.
pub fn sections(file: &[u8]) -> Vec<(u8, Range<usize>)> {
    let at = |header: usize| {
        let length = u64::from_le_bytes(file.get(header + 4..header + 12)?.try_into().unwrap());
        Some((file[header], header + 12..header + 12 + length as usize))
    };
    std::iter::successors(at(12), |(_, data)| at(data.end)).collect()
}

pub fn section(file: &[u8], id: u8) -> Range<usize> {
    sections(file).into_iter().find(|(found, _)| *found == id).unwrap().1
}
