//! Files made by other tools, from the folder that `PROOFRACK_FIXTURES` names.

use crate::support::{PROVE, VERIFY, Workdir, fixtures};
use proofrack_formats::{R1cs, Source, Wtns, read_proof};
use proofrack_groth16::CurveKind;
use std::path::Path;

fn source(folder: &Path, name: &str) -> Source {
    Source::open(&folder.join(name)).unwrap()
}

#[test]
#[cfg_attr(not(has_fixtures), ignore = "it needs PROOFRACK_FIXTURES")]
fn sapling_output_is_proved_on_its_ceremony_key() {
    let folder = fixtures();
    let (dir, read) =
        (Workdir::new(), |name| std::fs::read(folder.join("sapling-output").join(name)).unwrap());
    for (ours, theirs) in
        [("k.params", "circuit.params"), ("c.r1cs", "circuit.r1cs"), ("w.wtns", "witness.wtns")]
    {
        dir.write(ours, read(theirs));
    }
    dir.run(PROVE).exits(0);
    dir.run(VERIFY).exits(0);
    let json = |bytes: Vec<u8>| serde_json::from_slice::<serde_json::Value>(&bytes).unwrap();
    assert_eq!(json(dir.read("j.json")), json(read("public.json")));
    dir.write("p.json", read("proof_unblinded.bin"));
    dir.run(VERIFY).exits(0);
}

#[test]
#[cfg_attr(not(has_fixtures), ignore = "it needs PROOFRACK_FIXTURES")]
fn circoms_files_are_read_as_snarkjs_reads_them() {
    let folder = fixtures();
    let mixer = folder.join("circom/bls12-381-mixer");
    let r1cs = R1cs::open(source(&mixer, "circuit.r1cs")).unwrap();
    let failure =
        |name| r1cs.first_unsatisfied(&Wtns::open(source(&mixer, name)).unwrap().read().unwrap()).unwrap();
    assert_eq!((failure("witness.wtns"), failure("witness_bad.wtns")), (None, Some(1488)));

    let proof = read_proof(&source(&mixer, "proof.json"), Some(CurveKind::Bls12_381)).unwrap();
    let theirs: serde_json::Value =
        serde_json::from_str(&source(&mixer, "proof.json").text("JSON").unwrap()).unwrap();
    assert_eq!(serde_json::json!(proofrack_formats::ProofJson::of(&proof)), theirs);
}
