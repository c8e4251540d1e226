//! Bad input gets exit code 2 and one line that names the file and the cause.

use crate::support::{PROVE, VERIFY, Workdir, honest, section, verifying_key, wire_offset};
use proofrack_engine::Request;
use proofrack_formats::{Source, Wtns};
use proofrack_groth16::CurveKind;
use proofrack_prover::KeyFiles;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

/// Damages one file, and checks that `prove` refuses it and writes nothing.
#[track_caller]
fn refused(file: &str, cause: &str, damage: impl FnOnce(&mut Vec<u8>)) {
    let dir = Workdir::new();
    dir.edit(file, damage);
    dir.run(PROVE).is_refused(&format!("{file}: {cause}"));
    assert_eq!(std::fs::read_dir(dir.path("")).unwrap().count(), 3);
}

fn put(file: &mut [u8], offset: usize, bytes: &[u8]) {
    file[offset..][..bytes.len()].copy_from_slice(bytes);
}

fn modulus() -> Vec<u8> {
    CurveKind::Bls12_381.modulus().limbs.map(u64::to_le_bytes).concat()
}

#[test]
fn an_empty_or_cut_file_is_refused() {
    for file in ["k.params", "c.r1cs", "w.wtns"] {
        refused(file, "the file is empty", Vec::clear);
        refused(file, "the file is cut short", |bytes| bytes.truncate(3));
        refused(file, "the file is cut short", |bytes| bytes.truncate(bytes.len() / 2));
        refused(file, "the file is cut short", |bytes| bytes.truncate(bytes.len() - 1));
    }
    refused("k.params", "this is only a verifying key", |key| key.truncate(verifying_key(key).len()));
}

#[test]
fn a_count_that_the_file_cannot_hold_is_refused() {
    const HUGE: &[u8] = &[0xff; 4];
    refused("k.params", "the file is cut short", |key| put(key, 864, HUGE));
    refused("w.wtns", "it claims 4294967295 wires", |witness| put(witness, wire_offset(0) - 16, HUGE));
    refused("w.wtns", "the file is cut short", |witness| put(witness, 16, &[0xff; 8]));
    refused("c.r1cs", "the header is damaged", |r1cs| put(r1cs, 8, HUGE));
    refused("c.r1cs", "constraint 0 runs past", |r1cs| {
        let constraints = section(r1cs, 2).start;
        put(r1cs, constraints, HUGE);
    });
}

#[test]
fn files_that_do_not_match_are_refused() {
    let other = Workdir::of("dense:5", 1);
    refused("k.params", "this key does not match c.r1cs", |key| *key = other.read("k.params"));
    refused("w.wtns", "it has ", |witness| *witness = other.read("w.wtns"));
}

#[test]
fn a_witness_or_circuit_of_an_unknown_field_is_refused() {
    for file in ["w.wtns", "c.r1cs"] {
        refused(file, "its field is neither BN254's nor BLS12-381's", |bytes| {
            let prime = section(bytes, 1).start + 4;
            bytes[prime] ^= 2;
        });
    }
}

#[test]
fn a_value_out_of_range_is_refused() {
    refused("w.wtns", "wire 9 is not below the field's modulus", |witness| {
        put(witness, wire_offset(9), &modulus())
    });
    refused("w.wtns", "wire 0 must be the constant 1", |witness| witness[wire_offset(0)] = 2);
    for (offset, bytes, cause) in
        [(4, vec![0xff; 4], "uses wire 4294967295"), (8, modulus(), "has a coefficient that")]
    {
        refused("c.r1cs", &format!("constraint 0 {cause}"), |r1cs| {
            let constraints = section(r1cs, 2).start;
            put(r1cs, constraints + offset, &bytes);
        });
    }
}

#[test]
fn a_point_off_the_curve_is_refused() {
    refused("k.params", "this is not a .zkey, nor bellperson's parameters", |key| key[95] ^= 1);
    refused("k.params", "point 1 of IC is not on the curve", |key| key[868 + 191] ^= 1);
    refused("k.params", "point 2 of H is not on the curve", |key| {
        let h = verifying_key(key).len() + 4;
        key[h + 3 * 96 - 1] ^= 1;
    });
}

