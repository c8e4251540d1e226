//! A real NATS server on loopback, with nodes and a client's folder.

use super::{CommandOutput, TestService, Workdir, assert_proves, eventually, faulty, program};
use base64::prelude::{BASE64_STANDARD, Engine};
use proofrack_service::{FarmClient, NatsConfig, Submission};
use serde_json::{Value, json};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;

pub struct TestFarm {
    /// The client's files, and the server's.
    pub dir: Workdir,
    pub server: Child,
    port: u16,
    monitor: String,
}

pub fn submission() -> Submission {
    Submission { key: "k".into(), ..Submission::default() }
}

/// Starts `nats-server`. Returns its port and its monitor's address too. With the port -1 the system chooses.
fn launch(dir: &Workdir, port: i32) -> (Child, u16, String) {
    let mut command = Command::new(program("nats-server"));
    command.args(
        format!("-c nats.conf -js -sd store -a 127.0.0.1 -p {port} -m -1 --ports_file_dir .").split(' '),
    );
    let server = command
        .current_dir(dir.path(""))
        .stderr(File::create(dir.path("nats.log")).unwrap())
        .spawn()
        .unwrap();
    let ports = || {
        serde_json::from_slice::<Value>(
            &fs::read(dir.path(&format!("nats-server_{}.ports", server.id()))).ok()?,
        )
        .ok()
    };
    eventually(|| ports().is_some());
    let address = |service: &str| {
        ports().unwrap()[service][0].as_str().unwrap().split_once("://").unwrap().1.to_owned()
    };
    let (port, monitor) =
        (address("nats").rsplit_once(':').unwrap().1.parse().unwrap(), address("monitoring"));
    (server, port, monitor)
}

impl TestFarm {
    pub fn start() -> Self {
        Self::with(Workdir::new(), "")
    }

    pub fn with(dir: Workdir, server_config: &str) -> Self {
        dir.write("nats.conf", format!("server_name: test\n{server_config}"));
        let (server, port, monitor) = launch(&dir, -1);
        Self { dir, server, port, monitor }
    }

    pub fn kill_server(&mut self) {
        let _ = (self.server.kill(), self.server.wait());
    }

