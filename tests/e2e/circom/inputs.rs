//! From a circuit's input to a proof: by a command, the service, a farm and `bench`.

use super::calculators::WASM;
use crate::support::{CommandOutput, TestFarm, TestService, Workdir, ZKEY, built, execute, honest, program};
use proofrack_groth16::CurveKind;
use serde_json::{Value, json};

const CONFIG: &str = "[synthesis]\ncache = 'cache'\n[keys.buses]\nkey = 'circuit_final.zkey'\nwitness = 'circuit_js/circuit.wasm'\n";

/// 4 · 9 + 10 · 14 + 15 + 2 · 17.
const SUM: &str = "225";

fn input() -> Value {
    let point = |x: u32| json!({ "x": x, "y": [x + 1, x + 2] });
    let segment = |x: u32| json!({ "ends": [point(x), point(x + 3)], "weight": x + 6 });
    let mut input = json!({ "segments": [segment(1), segment(8)], "origin": point(15), "scale": "0xa" });
    input["segments"][1]["ends"][0]["y"][1] = json!(9);
    input
}

fn with(field: &str, value: Value) -> String {
    let mut input = input();
    input[field] = value;
    input.to_string()
}

/// Adds the circuit `Buses`, its key, `input.json` and `buses.toml`.
fn with_buses(dir: Workdir) -> Workdir {
    let dir = dir.compile("Buses", CurveKind::Bn254);
    dir.run(&format!("setup --r1cs circuit.r1cs --key {ZKEY}")).exits(0);
    dir.write("input.json", input().to_string());
    dir.write("buses.toml", CONFIG);
    dir
}

fn run(dir: &Workdir, arguments: &str) -> CommandOutput {
    execute(dir.command(&built("proofrack"), arguments).env("XDG_CACHE_HOME", dir.folder()))
}

#[track_caller]
fn assert_proved(dir: &Workdir, key: &str) {
    assert_eq!(dir.json("public.json"), json!([SUM]));
    dir.run(&format!("groth16 verify {key}")).exits(0);
    std::fs::remove_file(dir.path("proof.json")).unwrap();
}

#[test]
#[cfg_attr(not(has_snarkjs), ignore = "it needs Node.js, and `npm install` in tests/circom")]
fn the_commands_take_snarkjs_arguments_and_name_what_is_wrong_with_an_input() {
    let dir = with_buses(Workdir::empty());
    let full_prove = format!("g16f input.json {WASM}");
    run(&dir, &full_prove).exits(0);
    assert_proved(&dir, ZKEY);

    // snarkjs' own calculator takes no bus by its fields, and circom's script does.
    dir.write("circuit_js/package.json", "{}");
    execute(
        &mut dir.command(
            &program("node"),
            &format!("circuit_js/generate_witness.js {WASM} input.json theirs.wtns"),
        ),
    )
    .exits(0);
    dir.write("circuit.wasm", dir.read(WASM));
    let as_windows_saves =
        format!("\u{feff}{:#}\r\n", input()).encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (command, json) in
        [("wtns calculate", as_windows_saves), ("wc", with("origin", json!([15, 16, 17])).into_bytes())]
    {
        dir.write("input.json", json);
        run(&dir, command).exits(0);
        assert!(dir.read("witness.wtns") == dir.read("theirs.wtns"), "{command}");
    }
    run(&dir, "groth16 fullprove").exits(0);
    assert_proved(&dir, ZKEY);

    for (json, expected) in [
        (with("scales", json!(1)), "the circuit has no input signal `scales`"),
        (with("origin", json!({ "x": 1, "y": [2] })), "signal `origin.y` takes 2 values, and has 1"),
        (with("origin", json!({ "x": 1 })), "it lacks 2 of the circuit's 18 values, for `origin`"),
        (with("origin.x", json!(1)), "signal `origin.x` is given twice"),
        (with("scale", json!(1e30)), "the value of signal `scale` is a floating-point number above 2^53"),
        ("[1]".into(), "this is JSON, not a circuit's input"),
        (
            format!("// mine\n{}", input()),
            "this is not a circuit's input (a JSON object, with nothing before its `{`)",
        ),
    ] {
        dir.write("input.json", json);
        run(&dir, &full_prove).is_refused(&format!("input.json: {expected}"));
    }
    dir.write("input.json", with("scale", json!(13)));
    let failure = run(&dir, &full_prove).exits(1).stderr;
    assert!(failure.contains("input.json: an assertion fails in template Buses_0, line 20"), "{failure}");
    assert!(!dir.path("proof.json").exists());

    run(&dir, &format!("g16f input.json {ZKEY}"))
        .is_refused("circuit_final.zkey: this is a snarkjs key (.zkey), not a witness calculator");
    run(&dir, &format!("wc input.json {WASM}"))
        .is_refused("input.json: this is JSON, not a witness calculator");
    dir.patch_module(b"printErrorMessage", b"open_a_host_file_");
    run(&dir, &full_prove).is_refused(&format!("{WASM}: it imports `runtime.open_a_host_file_`"));
    let dir = dir.compile("Operators", CurveKind::Bn254);
    run(&dir, &full_prove).is_refused(&format!("{WASM}: it has 289 wires, and {ZKEY} has 21"));
}

