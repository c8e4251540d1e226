//! Filecoin's keys in the service, which are keys like any other. WindowPoSt's is the smallest.

use crate::support::filecoin::{command, folder, refusal, with_filecoin_folder};
use crate::support::{TestService, Workdir, eventually, execute_json, honest};
use serde_json::{Value, json};
use std::fs;
use std::process::Command;

const NAME: &str = "window-post-2KiB";

fn serve_command(config: &str) -> Command {
    fs::write(folder().join("service.toml"), [honest("first"), honest("second"), config.into()].concat())
        .unwrap();
    command("serve --listen 127.0.0.1:0 --config service.toml")
}

fn serve(config: &str) -> TestService {
    TestService::spawn(Workdir::empty(), &mut serve_command(config))
}

/// The name of the service's one key, and the backend that holds it.
fn only_key(service: &TestService) -> [Value; 2] {
    let [key] = service.get("/v1/keys")["keys"].as_array().unwrap().clone().try_into().unwrap();
    [key["name"].clone(), key["resident"][0]["backend"].clone()]
}

#[test]
fn a_filecoin_key_is_listed_preloaded_routed_evicted_and_pinned_by_name() {
    with_filecoin_folder(|| {
        let made = execute_json(0, &mut command("setup --filecoin StackedDrgWindow2KiBV1_2"));
        let routed = format!("[[routes]]\nkeys = ['{NAME}']\nbackends = ['second']\n");

        // With an empty cache, loading it records its circuit.
        let service = serve(&format!("{routed}[synthesis]\ncache = 'empty'"));
        assert_eq!(only_key(&service), [json!(NAME), Value::Null]);
        assert_eq!(service.get("/v1/keys")["keys"][0]["constraints"], Value::Null);
        assert_eq!(
            service.call(&format!("POST /v1/keys/{NAME}/preload")).is(200)["constraints"],
            made["constraints"]
        );
        assert_eq!(only_key(&service), [NAME, "second"]);
        assert_eq!(service.call(&format!("POST /v1/keys/{NAME}/evict")).is(200)["resident"], json!([]));
        service.call("POST /v1/keys/porep-2KiB/preload").refuses(400, "is missing");

        let entry = format!("[keys.post]\nkey = {}\n", made["key"]);
        let service = serve(&format!("{entry}[service]\npreload = ['{NAME}']"));
        eventually(|| service.call("GET /healthz").status == 200);
        assert_eq!(only_key(&service), ["post", "first"]);

        let other = Workdir::new();
        let message =
            refusal(&mut serve_command(&format!("{entry}verifying_key = {:?}", other.path("k.params"))));
        assert!(message.contains("is not the pinned one"), "{message}");
    });
}
