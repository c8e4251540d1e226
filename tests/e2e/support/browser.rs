//! Headless Chromium, driven over its DevTools pipe.

use super::program;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Mutex;
use tempfile::TempDir;

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --no-proxy-server --remote-debugging-pipe";

pub struct Browser {
    pipes: Mutex<(Child, BufReader<ChildStdout>)>,
    session: Value,
    _profile: TempDir,
}

impl Browser {
    pub fn open(url: &str) -> Self {
        let profile = tempfile::tempdir().unwrap();
        // It wants its pipe on descriptors 3 and 4, and cannot sandbox itself as root.
        let sandbox = if rustix::process::geteuid().is_root() { "--no-sandbox" } else { "" };
        let script = format!(
            "exec \"$1\" {FLAGS} {sandbox} --user-data-dir=\"$0\" 3<&0 4>&1 </dev/null >/dev/null 2>&1"
        );
        let mut command = Command::new("sh");
        command
            .args(["-c", &script])
            .arg(profile.path())
            .arg(program("chromium"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut browser =
            Self { pipes: Mutex::new((process, replies)), session: Value::Null, _profile: profile };
        let target = browser.call("Target.createTarget", json!({ "url": url }))["targetId"].take();
        browser.session = browser
            .call("Target.attachToTarget", json!({ "targetId": target, "flatten": true }))["sessionId"]
            .take();
        browser
    }

    fn call(&self, method: &str, params: Value) -> Value {
        let (process, replies) = &mut *self.pipes.lock().unwrap();
        let mut request = json!({ "id": 1, "method": method, "params": params });
        if !self.session.is_null() {
            request["sessionId"] = self.session.clone();
        }
        process.stdin.as_mut().unwrap().write_all(format!("{request}\0").as_bytes()).unwrap();
        let mut messages =
            replies.split(0).map(|message| serde_json::from_slice::<Value>(&message.unwrap()).unwrap());
        messages.find(|message| message["id"] == 1).expect("Chromium ended")["result"].take()
    }

    /// `null` for an expression that throws, as one may while the page loads.
    pub fn evaluate(&self, expression: &str) -> Value {
        self.call("Runtime.evaluate", json!({ "expression": expression, "returnByValue": true }))["result"]["value"].take()
    }

    /// What a user sees in an element.
    pub fn text(&self, id: &str) -> String {
        let seen = self.evaluate(&format!(
            "(it => it.checkVisibility() ? it.innerText : '')(document.getElementById('{id}'))"
        ));
        seen.as_str().unwrap_or_default().into()
    }
}

impl Drop for Browser {
    /// It ends by itself, with all of its processes, once its pipe closes.
    fn drop(&mut self) {
        if let Ok((process, _)) = self.pipes.get_mut() {
            let _ = process.wait();
        }
    }
}
