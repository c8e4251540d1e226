//! A running `proofrack serve`, and the requests that tests send it.

use super::{CommandOutput, Connection, KEY, Reply, Workdir, built, eventually, signal};
use bellperson::groth16::{Proof, VerifyingKey, prepare_verifying_key, verify_proof};
use blstrs::{Bls12, Scalar};
use proofrack_formats::{Witness, public_inputs_json};
use rustix::process::Signal;
use serde_json::Value;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Mutex;

/// The process is killed when this is dropped, and a test that fails prints its log.
pub struct TestService {
    pub dir: Workdir,
    pub address: String,
    pub process: Child,
    stdout: Mutex<BufReader<ChildStdout>>,
}

/// The `cause` of each of a job's attempts.
pub fn causes(job: &Value) -> Vec<&str> {
    job["attempts"].as_array().unwrap().iter().map(|attempt| attempt["cause"].as_str().unwrap()).collect()
}

pub fn loaded_its_key(job: &Value) -> bool {
    job["phases"].as_array().unwrap().iter().any(|phase| phase["name"] == "load key")
}

/// Checks with bellperson that a job has a proof for this witness.
#[track_caller]
pub fn assert_proves(dir: &Workdir, job: &Value, witness: &Witness) {
    assert_eq!(job["state"], "done", "{job}");
    let key = VerifyingKey::<Bls12>::read(&dir.read("k.params")[..]).unwrap();
    let bytes = hex::decode(job["proof_hex"].as_str().unwrap()).unwrap();
    let inputs = &witness.view().expand::<Scalar>().unwrap()[1..key.ic.len()];
    assert!(verify_proof(&prepare_verifying_key(&key), &Proof::read(&bytes[..]).unwrap(), inputs).unwrap());
    assert_eq!(
        job["public_inputs"],
        public_inputs_json(&Vec::from_iter(witness.view().iter())[1..key.ic.len()])
    );
}

impl TestService {
    /// With the key `k`. It returns once no backend is still starting.
    pub fn start(config: &str) -> Self {
        Self::launch(Workdir::new(), config, |command| command.args(["--listen", "127.0.0.1:0"])).settled()
    }

    /// With the key `k`, and the arguments and environment that `adjust` adds.
    pub fn launch(dir: Workdir, config: &str, adjust: impl FnOnce(&mut Command) -> &mut Command) -> Self {
        dir.write("config.toml", format!("{config}\n{KEY}"));
        let mut command = dir.command(&built("proofrack"), "serve -vv --config config.toml");
        Self::spawn(dir, adjust(&mut command))
    }

    /// Starts any `serve` command, and returns once it listens. Its log goes into `dir`.
    pub fn spawn(dir: Workdir, command: &mut Command) -> Self {
        command.stdout(Stdio::piped()).stderr(File::create(dir.path("log")).unwrap());
        let mut process = command.spawn().unwrap();
        let stdout = Mutex::new(BufReader::new(process.stdout.take().unwrap()));
        let mut service = Self { dir, address: String::new(), process, stdout };
        let line = service.next_line();
        let address = line.trim().strip_prefix("listening on ").expect("it did not start");
        service.address = address.trim_start_matches("http://").into();
        service
    }

    /// The next line of its standard output.
    pub fn next_line(&self) -> String {
        let mut line = String::new();
        self.stdout.lock().unwrap().read_line(&mut line).unwrap();
        line
    }

    /// Waits until no backend is still starting.
    pub fn settled(self) -> Self {
        eventually(|| !self.get("/v1/backends").to_string().contains(r#""starting""#));
        self
    }

    pub fn log(&self) -> String {
        String::from_utf8(self.dir.read("log")).unwrap()
    }

    pub fn signal(&self, which: Signal) {
        assert!(signal(self.process.id().into(), which));
    }

    pub fn connect(&self) -> Connection {
        Connection::to(&self.address)
    }

    #[track_caller]
    pub fn request(&self, line: &str, headers: &[&str], body: &[u8]) -> Reply {
        self.connect().send(line, headers, body).reply()
    }

    #[track_caller]
    pub fn call(&self, line: &str) -> Reply {
        self.request(line, &[], &[])
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.call(&format!("GET {path}")).is(200)
    }

    /// Sends `w.wtns`. `more` is the rest of the query.
    #[track_caller]
    pub fn post(&self, more: &str, headers: &[&str]) -> Reply {
        self.request(&format!("POST /v1/jobs?key=k{more}"), headers, &self.dir.read("w.wtns"))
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
        assert_proves(&self.dir, &job, &self.dir.witness());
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

    /// Lets one proof of a gated backend finish.
    pub fn let_one_through(&self) {
        self.dir.write("gate", "");
        eventually(|| !self.dir.path("gate").exists());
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
        self.dir.write("config.toml", format!("{config}\n{KEY}"));
        self.call("POST /v1/reload")
    }

    /// Runs a command of the client's.
    pub fn run(&self, arguments: &str) -> CommandOutput {
        self.dir.run(&format!("{arguments} --server {}", self.address))
    }
}

impl Drop for TestService {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
        if std::thread::panicking() {
            eprintln!("the service's log:\n{}", self.log());
        }
    }
}
