//! A real NATS server on loopback, with nodes and a client's folder.

use super::{CommandOutput, TestService, Workdir, assert_proves, eventually, program};
use proofrack_service::NatsConfig;
use proofrack_service::{FarmClient, Submission};
use serde_json::{Value, json};
use std::fs::{self, File};
use std::process::{Child, Command};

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

    pub fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }

    /// `nats` holds lines of that table. The node may not have joined yet.
    pub fn launch_node(&self, dir: Workdir, name: &str, backends: &str, nats: &str) -> TestService {
        let lease = if nats.contains("lease_ms") { "" } else { "lease_ms = 2000" };
        let config = format!("{backends}\n[nats]\nnode = '{name}'\n{lease}\n{nats}\n");
        TestService::launch(dir, &config, |command| {
            command.args(["--listen", "127.0.0.1:0", "--nats", &self.url()])
        })
    }

    pub fn node(&self, name: &str, backends: &str, nats: &str) -> TestService {
        let node = self.launch_node(Workdir::new(), name, backends, nats);
        self.await_node(name);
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

    /// What the server says of one of the farm's streams.
    pub fn stream(&self, name: &str) -> Value {
        use std::io::{Read, Write};
        let (mut monitor, mut reply) = (std::net::TcpStream::connect(&self.monitor).unwrap(), String::new());
        monitor.write_all(b"GET /jsz?streams=true HTTP/1.0\r\n\r\n").unwrap();
        monitor.read_to_string(&mut reply).unwrap();
        let all: Value = serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap();
        let streams = all["account_details"][0]["stream_detail"].as_array().unwrap();
        streams.iter().find(|stream| stream["name"] == name).unwrap()["state"].clone()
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
