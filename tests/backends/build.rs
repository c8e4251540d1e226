//! Unpacks the Sapling ceremony's keys into files, which keeps their 50 MB out of the test binary.

use std::{env, fs, io, path::PathBuf};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let (spend, output) = wagyu_zcash_parameters::load_sapling_parameters();
    fs::write(folder.join("sapling-spend.params"), spend)?;
    fs::write(folder.join("sapling-output.params"), output)
}
