//! Files made by other tools, from the folder that `PROOFRACK_FIXTURES` names.

use crate::scene::{PROVE, Scene, VERIFY};
use proofrack_formats::{R1cs, Source, Wtns, read_proof};
use proofrack_groth16::CurveKind;
use std::io::Write;
use std::path::{Path, PathBuf};

fn fixtures(test: &str) -> Option<PathBuf> {
    let folder = std::env::var_os("PROOFRACK_FIXTURES").filter(|folder| !folder.is_empty());
    if folder.is_none() {
        // The harness hides what `eprintln!` prints in a test that passes.
        let _ = writeln!(std::io::stderr(), "SKIPPED {test}: PROOFRACK_FIXTURES is not set");
    }
    folder.map(PathBuf::from)
}

fn source(folder: &Path, name: &str) -> Source {
    Source::open(&folder.join(name)).unwrap()
}

#[test]
fn sapling_output_is_proved_on_its_ceremony_key() {
    let Some(folder) = fixtures("Sapling Output") else { return };
    let (scene, read) =
        (Scene::new(), |name| std::fs::read(folder.join("sapling-output").join(name)).unwrap());
    for (ours, theirs) in
        [("k.params", "circuit.params"), ("c.r1cs", "circuit.r1cs"), ("w.wtns", "witness.wtns")]
    {
        scene.write(ours, read(theirs));
    }
    scene.run(PROVE).exits(0);
    scene.run(VERIFY).exits(0);
    let json = |bytes: Vec<u8>| serde_json::from_slice::<serde_json::Value>(&bytes).unwrap();
    assert_eq!(json(scene.read("j.json")), json(read("public.json")));
    scene.write("p.json", read("proof_unblinded.bin"));
    scene.run(VERIFY).exits(0);
}

#[test]
fn circoms_files_are_read_as_snarkjs_reads_them() {
    let Some(folder) = fixtures("circom files") else { return };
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
