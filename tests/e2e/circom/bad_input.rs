//! A bad zkey or verification key gets exit code 2, and one line that names the file and the cause.

use crate::support::{Workdir, ZKEY, section};
use group::GroupEncoding;
use group::prime::PrimeCurveAffine;
use proofrack_groth16::CurveKind;
use proofrack_plugin_api::curve::{Bn254, Curve, Point};
use serde_json::{Value, json};

/// Where the header's counts start on BN254, after the two moduli.
const COUNTS: usize = 72;

/// Writes bytes into a section of a zkey.
fn put(key: &mut [u8], id: u8, offset: usize, bytes: &[u8]) {
    let start = section(key, id).start;
    key[start + offset..][..bytes.len()].copy_from_slice(bytes);
}

#[test]
fn a_damaged_zkey_is_refused() {
    let (dir, huge) = (Workdir::with_small_zkey(), &u32::MAX.to_le_bytes()[..]);
    let good = dir.read(ZKEY);
    for (id, offset, bytes, cause) in [
        (1, 0, &[2][..], "this key is for PLONK"),
        (2, 4, &[0], "its curve is neither"),
        (2, COUNTS, huge, "its list L has"),
        (2, COUNTS + 4, huge, "it claims 4294967296 public wires"),
        (2, COUNTS + 8, &[33], "BN254 has no domain of 33 rows"),
        (2, COUNTS + 8, &[0, 0, 0, 0x20], "BN254 has no domain of 536870912 rows"),
        (2, COUNTS + 8, &[64], "its list H has 2048 bytes"),
        (2, COUNTS + 12, &[0; 64], "alpha is the point at infinity"),
        (3, 64, &[0; 8], "point 1 of IC is not on the curve"),
        (4, 0, huge, "it claims 4294967295 terms"),
        (4, 4, &[2], "term 0 of its matrices is in matrix 2"),
        (4, 4 + 44 + 4, huge, "term 1 of its matrices is in row 4294967295"),
        (4, 4 + 8, &[27], "term 0 of its matrices uses wire 27"),
        (4, 4 + 12, &[0xff; 32], "term 0 of its matrices has a coefficient that is not below"),
        (5, 3 * 64, &[0; 8], "point 3 of A is not on the curve"),
        (7, 0, &[0xff; 32], "point 0 of B in G2 is not on the curve"),
        (9, 31 * 64, &[0; 8], "point 31 of H is not on the curve"),
    ] {
        let mut key = good.clone();
        put(&mut key, id, offset, bytes);
        dir.write(ZKEY, key);
        dir.run("groth16 prove --backend cpu").is_refused(&format!("{ZKEY}: {cause}"));
    }
    dir.write(ZKEY, &good[..good.len() / 2]);
    dir.run("groth16 prove").is_refused(&format!("{ZKEY}: the file is cut short"));
    assert!(!dir.path("proof.json").exists());
}

#[test]
fn files_of_another_curve_or_circuit_are_refused() {
    let (dir, smaller) = (Workdir::with_small_zkey(), Workdir::with_zkey("dense:4", CurveKind::Bn254));
    let foreign = Workdir::with_zkey("dense:5", CurveKind::Bls12_381);
    foreign.run("groth16 prove").exits(0);
    for (other, file, command, cause) in [
        (&foreign, "witness.wtns", "prove circuit_final.zkey x", "x: it was made for BLS12-381"),
        (&smaller, "witness.wtns", "prove circuit_final.zkey x", "x: it has 9 wires"),
        (&foreign, "circuit.r1cs", "prove --r1cs x", "circuit_final.zkey: this key is for BN254, and x"),
        (&smaller, "circuit.r1cs", "prove --r1cs x", "circuit_final.zkey: this key does not match x"),
        (&foreign, "proof.json", "verify circuit_final.zkey x x", "x: this proof is on BLS12-381"),
        (&foreign, "public.json", "verify x", "x: this is a list of public inputs, not a key"),
        (&dir, "verification_key.json", "prove x", "x: this is only a verifying key"),
    ] {
        dir.write("x", other.read(file));
        dir.run(&format!("groth16 {command}")).is_refused(cause);
    }
}

#[test]
fn a_damaged_verification_key_is_refused() {
    let dir = Workdir::with_small_zkey();
    let good = dir.json("verification_key.json");
    let cases: [(_, Value, _); 7] = [
        ("protocol", "plonk".into(), "its protocol is \"plonk\""),
        ("curve", "pallas".into(), "the curve \"pallas\" is neither"),
        ("nPublic", 2.into(), "nPublic is 2, and its list IC needs 1"),
        ("IC", json!([]), "its list IC is empty"),
        ("vk_alpha_1", json!(["1", "3", "1"]), "vk_alpha_1 is not on the curve"),
        ("vk_alpha_1", json!(["0", "1", "0"]), "vk_alpha_1 is the point at infinity"),
        ("vk_delta_2", json!(["1", "2", "1"]), "vk_delta_2 is not an affine point"),
    ];
    for (field, value, cause) in cases {
        let mut key = good.clone();
        key[field] = value;
        dir.write("verification_key.json", key.to_string());
        dir.run("groth16 verify").is_refused(&format!("verification_key.json: {cause}"));
    }
    dir.write("verification_key.json", format!("// a comment\n{good}"));
    dir.run("groth16 verify")
        .is_refused("verification_key.json: this is not a verifying key: expected value at line 1");
}

#[test]
fn a_point_outside_its_subgroup_is_named_by_the_full_check_and_by_a_failed_proof() {
    type G2 = <Bn254 as Curve>::G2;
    let on_curve = |byte| {
        let mut compressed = <G2 as PrimeCurveAffine>::generator().to_bytes();
        compressed.as_mut()[0] ^= byte;
        Option::<G2>::from(G2::from_bytes_unchecked(&compressed))
    };
    let (dir, stray) = (Workdir::with_small_zkey(), (1..=u8::MAX).find_map(on_curve).unwrap().to_limbs());
    assert_eq!(dir.run_json(0, &format!("inspect --check {ZKEY}"))["checked_points"], 32 + 25 + 3 * 27);
    dir.edit(ZKEY, |key| put(key, 7, 2 * 128, bytemuck::cast_slice(&stray)));
    dir.run(&format!("inspect {ZKEY}")).exits(0);
    let cause = "point 2 of B in G2 is outside the prime-order subgroup";
    dir.run(&format!("inspect --check {ZKEY}")).is_refused(&format!("{ZKEY}: {cause}"));
    let error = &dir.run_json(2, "groth16 prove --backend cpu")["error"];
    assert_eq!(error["kind"], "bad_input");
    assert_eq!(error["message"], format!("{ZKEY}: {cause}"));
}