    pub fn restart_server(&mut self) {
        (self.server, _, self.monitor) = launch(&self.dir, self.port.into());
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn url(&self) -> String {
        format!("nats://{}", self.address())
    }

    /// Where the commands of all tests keep the secret, unless their config names another file.
    pub fn secret_file() -> PathBuf {
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("proofrack/proofrack.secret")
    }

    /// `nats` holds lines of that table. The node may not have joined yet.
    pub fn launch_node(&self, dir: Workdir, name: &str, backends: &str, nats: &str) -> TestService {
        Self::launch_node_at(&self.url(), dir, name, backends, nats)
    }

    /// As [`TestFarm::launch_node`], for a node that reaches the server by another URL.
    pub fn launch_node_at(url: &str, dir: Workdir, name: &str, backends: &str, nats: &str) -> TestService {
        let lease = if nats.contains("lease_ms") { "" } else { "lease_ms = 2000" };
        let config = format!("{backends}\n[nats]\nnode = '{name}'\n{lease}\n{nats}\n");
        TestService::launch(dir, &config, |command| command.args(["--listen", "127.0.0.1:0", "--nats", url]))
    }

    pub fn node(&self, name: &str, backends: &str, nats: &str) -> TestService {
        let node = self.launch_node(Workdir::new(), name, backends, nats);
        self.await_node(name);
        node
    }

    /// A node that makes the farm and has the key, but no backend that works, so that jobs stay queued.
    pub fn idle_node(&self) -> TestService {
        let node = self.launch_node(Workdir::new(), "idle", &faulty("gpu", "no-driver", ""), "");
        eventually(|| self.run("status").stdout.contains("node idle-"));
        node
    }

    pub fn await_node(&self, name: &str) {
        let is_it = |node: &Value| {
            node["name"].as_str().unwrap().starts_with(&format!("{name}-")) && node["ready"] == true
        };
        eventually(|| {
            self.run("status --json").json()["nodes"].as_array().is_some_and(|nodes| nodes.iter().any(is_it))
        });
    }

    pub fn run(&self, arguments: &str) -> CommandOutput {
        self.dir.run(&format!("{arguments} --nats {}", self.url()))
    }

    pub fn client(&self) -> FarmClient {
        let mut settings = NatsConfig::default();
        settings.url = Some(self.url());
        settings.secret_file = Some(Self::secret_file());
        FarmClient::connect(&settings).unwrap()
    }

    /// Returns the job's id.
    #[track_caller]
    pub fn detach(&self, more: &str) -> String {
        self.run(&format!("submit --key k --witness w.wtns --detach {more}")).exits(0).stdout.trim().into()
    }

    #[track_caller]
    pub fn proof_of(&self, id: &str) -> Value {
        let job = json!(self.client().fetch(id).unwrap());
        assert_proves(&self.dir, &job, &self.dir.witness());
        job
    }

    /// A page of the server's monitor.
    pub fn monitor(&self, page: &str) -> Value {
        let (mut monitor, mut reply) = (TcpStream::connect(&self.monitor).unwrap(), String::new());
        monitor.write_all(format!("GET /{page} HTTP/1.0\r\n\r\n").as_bytes()).unwrap();
        monitor.read_to_string(&mut reply).unwrap();
        serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap()
    }

    /// The state of one of the farm's streams.
    pub fn stream(&self, name: &str) -> Value {
        let all = self.monitor("jsz?streams=true");
        let streams = all["account_details"][0]["stream_detail"].as_array().unwrap();
        streams.iter().find(|stream| stream["name"] == name).unwrap()["state"].clone()
    }

    /// Sends one request in NATS' own protocol, as an operator's tool would, and returns the reply's JSON.
    pub fn request(&self, subject: &str, payload: &[u8]) -> Value {
        let mut connection = TcpStream::connect(self.address()).unwrap();
        connection.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let inbox = format!("_INBOX.{}", rand::random::<u64>());
        let head = format!("CONNECT {{}}\r\nSUB {inbox} 1\r\nPUB {subject} {inbox} {}\r\n", payload.len());
        connection.write_all(&[head.as_bytes(), payload, b"\r\n"].concat()).unwrap();
        let lines = BufReader::new(connection).lines().map(Result::unwrap);
        serde_json::from_str(&lines.skip_while(|line| !line.starts_with("MSG ")).nth(1).unwrap()).unwrap()
    }

    /// A request to JetStream's API, which must succeed.
    #[track_caller]
    pub fn api(&self, operation: &str, body: &Value) -> Value {
        let reply = self.request(&format!("$JS.API.{operation}"), body.to_string().as_bytes());
        assert!(reply["error"].is_null(), "{reply}");
        reply
    }

    pub fn stream_config(&self, name: &str) -> Value {
        self.api(&format!("STREAM.INFO.{name}"), &json!({}))["config"].take()
    }

    /// Sets these fields of a stream's config.
    pub fn edit_stream(&self, name: &str, fields: Value) {
        let mut config = self.stream_config(name);
        config.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.api(&format!("STREAM.UPDATE.{name}"), &config);
    }

    /// The payload of the stored message that a query finds.
    pub fn message(&self, stream: &str, query: &Value) -> Vec<u8> {
        let reply = self.api(&format!("STREAM.MSG.GET.{stream}"), query);
        BASE64_STANDARD.decode(reply["message"]["data"].as_str().unwrap()).unwrap()
    }

    /// A job's record, as the server holds it.
    pub fn record(&self, id: &str) -> Value {
        let query = json!({ "last_by_subj": format!("$KV.proofrack_jobs.{id}") });
        serde_json::from_slice(&self.message("KV_proofrack_jobs", &query)).unwrap()
    }

    /// Waits until the queue is empty, and no witness is left.
    #[track_caller]
    pub fn await_cleanup(&self) {
        eventually(|| {
            self.stream("proofrack_queue")["messages"] == 0
                && self.stream("OBJ_proofrack_witnesses")["messages"] == 0
        });
    }
}

impl Drop for TestFarm {
    fn drop(&mut self) {
        self.kill_server();
    }
}
