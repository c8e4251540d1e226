//! `wtns check` and `zkey export`, where they go beyond snarkjs or must be stricter.

use crate::support::{Workdir, ZKEY, fixtures, section};
use proofrack_groth16::CurveKind;
use serde_json::json;

#[test]
fn wtns_check_names_the_failing_constraint_and_refuses_another_circuits_witness() {
    for curve in CurveKind::ALL {
        let dir = Workdir::with_zkey("dense:5", curve);
        assert_eq!(dir.run_json(0, "wchk"), json!({ "valid": true }));
        dir.write("witness.json", dir.witness_json("witness.wtns").to_string());
        dir.run("wtns check circuit.r1cs witness.json").exits(0);
        dir.edit("witness.wtns", |witness| {
            let values = section(witness, 2).start;
            witness[values + 4 * 32] ^= 1;
        });
        assert_eq!(dir.run_json(1, "wtns check"), json!({ "valid": false, "constraint": 1 }));
        dir.write("other.wtns", Workdir::with_zkey("dense:4", curve).read("witness.wtns"));
        dir.run("wtns check circuit.r1cs other.wtns").is_refused("other.wtns: it has ");
    }
}

#[test]
fn an_exported_key_replaces_an_earlier_one_and_nothing_else_of_value() {
    let (dir, earlier) = (Workdir::with_small_zkey(), Workdir::with_zkey("dense:4", CurveKind::Bn254));
    dir.write("vk.json", earlier.read("verification_key.json"));
    dir.write("config.toml", "[keys.app]\nkey = 'app.zkey'\nverifying_key = 'vk.json'");
    dir.write("copy.zkey", dir.read(ZKEY));
    for output in [ZKEY, "copy.zkey", "witness.wtns", "vk.json --config config.toml"] {
        let refusal = dir.run(&format!("zkev {ZKEY} {output}")).exits(2);
        assert!(refusal.stderr.contains("this output would overwrite"), "{refusal:#?}");
    }
    let result = dir.run_json(0, &format!("zkey export verificationkey {ZKEY} vk.json"));
    assert_eq!(result["verifying_key"], dir.json("vk.json"));
    dir.run("groth16 prove").exits(0);
    dir.run("groth16 verify vk.json").exits(0);
    assert_eq!(dir.run("zkesc").exits(0).stdout, dir.run("groth16 calldata").stdout);
}

#[test]
#[cfg_attr(not(has_fixtures), ignore = "it needs PROOFRACK_FIXTURES")]
fn an_exported_key_equals_the_one_that_snarkjs_made_byte_for_byte() {
    for fixture in ["circom/bn128-mixer", "circom/bls12-381-mixer"] {
        let (dir, read) =
            (Workdir::empty(), |name| std::fs::read(fixtures().join(fixture).join(name)).unwrap());
        dir.write(ZKEY, read("circuit.zkey"));
        dir.run("zkey export verificationkey").exits(0);
        assert!(dir.read("circuit_vk.json") == read("verification_key.json"), "{fixture}");
    }
}