#[test]
#[cfg_attr(not(has_snarkjs), ignore = "it needs Node.js, and `npm install` in tests/circom")]
fn what_a_circuit_logs_reaches_the_commands_user_and_never_the_services_log() {
    let dir = Workdir::new().compile("Logs", CurveKind::Bn254);
    dir.write("input.json", r#"{"secret": 31337}"#);
    assert_eq!(run(&dir, &format!("wc {WASM}")).exits(0).stderr, "the secret is 31337\n");
    assert_eq!(run(&dir, &format!("wc {WASM} --quiet")).exits(0).stderr, "");

    dir.run(&format!("setup --r1cs circuit.r1cs --key {ZKEY}")).exits(0);
    let service =
        TestService::launch(dir, &(honest("cpu") + CONFIG), |it| it.args(["--listen", "127.0.0.1:0"]));
    let job = service.request("POST /v1/jobs?key=buses&wait=true", &[], br#"{"secret": 31337}"#).is(200);
    assert_eq!(job["public_inputs"], json!(["982007569"]));
    assert!(!service.log().contains("secret is"));
}

#[test]
#[cfg_attr(not(has_snarkjs), ignore = "it needs Node.js, and `npm install` in tests/circom")]
fn the_service_takes_inputs_and_hands_out_the_verifying_key() {
    let config = honest("cpu") + CONFIG;
    let service =
        TestService::launch(with_buses(Workdir::new()), &config, |it| it.args(["--listen", "127.0.0.1:0"]));
    let (dir, post) = (&service.dir, |headers, body: String| {
        service.request("POST /v1/jobs?key=buses&wait=true", headers, body.as_bytes())
    });
    let keys = service.get("/v1/keys");
    assert_eq!([&keys["keys"][0]["takes_inputs"], &keys["keys"][1]["takes_inputs"]], [true, false]);
    dir.write("vk.json", service.get("/v1/keys/buses/verifying-key").to_string());

    // It is much longer than a witness of this circuit.
    let indented = format!("{}{:#}", " ".repeat(2000), input());
    let job = post(&["Idempotency-Key: a"], indented.clone()).is(200);
    dir.write("proof.json", job["proof"].to_string());
    dir.write("public.json", job["public_inputs"].to_string());
    assert_proved(dir, "vk.json");
    assert_eq!(post(&["Idempotency-Key: a"], indented).is(200)["id"], job["id"]);
    post(&["Idempotency-Key: a"], with("scale", json!(11))).is(409);

    post(&[], with("scales", json!(1))).refuses(400, "the circuit has no input signal `scales`");
    let error = &post(&[], with("scale", json!(13))).is(200)["error"];
    assert_eq!(error["kind"], "unsatisfied_witness");
    assert!(error["message"].as_str().unwrap().ends_with("template Buses_0, line 20"), "{error}");

    service.run("submit --key buses --input input.json --proof proof.json --public public.json").exits(0);
    assert_proved(dir, ZKEY);

    // A reload that brings a wrong calculator changes nothing.
    dir.write("wrong.wasm", "\0asm\x01\0\0\0");
    service.reload(&config.replace(WASM, "wrong.wasm")).refuses(400, "not a witness calculator");
    assert_eq!(post(&[], input().to_string()).is(200)["state"], "done");

    let report =
        dir.run_json(0, "bench --config buses.toml --key buses --input input.json --backend cpu --runs 1");
    assert!(
        report["results"][0]["phases"].as_array().unwrap().iter().any(|phase| phase["name"] == "synthesize")
    );
}

#[test]
#[cfg_attr(
    not(all(has_snarkjs, has_nats)),
    ignore = "it needs nats-server, Node.js, and `npm install` in tests/circom"
)]
fn a_farms_node_computes_the_witness() {
    let (farm, dir) = (TestFarm::start(), with_buses(Workdir::new()));
    let node = farm.launch_node(dir, "one", &(honest("cpu") + CONFIG), "");
    farm.await_node("one");
    let submit = "submit --key buses --input input.json --proof proof.json --public public.json";
    farm.dir.write("input.json", input().to_string());
    farm.run(submit).exits(0);
    farm.dir.write(ZKEY, node.dir.read(ZKEY));
    assert_proved(&farm.dir, ZKEY);
    for (json, code, expected) in
        [(with("scale", json!(13)), 1, "line 20"), (with("z", json!(1)), 2, "signal `z`")]
    {
        farm.dir.write("input.json", json);
        assert!(farm.run(submit).exits(code).stderr.contains(expected));
    }
}
