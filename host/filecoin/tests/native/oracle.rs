//! Holds a native witness to its circuit.

use bellperson::Circuit;
use blstrs::Scalar as Fr;
use proofrack_filecoin::native::NoWitness;
use proofrack_formats::Witness;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// An empty folder for this process, which also takes the graph caches of the Filecoin crates.
///
/// Those read their settings once, so each test asks for this before it seals or synthesizes.
pub fn scratch() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("native");
        let _ = std::fs::remove_dir_all(&folder);
        std::fs::create_dir_all(&folder).unwrap();
        // SAFETY: only Rust's own functions, which take the same lock, read the environment in these tests.
        unsafe { std::env::set_var("FIL_PROOFS_PARENT_CACHE", folder.join("parents")) };
        folder
    });
    &FOLDER
}

#[track_caller]
pub fn assert_witness_of(native: Result<Witness, NoWitness>, circuit: impl Circuit<Fr>) {
    scratch();
    let (native, expected) = (native.unwrap(), proofrack_circuits::synthesize(circuit).unwrap());
    let (native, expected) = (native.view(), expected.view());
    let first_difference = native.iter().zip(expected.iter()).position(|(ours, theirs)| ours != theirs);
    assert_eq!(first_difference, None, "the first wire to differ");
    assert_eq!((native.wires(), native.values().len()), (expected.wires(), expected.values().len()));
}

#[track_caller]
pub fn refusal(native: Result<Witness, NoWitness>) -> String {
    native.err().expect("the proof should be refused").to_string()
}
