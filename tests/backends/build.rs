//! Unpacks the Sapling ceremony's keys into files, which keeps their 50 MB out of the test binary.
//!
//! It also sets the cfg `slow_tests` when `PROOFRACK_TEST_SLOW` is set.

use std::{env, fs, io, path::PathBuf};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed=PROOFRACK_TEST_SLOW");
    println!("cargo::rustc-check-cfg=cfg(slow_tests)");
    if env::var_os("PROOFRACK_TEST_SLOW").is_some_and(|value| !value.is_empty()) {
        println!("cargo::rustc-cfg=slow_tests");
    }
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let (spend, output) = wagyu_zcash_parameters::load_sapling_parameters();
    fs::write(folder.join("sapling-spend.params"), spend)?;
    fs::write(folder.join("sapling-output.params"), output)
}
