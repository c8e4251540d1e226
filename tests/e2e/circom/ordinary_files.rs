//! The files in a circom user's folders are read, or are named with what to do.

use crate::support::{TestService, Workdir, ZKEY, built, fixtures, honest, section, wire_offset};
use proofrack_groth16::CurveKind;
use serde_json::json;

fn serve(dir: Workdir) -> TestService {
    dir.write("config.toml", format!("[keys.k]\nkey = {ZKEY:?}\n{}", honest("cpu")));
    let mut serve = dir.command(&built("proofrack"), "serve --config config.toml --listen 127.0.0.1:0");
    TestService::spawn(dir, &mut serve)
}

#[test]
fn a_json_witness_works_wherever_a_wtns_does() {
    for curve in CurveKind::ALL {
        let service = serve(Workdir::with_zkey("dense:5", curve));
        let dir = &service.dir;
        let witness = dir.witness_json("witness.wtns");
        dir.write("w.json", format!("{witness:#}"));
        assert_eq!(dir.run_json(0, &format!("groth16 prove {ZKEY} w.json"))["public_inputs"][0], witness[1]);
        dir.run("groth16 verify").exits(0);
        for config in ["", "--config config.toml"] {
            service.run(&format!("submit --key k --witness w.json --proof proof.json {config}")).exits(0);
            dir.run("groth16 verify").exits(0);
        }
        dir.run(&format!("bench --key {ZKEY} --witness w.json --runs 1 --backend cpu")).exits(0);
        let facts = dir.run_json(0, "inspect w.json");
        assert_eq!(json!([facts["kind"], facts["wires"], facts["curve"]]), json!(["witness", 27, null]));
        let reply = service.request("POST /v1/jobs?key=k", &[], &dir.read("w.json")).is(400);
        assert!(reply.to_string().contains("`proofrack submit` takes a JSON witness"), "{reply}");
    }
}

#[test]
fn a_bad_json_witness_is_refused_without_showing_a_value() {
    let dir = Workdir::with_small_zkey();
    let good = dir.witness_json("witness.wtns");
    let with = |wire: usize, value| {
        let mut witness = good.clone();
        witness[wire] = value;
        witness
    };
    for (witness, cause) in [
        (with(0, json!("31337")), "this is JSON, not a witness, whose list starts with the constant 1"),
        (with(3, json!("31337".repeat(16))), "wire 3 is not below the field's modulus"),
        (with(4, json!("-31337")), "wire 4 is not a string of decimal digits"),
        (with(5, json!(31337.5)), "wire 5 is not a string of decimal digits"),
        (json!("31337"), "this is not a witness (.wtns, or a JSON list with nothing before its `[`)"),
        (json!(["1", "31337"]), "it has 2 wires, and circuit_final.zkey has 27"),
        (
            json!({ "a": "31337" }),
            "this is JSON, not a witness: if it has the circuit's inputs, `proofrack wtns",
        ),
    ] {
        dir.write("w.json", witness.to_string());
        let refusal = dir.run(&format!("groth16 prove {ZKEY} w.json"));
        assert!(!refusal.stderr.contains("31337"), "{refusal:#?}");
        refusal.is_refused(&format!("w.json: {cause}"));
    }
}

#[test]
fn the_json_of_a_job_is_read_as_its_proof_and_its_public_inputs() {
    let service = serve(Workdir::with_small_zkey());
    let dir = &service.dir;
    let job = service.request("POST /v1/jobs?key=k&wait=true", &[], &dir.read("witness.wtns")).is(200);
    let full_prove = json!({ "proof": job["proof"], "publicSignals": job["public_inputs"] });
    for json in [&job, &full_prove, &dir.run_json(0, "groth16 prove")] {
        dir.write("job.json", json.to_string());
        dir.write("proof.json", json["proof"].to_string());
        dir.run("groth16 verify verification_key.json public.json job.json").exits(0);
        dir.run(&format!("verify --key {ZKEY} --proof job.json --public job.json")).exits(0);
        assert_eq!(
            dir.run_json(0, "groth16 calldata job.json job.json"),
            dir.run_json(0, "groth16 calldata")
        );
        assert_eq!(dir.run_json(0, "inspect job.json")["kind"], "proof");
    }
    dir.write("job.json", json!({ "state": "queued", "proof": null, "attempts": [] }).to_string());
    dir.run("groth16 calldata public.json job.json").is_refused("job.json: this job has no proof");
}

