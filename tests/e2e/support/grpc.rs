//! Calls in cuzk's protocol, made by grpcurl, and the messages that Curio sends.

use super::filecoin::command;
use super::vanilla::bytes_of;
use super::{TestService, Workdir, program, repository};
use serde_json::{Value, json};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

/// A client of one service.
pub struct Grpc {
    /// `HOST:PORT`, or `unix:PATH`.
    pub target: String,
    pub schema: PathBuf,
}

impl Grpc {
    /// For a service that was started with `--cuzk`.
    pub fn of(service: &TestService) -> Self {
        let line = service.next_line();
        let target = line.trim().strip_prefix("listening for Curio on ").expect(&line).into();
        Self { target, schema: repository("host/service/proto/cuzk.proto") }
    }

    /// Starts a service in the Filecoin folder, with further arguments, and returns it with a client.
    pub fn serve(arguments: &str) -> (TestService, Self) {
        let mut serve = command(&format!("serve --listen 127.0.0.1:0 {arguments}"));
        let service = TestService::spawn(Workdir::empty(), &mut serve);
        let client = Self::of(&service);
        (service, client)
    }

    /// Starts a call, with further flags of grpcurl's.
    pub fn start(&self, flags: &str, method: &str, request: &Value) -> Child {
        let mut grpcurl = Command::new(program("grpcurl"));
        grpcurl.args(["-plaintext", "-emit-defaults", "-d", "@"]).args(flags.split_whitespace());
        grpcurl.arg("-import-path").arg(self.schema.parent().unwrap());
        grpcurl.arg("-proto").arg(self.schema.file_name().unwrap());
        grpcurl.args([&self.target, &format!("cuzk.v1.ProvingEngine/{method}")]);
        let mut call =
            grpcurl.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        serde_json::to_writer(call.stdin.take().unwrap(), request).unwrap();
        call
    }

    /// The reply to a call, or what grpcurl says of its status.
    pub fn finish(call: Child) -> Result<Value, String> {
        let output = call.wait_with_output().unwrap();
        match output.status.success() {
            true => Ok(serde_json::from_slice(&output.stdout).unwrap()),
            false => Err(String::from_utf8(output.stderr).unwrap()),
        }
    }

    #[track_caller]
    pub fn call(&self, method: &str, request: Value) -> Value {
        Self::finish(self.start("", method, &request)).unwrap()
    }

    #[track_caller]
    pub fn refuses(&self, method: &str, request: Value, code: &str, words: &str) {
        let status = Self::finish(self.start("", method, &request)).unwrap_err();
        assert!(status.contains(&format!("Code: {code}\n")) && status.contains(words), "{status}");
    }

    /// The proof that `Prove` gives for a job.
    #[track_caller]
    pub fn prove(&self, job: &Value) -> Vec<u8> {
        proof_in(&self.call("Prove", json!({ "submit": job }))["result"])
    }
}

#[track_caller]
pub fn proof_in(result: &Value) -> Vec<u8> {
    assert_eq!(result["status"], "OUTCOME_COMPLETED", "{result}");
    bytes_of(&result["proof"])
}

/// The job for the JSON input of a PoSt or an update, whose other fields have the same names and encoding there.
pub fn job_of(input: &Value, kind: &str, registered_proof: u64) -> Value {
    let mut job = input.clone();
    job.as_object_mut().unwrap().remove("proof_type");
    (job["proof_kind"], job["registered_proof"], job["miner_id"]) =
        (json!(kind), json!(registered_proof), json!(1000));
    job
}
