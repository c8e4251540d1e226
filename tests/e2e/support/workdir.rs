//! A temporary folder with a small job's files, and ways to run that job.

use super::{CommandOutput, built, execute, execute_json, isolated_command};
use proofrack_circuits::{Trapdoor, Workload, write_r1cs, write_test_key, write_wtns};
use proofrack_cpu_backend::CpuBackend;
use proofrack_engine::{Builtin, ConfigFile, Engine, Key, OpenKey, Program};
use proofrack_formats::{ProvingKey, R1cs, Source, Witness, Wtns};
use proofrack_loader::{Call, Plugin, Settings};
use proofrack_prover::{Config, Prover};
use serde_json::Value;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use tempfile::TempDir;

pub const PROVE: &str = "prove --key k.params --r1cs c.r1cs --witness w.wtns --proof p.json --public j.json";
pub const VERIFY: &str = "verify --key k.params --proof p.json --public j.json";

/// The working directory of a test's commands. It is deleted when it is dropped.
pub struct Workdir(TempDir);

impl Workdir {
    pub fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Holds the files of [`Self::of`], for a circuit of 64 rows.
    pub fn new() -> Self {
        Self::of("dense:6", 1)
    }

    /// Holds a workload's key `k.params`, its circuit `c.r1cs` and its witness `w.wtns`.
    pub fn of(workload: &str, key_seed: u64) -> Self {
        let (dir, workload) = (Self::empty(), workload.parse::<Workload>().unwrap());
        let create = |name| File::create(dir.path(name)).unwrap();
        let (r1cs, cpu) =
            (workload.r1cs(), Plugin::linked::<CpuBackend>().open(&Settings::default()).unwrap());
        let trapdoor = Trapdoor::from_seed(key_seed);
        write_test_key(r1cs.view(), &trapdoor, &create("k.params"), |task| {
            cpu.fixed_base(task, &Call::default())
        })
        .unwrap();
        write_r1cs(r1cs.view(), create("c.r1cs")).unwrap();
        write_wtns(workload.witness().view(), create("w.wtns")).unwrap();
        dir
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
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

    /// A command that will run in this folder.
    pub fn command(&self, program: &Path, arguments: &str) -> Command {
        let mut command = isolated_command(program, arguments);
        command.current_dir(self.folder());
        command
    }

    /// Runs `proofrack`.
    pub fn run(&self, arguments: &str) -> CommandOutput {
        execute(&mut self.command(&built("proofrack"), arguments))
    }

    /// Runs `proofrack` with `--json`, and checks its exit code.
    #[track_caller]
    pub fn run_json(&self, code: i32, arguments: &str) -> Value {
        execute_json(code, &mut self.command(&built("proofrack"), arguments))
    }

    /// Runs `prove --json` with a config.
    pub fn prove_with(&self, config: &str, more_arguments: &str) -> CommandOutput {
        self.write("config.toml", config);
        self.run(&format!("{PROVE} --json --config config.toml {more_arguments}"))
    }

    fn config(&self, text: &str) -> Config {
        let cpu =
            Builtin { name: "cpu", library: "libproofrack_cpu.so", plugin: Plugin::linked::<CpuBackend>() };
        let (program, text) =
            (Program::without_worker(vec![cpu]), format!("worker = {:?}\n{text}", built("proofrack")));
        Config::new(&ConfigFile::new("config.toml", self.folder(), text), &program, &[]).unwrap()
    }

    pub fn engine(&self, config: &str) -> Engine {
        Engine::new(self.config(config).engine).unwrap()
    }

    pub fn prover(&self, config: &str) -> Prover {
        Prover::new(self.config(config)).unwrap()
    }

    /// A new copy of `k.params`, for an engine.
    pub fn key(&self) -> Arc<Key> {
        let open = |name| Source::open(&self.path(name)).unwrap();
        let (file, r1cs) = (ProvingKey::open(open("k.params")).unwrap(), R1cs::open(open("c.r1cs")).unwrap());
        OpenKey::new(None, Arc::new(file), Some(Arc::new(r1cs))).unwrap().read(None).unwrap()
    }

    pub fn witness(&self) -> Witness {
        Wtns::open(Source::open(&self.path("w.wtns")).unwrap()).unwrap().read().unwrap()
    }
}
