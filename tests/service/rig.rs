//! A running service, and the questions that tests put to it.

use crate::http::{Connection, Reply};
use crate::openapi;
use crate::scene::{Run, Scene, built, eventually, faulty};
use bellperson::groth16::{Proof, VerifyingKey, prepare_verifying_key, verify_proof};
use blstrs::{Bls12, Scalar};
use proofrack_formats::{Witness, public_inputs_json};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

pub const KEY: &str = "[keys.k]\nkey = 'k.params'\nr1cs = 'c.r1cs'\n";

pub struct Service {
    pub scene: Scene,
    pub address: String,
    pub process: Child,
}

/// A backend whose proofs each wait for [`Service::let_one_through`].
pub fn gated(name: &str, more: &str) -> String {
    faulty(name, "gate", &format!("options.path = 'gate'\n{more}"))
}

pub fn signal(pid: u64, signal: Signal) -> bool {
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).is_ok()
}

pub fn has_ended(pid: &Value) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |stat| stat.contains(") Z "))
}

/// The `cause` of each of a job's attempts.
pub fn causes(job: &Value) -> Vec<&str> {
    job["attempts"].as_array().unwrap().iter().map(|attempt| attempt["cause"].as_str().unwrap()).collect()
}

pub fn loaded_its_key(job: &Value) -> bool {
    job["phases"].as_array().unwrap().iter().any(|phase| phase["name"] == "load key")
}

/// Debian puts servers in /usr/sbin, which is not on every user's PATH.
pub fn program(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path)
        .chain(["/usr/sbin".into()])
        .map(|folder| folder.join(name))
        .find(|it| it.is_file())
}

/// Whether a program is installed. If not, the test is skipped, unless it may not be.
pub fn has_program(name: &str, test: &str) -> bool {
    let found = program(name).is_some();
    if !found {
        assert!(std::env::var_os("PROOFRACK_TEST_NO_SKIP").is_none(), "{name} is not on the PATH");
        // The harness hides what `eprintln!` prints in a test that passes.
        let _ = writeln!(std::io::stderr(), "SKIPPED {test}: {name} is not on the PATH");
    }
    found
}

/// Checks with bellperson that a job has a proof for this witness.
#[track_caller]
pub fn assert_proves(scene: &Scene, job: &Value, witness: &Witness) {
    assert_eq!(job["state"], "done", "{job}");
    let key = VerifyingKey::<Bls12>::read(&scene.read("k.params")[..]).unwrap();
    let digits = job["proof_hex"].as_str().unwrap();
    let bytes: Vec<_> =
        (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap()).collect();
    let inputs = &witness.view().expand::<Scalar>().unwrap()[1..key.ic.len()];
    assert!(verify_proof(&prepare_verifying_key(&key), &Proof::read(&bytes[..]).unwrap(), inputs).unwrap());
    assert_eq!(
        job["public_inputs"],
        public_inputs_json(&Vec::from_iter(witness.view().iter())[1..key.ic.len()])
    );
}

impl Service {
    /// With the key `k`. It returns once no backend is still starting.
    pub fn start(config: &str) -> Self {
        Self::launch(Scene::new(), config, |command| command.args(["--listen", "127.0.0.1:0"])).settled()
    }

    pub fn launch(scene: Scene, config: &str, adjust: impl FnOnce(&mut Command) -> &mut Command) -> Self {
        scene.write("rack.toml", format!("{config}\n{KEY}"));
        let mut command = scene.command(&built("proofrack"), "serve -vv --config rack.toml");
        command.stdout(Stdio::piped()).stderr(File::create(scene.path("log")).unwrap());
        let (mut process, mut line) = (adjust(&mut command).spawn().unwrap(), String::new());
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let address = line.trim().trim_start_matches("listening on ").trim_start_matches("http://").into();
        let service = Self { scene, address, process };
        assert!(line.starts_with("listening on "), "it did not start");
        service
    }

    pub fn settled(self) -> Self {
        eventually(|| !self.get("/v1/backends").to_string().contains(r#""starting""#));
        self
    }

    pub fn log(&self) -> String {
        String::from_utf8(self.scene.read("log")).unwrap()
    }

    pub fn signal(&self, which: Signal) {
        assert!(signal(self.process.id().into(), which));
    }

    pub fn connect(&self) -> Connection {
        Connection::to(&self.address)
    }

    #[track_caller]
    pub fn request(&self, line: &str, headers: &[&str], body: &[u8]) -> Reply {
        let reply = self.connect().send(line, headers, body).reply();
        openapi::check(line, &reply);
        reply
    }

    #[track_caller]
    pub fn call(&self, line: &str) -> Reply {
        self.request(line, &[], &[])
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.call(&format!("GET {path}")).is(200)
    }

    /// Sends the scene's witness. `more` is the rest of the query.
    #[track_caller]
    pub fn post(&self, more: &str, headers: &[&str]) -> Reply {
        self.request(&format!("POST /v1/jobs?key=k{more}"), headers, &self.scene.read("w.wtns"))
    }

    /// Returns the job's path.
    #[track_caller]
    pub fn submit(&self, more: &str) -> String {
        let reply = self.post(more, &[]);
        assert!(reply.status < 300, "{reply:?}");
        format!("/v1/jobs/{}", reply.json()["id"].as_str().unwrap())
    }

    /// Waits for a job, which must end with a valid proof.
    #[track_caller]
    pub fn proof_of(&self, path: &str) -> Value {
        let job = self.get(&format!("{path}?wait=true"));
        assert_proves(&self.scene, &job, &self.scene.witness());
        job
    }

    #[track_caller]
    pub fn prove(&self, more: &str) -> Value {
        self.proof_of(&self.submit(more))
    }

    /// Submits a job to a gated backend with a free slot, and waits until the plugin is about to have it.
    pub fn hold(&self) -> String {
        self.call("POST /v1/keys/k/preload").is(200);
        let job = self.submit("");
        eventually(|| self.state(&job) == "running");
        job
    }

    pub fn let_one_through(&self) {
        self.scene.write("gate", "");
        eventually(|| !self.scene.path("gate").exists());
    }

    pub fn state(&self, path: &str) -> Value {
        self.get(path)["state"].take()
    }

    pub fn backend(&self, name: &str) -> Value {
        let mut all = self.get("/v1/backends");
        all["backends"].as_array_mut().unwrap().iter_mut().find(|it| it["name"] == name).unwrap().take()
    }

    pub fn worker(&self, backend: &str) -> Value {
        self.backend(backend)["workers"][0].take()
    }

    #[track_caller]
    pub fn reload(&self, config: &str) -> Reply {
        self.scene.write("rack.toml", format!("{config}\n{KEY}"));
        self.call("POST /v1/reload")
    }

    /// Runs a command of the client's.
    pub fn run(&self, arguments: &str) -> Run {
        self.scene.run(&format!("{arguments} --server {}", self.address))
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
        if std::thread::panicking() {
            eprintln!("the service's log:\n{}", self.log());
        }
    }
}
