//! Filecoin's keys in the service, which are keys like any other. WindowPoSt's is the smallest.

use crate::support::filecoin::{command, folder, refusal, strict_command, with_filecoin_folder};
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

        // Preparing a key of this size takes a processor minutes, so a wrong file shows that it is found.
        let prepared = std::path::Path::new(made["key"].as_str().unwrap()).with_extension("prepared");
        fs::write(&prepared, "prpk").unwrap();
        assert!(serve("").log().contains(&format!("{}: the file is cut short", prepared.display())));
        let message = refusal(&mut strict_command("prepare --filecoin StackedDrgWindow2KiBV1_2"));
        assert!(message.starts_with(&format!("{}: it exists", prepared.display())), "{message}");

        let other = Workdir::new();
        let message =
            refusal(&mut serve_command(&format!("{entry}verifying_key = {:?}", other.path("k.params"))));
        assert!(message.contains("is not the pinned one"), "{message}");
    });
}

#[test]
fn a_test_key_is_refused_until_it_is_allowed_and_is_never_made_where_the_real_ones_are() {
    with_filecoin_folder(|| {
        let setup = format!("setup --filecoin {NAME}");
        std::os::unix::fs::symlink("/var/tmp", folder().join("link")).unwrap();
        for real in ["/var/tmp/filecoin-proof-parameters/", "link/filecoin-proof-parameters"] {
            let message = refusal(strict_command(&setup).env("FIL_PROOFS_PARAMETER_CACHE", real));
            assert!(message.contains("a folder of its own"), "{message}");
        }
        let made = execute_json(0, &mut strict_command(&setup));
        let message = refusal(&mut strict_command(&format!("prove --key {NAME} --witness w --proof p")));
        assert!(message.contains("not Filecoin's key") && message.contains("--allow-test-keys"), "{message}");

        let configure = |text: &str| fs::write(folder().join("c.toml"), honest("cpu") + text).unwrap();
        let (mut serve, preload) = (
            strict_command("serve --listen 127.0.0.1:0 --config c.toml"),
            format!("POST /v1/keys/{NAME}/preload"),
        );
        configure(&format!("[keys.post]\nkey = {}", made["key"]));
        assert!(
            refusal(&mut strict_command("serve --listen 127.0.0.1:0 --config c.toml"))
                .contains("not Filecoin's key")
        );
        configure("[filecoin]\nallow_test_keys = true");
        let service = TestService::spawn(Workdir::empty(), &mut serve);
        service.call(&preload).is(200);
        configure("");
        assert_eq!(service.call("POST /v1/reload").is(200)["keys"][0]["change"], "removed");
        service.call(&preload).refuses(400, "allow_test_keys = true");
    });
}

#[test]
fn the_service_is_not_ready_until_a_key_to_preload_is_in_the_configs_folder() {
    with_filecoin_folder(|| {
        execute_json(0, &mut command(&format!("setup --filecoin {NAME}")));
        let service = serve(&format!("[filecoin]\nkey_folder = 'fetched'\n[service]\npreload = ['{NAME}']"));
        let reason = || service.call("GET /healthz").json()["reason"].take();
        eventually(|| reason().as_str().is_some_and(|it| it.contains(NAME) && it.contains("is missing")));
        service.call("GET /healthz").is(503);
        eventually(|| service.log().contains(&folder().join("fetched/v28-").display().to_string()));
        fs::rename(folder().join("keys"), folder().join("fetched")).unwrap();
        eventually(|| reason().is_null());
        assert_eq!(only_key(&service), [NAME, "first"]);
    });
}