#[test]
fn the_protocol_may_have_its_early_name_and_a_count_a_decimal_point() {
    let dir = Workdir::with_small_zkey();
    dir.run("groth16 prove").exits(0);
    for file in ["proof.json", "verification_key.json"] {
        dir.write(
            file,
            dir.json(file)
                .to_string()
                .replace("groth16", "groth")
                .replace(r#""nPublic":1"#, r#""nPublic":1.0"#),
        );
    }
    assert_eq!(dir.run("groth16 verify").exits(0).stdout, "OK!\n");
}

#[test]
fn a_circuit_is_refused_for_custom_gates_only_if_it_applies_one() {
    let dir = Workdir::with_small_zkey();
    let plain = dir.read("circuit.r1cs");
    let prove_with = |gates: u32| {
        let mut r1cs = [&plain[..], &5u32.to_le_bytes(), &4u64.to_le_bytes(), &gates.to_le_bytes()].concat();
        r1cs[8] += 1;
        dir.write("circuit.r1cs", r1cs);
        dir.run("groth16 prove --r1cs circuit.r1cs")
    };
    prove_with(0).exits(0);
    prove_with(1).is_refused("circuit.r1cs: it uses custom gates");
}

#[test]
fn a_circuit_with_no_constraints_gets_a_key_that_binds_its_public_input() {
    for (curve, key) in [(CurveKind::Bn254, "k.zkey"), (CurveKind::Bls12_381, "k.params")] {
        let dir = Workdir::with_zkey("dense:4", curve);
        // Give the constraints' section an unknown number, and append an empty one.
        dir.edit("circuit.r1cs", |r1cs| {
            let (header, constraints) = (section(r1cs, 1), section(r1cs, 2));
            r1cs[header.end - 4..header.end].fill(0);
            (r1cs[8], r1cs[constraints.start - 12]) = (r1cs[8] + 1, 99);
            r1cs.extend([&2u32.to_le_bytes()[..], &[0; 8]].concat());
        });
        dir.edit("witness.wtns", |witness| witness[wire_offset(3)] ^= 1);
        assert_eq!(dir.run_json(0, &format!("setup --r1cs circuit.r1cs --key {key}"))["constraints"], 0);
        dir.run(&format!("groth16 prove {key} --r1cs circuit.r1cs")).exits(0);
        dir.run(&format!("groth16 verify {key}")).exits(0);
        dir.write("public.json", r#"["5"]"#);
        dir.run(&format!("groth16 verify {key}")).exits(1);
    }
}

#[test]
fn a_file_that_is_not_read_is_named_with_what_to_do_in_every_place() {
    let dir = Workdir::with_small_zkey();
    dir.run("groth16 prove").exits(0);
    let files: [(&[u8], _, _); 13] = [
        (b"\x1f\x8b\x08\0", "a gzip file", "gunzip"),
        (b"PK\x03\x04", "a zip archive", "unzip"),
        (b"zkyb\x01\0\0\0", "one chunk of a key", "the whole .zkey"),
        (b"ptau\x01\0\0\0", "a powers-of-tau file", "snarkjs groth16 setup"),
        (b"\0asm\x01\0\0\0", "a witness generator (.wasm)", "groth16 fullprove"),
        (b"wtns.cvm.001", "bytecode for circom-witnesscalc's virtual machine", "groth16 fullprove"),
        (b"wtns.graph.001", "a witness graph", "groth16 fullprove"),
        (b"// A circuit\npragma circom 2.1.0;", "circom source", "circom --r1cs"),
        (b"1,1,0,main.c\n2,2,0,main.a\n", "circom's list of signals", "the .r1cs"),
        (b"// GPL-3.0\npragma solidity >=0.7.0;", "a Solidity contract", "export verificationkey"),
        (b"version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer", "git lfs pull"),
        (b"<!DOCTYPE html>", "a web page", "download"),
        (b"{\n \"protocol\": \"groth16\",\n \"n8q\": 32,", "a key exported as JSON", "the .zkey"),
    ];
    let prove_witness = format!("g16p {ZKEY} x");
    for (start, what, advice) in files {
        dir.write("x", [start, &[b' '; 2000]].concat());
        for command in [
            "g16p x",
            &prove_witness,
            "g16p --r1cs x",
            "g16v x",
            "groth16 calldata x",
            "groth16 calldata public.json x",
            "inspect x",
        ] {
            let refusal = dir.run(command);
            assert!(refusal.stderr.contains(advice), "{refusal:#?}");
            refusal.is_refused(&format!("x: this is {what}"));
        }
    }
    dir.write("c.dat", [0xee; 2000]);
    dir.run("g16p c.dat").is_refused("c.dat: this is the data of circom's C++ witness generator");
}

#[test]
#[cfg_attr(not(has_fixtures), ignore = "it needs PROOFRACK_FIXTURES")]
fn such_files_as_circom_and_snarkjs_wrote_them_get_the_same_answers() {
    let dir = Workdir::empty();
    std::os::unix::fs::symlink(fixtures().join("odd"), dir.path("odd")).unwrap();
    dir.run("g16p odd/custom-pragma/c.zkey odd/custom-pragma/w.wtns --r1cs odd/custom-pragma/c.r1cs")
        .exits(0);
    assert_eq!(
        dir.run_json(0, "g16p odd/json-witness/c.zkey odd/json-witness/w.json")["public_inputs"],
        json!(["33"])
    );
    let verify =
        "g16v odd/protocol-groth/vk.json odd/protocol-groth/public.json odd/protocol-groth/groth.json";
    assert_eq!(dir.run(verify).exits(0).stdout, "OK!\n");
    dir.run("setup --r1cs odd/no-constraints/c.r1cs --key empty.zkey").exits(0);
    dir.write("w.json", r#"["1", "7"]"#);
    dir.run("g16p empty.zkey w.json").exits(0);
    dir.run("g16v empty.zkey").exits(0);
    dir.run("g16p odd/gzip/c.zkey.gz odd/gzip/w.wtns").is_refused("odd/gzip/c.zkey.gz: this is a gzip file");
    dir.run("g16p odd/chunked/chunk.zkeyb odd/chunked/w.wtns")
        .is_refused("odd/chunked/chunk.zkeyb: this is one chunk");
}