#[test]
fn files_in_the_wrong_order_are_named_for_what_they_are() {
    let dir = Workdir::new();
    dir.run(PROVE).exits(0);
    dir.write("copy.json", dir.read("j.json"));
    for (command, right, wrong, cause) in [
        (PROVE, "k.params", "c.r1cs", "this is a circuit (.r1cs), not a key"),
        (PROVE, "c.r1cs", "w.wtns", "this is a witness (.wtns), not a circuit"),
        (PROVE, "w.wtns", "k.params", "this is not a witness"),
        (PROVE, "w.wtns", "copy.json", "this is JSON, not a witness"),
        (PROVE, "w.wtns", "absent", "cannot be opened"),
        (PROVE, "w.wtns", ".", "this is a folder"),
        (VERIFY, "k.params", "p.json", "this is a proof, not a key"),
        (VERIFY, "p.json", "j.json", "this is not a proof"),
        (VERIFY, "p.json", "k.params", "this is not a proof"),
        (VERIFY, "j.json", "p.json", "this is not a JSON list of public inputs"),
        (VERIFY, "j.json", "w.wtns", "this is a witness (.wtns), not a JSON list"),
    ] {
        dir.run(&command.replace(right, wrong)).is_refused(&format!("{wrong}: {cause}"));
    }
    dir.run(&PROVE.replace("--r1cs c.r1cs", ""))
        .is_refused("k.params: a parameter file does not hold its circuit");
}

#[test]
fn public_inputs_that_are_too_few_or_out_of_range_are_refused() {
    const R: &str = "52435875175126190479447740508185965837690552500527637822603658699938581184513";
    let dir = Workdir::new();
    let inputs = dir.run(&format!("{PROVE} --json")).exits(0).json()["public_inputs"].clone();
    for (first, cause) in
        [(R, "is not below"), ("-1", "is not a string of decimal"), ("", "is not a string of decimal")]
    {
        let mut inputs = inputs.clone();
        inputs[0] = first.into();
        dir.write("j.json", inputs.to_string());
        dir.run(VERIFY).is_refused(&format!("j.json: public input 0 {cause}"));
    }
    dir.write("j.json", "[]");
    dir.run(VERIFY).is_refused("j.json: it has 0 public inputs, and the key takes");
}

#[test]
fn an_output_that_cannot_be_written_or_is_an_input_is_refused() {
    let dir = Workdir::new();
    for (output, cause) in [
        ("no/p.json", "cannot be written"),
        ("./w.wtns", "this output would overwrite"),
        ("j.json", "this output"),
    ] {
        dir.run(&PROVE.replace("p.json", output)).is_refused(&format!("{output}: {cause}"));
    }
}

#[test]
fn an_unknown_config_key_is_refused_with_its_line() {
    let dir = Workdir::new();
    dir.write("config.toml", honest("cpu") + "thread = 4");
    dir.run("backends --config config.toml").is_refused("config.toml: line 3: unknown field `thread`");
}

#[test]
fn random_damage_ends_in_an_error_or_a_valid_proof() {
    let (dir, mut rng) = (Workdir::of("dense:4", 1), StdRng::seed_from_u64(1));
    let prover = dir.prover(&honest("cpu"));
    let files = KeyFiles { key: dir.path("k.params"), r1cs: Some(dir.path("c.r1cs")), ..KeyFiles::default() };
    let prove = || -> Result<bool, Box<dyn std::error::Error>> {
        let (key, witness) =
            (prover.open_key(files.clone(), None)?, Wtns::open(Source::open(&dir.path("w.wtns"))?)?.read()?);
        let proved = prover.prove_witness(&key, &witness, Request::default())?;
        Ok(prover.load(&key)?.verifier().verify(&proved.proof, &proved.public_inputs))
    };
    let mut refusals = 0;
    for file in ["k.params", "c.r1cs", "w.wtns"].repeat(100) {
        let good = dir.read(file);
        let reach = if rng.r#gen() { 120 } else { good.len() };
        dir.edit(file, |bytes| bytes[rng.gen_range(0..reach)] ^= rng.gen_range(1..=u8::MAX));
        match prove() {
            Ok(valid) => assert!(valid),
            Err(_) => refusals += 1,
        }
        dir.write(file, good);
    }
    assert!(refusals > 200, "{refusals}");
}
