//! A folder with a small job's files, and ways to run it.

use proofrack_circuits::{Trapdoor, Workload, write_r1cs, write_test_key, write_wtns};
use proofrack_cpu_backend::CpuBackend;
use proofrack_engine::{Builtin, Config, Engine, Key, KeyFiles, Program};
use proofrack_formats::{Source, Witness, Wtns};
use proofrack_loader::{Call, Plugin, Settings};
use serde_json::Value;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

pub const PROVE: &str = "prove --key k.params --r1cs c.r1cs --witness w.wtns --proof p.json --public j.json";
pub const VERIFY: &str = "verify --key k.params --proof p.json --public j.json";

/// Something that `cargo build --workspace` made.
pub fn built(name: &str) -> PathBuf {
    let path = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join(name);
    assert!(
        path.exists(),
        "{} is missing: run `make test`, or `cargo build --workspace` first",
        path.display()
    );
    path
}

/// A config entry for the faulty plugin. `more` holds further lines of the entry.
pub fn faulty(name: &str, fault: &str, more: &str) -> String {
    let library = built("libfaulty_plugin.so");
    format!("[backends.{name}]\nlibrary = {library:?}\noptions.fault = {fault:?}\n{more}\n")
}

/// A config entry for the CPU backend's shared library.
pub fn honest(name: &str) -> String {
    format!("[backends.{name}]\nlibrary = {:?}\n", built("libproofrack_cpu.so"))
}

/// A finished command.
#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let (output, text) = (command.output().unwrap(), |bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|cause| panic!("{cause}: {self:#?}"))
    }

    /// Checks for exit code 2 and one line of complaint, which starts as given.
    #[track_caller]
    #[allow(clippy::wrong_self_convention, reason = "it is an assertion that ends a chain")]
    pub fn is_refused(self, start: &str) {
        let run = self.exits(2);
        assert!(run.stdout.is_empty() && run.stderr.lines().count() == 1, "{run:#?}");
        assert!(run.stderr.starts_with(&format!("error: {start}")), "expected {start:?}: {run:#?}");
    }
}

/// Holds `k.params`, `c.r1cs` and `w.wtns`.
pub struct Scene(TempDir);

impl Scene {
    pub fn new() -> Self {
        Self::of("dense:6", 1)
    }

    pub fn of(workload: &str, key_seed: u64) -> Self {
        let (scene, workload) = (Self(tempfile::tempdir().unwrap()), workload.parse::<Workload>().unwrap());
        let create = |name| File::create(scene.path(name)).unwrap();
        let (r1cs, cpu) =
            (workload.r1cs(), Plugin::linked::<CpuBackend>().open(&Settings::default()).unwrap());
        let trapdoor = Trapdoor::from_seed(key_seed);
        write_test_key(r1cs.view(), &trapdoor, &create("k.params"), |task| {
            cpu.fixed_base(task, &Call::default())
        })
        .unwrap();
        write_r1cs(r1cs.view(), create("c.r1cs")).unwrap();
        write_wtns(workload.witness().view(), create("w.wtns")).unwrap();
        scene
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn edit(&self, name: &str, change: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = self.read(name);
        change(&mut bytes);
        self.write(name, bytes);
    }

    pub fn command(&self, program: &Path, arguments: &str) -> Command {
        let mut command = Command::new(program);
        // With no device to see, a machine with a GPU gives the same results as one without.
        command.env("CUDA_VISIBLE_DEVICES", "").env_remove("RUST_LOG").env_remove("LD_LIBRARY_PATH");
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command
    }

    pub fn run(&self, arguments: &str) -> Run {
        Run::of(&mut self.command(&built("proofrack"), arguments))
    }

    /// Runs `prove --json` with a config.
    pub fn prove_with(&self, config: &str, more_arguments: &str) -> Run {
        self.write("rack.toml", config);
        self.run(&format!("{PROVE} --json --config rack.toml {more_arguments}"))
    }

    pub fn engine(&self, config: &str) -> Engine {
        let cpu =
            Builtin { name: "cpu", library: "libproofrack_cpu.so", plugin: Plugin::linked::<CpuBackend>() };
        let program = Program::with_worker(&built("proofrack"), vec![cpu]);
        self.write("rack.toml", config);
        Engine::new(Config::read(&self.path("rack.toml"), &program).unwrap(), &program).unwrap()
    }

    pub fn key(&self) -> Key {
        let files =
            KeyFiles { key: self.path("k.params"), r1cs: Some(self.path("c.r1cs")), ..KeyFiles::default() };
        files.open().unwrap().read(None).unwrap()
    }

    pub fn witness(&self) -> Witness {
        Wtns::open(Source::open(&self.path("w.wtns")).unwrap()).unwrap().read().unwrap()
    }
}

/// Where a wire's value starts in a `.wtns` file.
pub fn wire_offset(wire: usize) -> usize {
    12 + (12 + 40) + 12 + 32 * wire
}

/// The verifying key at the start of a parameter file.
pub fn verifying_key(params: &[u8]) -> &[u8] {
    &params[..868 + 96 * u32::from_be_bytes(params[864..868].try_into().unwrap()) as usize]
}

/// Where the data of an iden3 file's section starts.
pub fn section_offset(file: &[u8], id: u8) -> usize {
    let length =
        |header: usize| u64::from_le_bytes(file[header + 4..header + 12].try_into().unwrap()) as usize;
    let mut headers = std::iter::successors(Some(12), |&header| Some(header + 12 + length(header)));
    headers.find(|&header| file[header] == id).unwrap() + 12
}

/// The workers of a backend whose name no other test uses.
pub fn workers(backend: &str) -> Vec<PathBuf> {
    let is_worker = |process: &PathBuf| {
        let arguments = fs::read_to_string(process.join("cmdline")).unwrap_or_default();
        arguments.starts_with("proofrack\0--proofrack-worker\0")
            && arguments.ends_with(&format!("\0{backend}\0"))
    };
    fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path()).filter(is_worker).collect()
}

/// Waits for something that another process does.
#[track_caller]
pub fn eventually(holds: impl Fn() -> bool) {
    let held = (0..6000).any(|_| {
        holds() || {
            std::thread::sleep(std::time::Duration::from_millis(10));
            false
        }
    });
    assert!(held, "it never happened");
}
