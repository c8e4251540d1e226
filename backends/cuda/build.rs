//! Embeds the kernels' source for NVRTC, and their machine code too when nvcc is at hand.
//!
//! `NVCC` names the compiler (default: `nvcc` on the `PATH`, if any; empty: none), and
//! `PROOFRACK_CUDA_ARCHS` the targets (default: `80,90`). Later cards get the last target's PTX.

use std::collections::HashSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, thread};

const KERNELS: &str = "../../cuda";
const CURVES: [&str; 2] = ["bls12_381", "bn254"];
const PARTS: [(&str, &str); 3] = [("scalar", "scalar.cu"), ("g1", "group.cu"), ("g2", "group.cu")];

fn main() {
    println!("cargo::rerun-if-env-changed=NVCC");
    println!("cargo::rerun-if-env-changed=PROOFRACK_CUDA_ARCHS");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let nvcc = find_nvcc();
    let mut table = String::from("&[\n");
    thread::scope(|scope| {
        for (curve, (part, file)) in CURVES.iter().flat_map(|curve| PARTS.map(|part| (curve, part))) {
            let name = format!("{curve}_{part}");
            let source = out.join(format!("{name}.cu"));
            let fatbin = out.join(format!("{name}.fatbin"));
            let mut text = format!("#define CURVE {curve}\n#define GROUP {part}\n");
            inline_includes(&Path::new(KERNELS).join(file), &mut HashSet::new(), &mut text);
            fs::write(&source, text).expect("OUT_DIR is writable");
            writeln!(
                table,
                "TranslationUnit {{ name: {name:?}, source: include_str!({source:?}), fatbin: include_bytes!({fatbin:?}) }},"
            )
            .expect("a String takes any text");
            match &nvcc {
                Some(nvcc) => drop(scope.spawn(move || compile(nvcc, &source, &fatbin))),
                None => fs::write(fatbin, []).expect("OUT_DIR is writable"),
            }
        }
    });
    fs::write(out.join("units.rs"), table + "]").expect("OUT_DIR is writable");
}

/// Appends a file with each `#include "…"` replaced by its text, once, so that NVRTC needs no files.
fn inline_includes(path: &Path, seen: &mut HashSet<PathBuf>, out: &mut String) {
    let path = path.canonicalize().unwrap_or_else(|cause| panic!("{}: {cause}", path.display()));
    if !seen.insert(path.clone()) {
        return;
    }
    println!("cargo::rerun-if-changed={}", path.display());
    let text = fs::read_to_string(&path).unwrap_or_else(|cause| panic!("{}: {cause}", path.display()));
    for line in text.lines().filter(|line| *line != "#pragma once") {
        match line.strip_prefix("#include \"").and_then(|rest| rest.strip_suffix('"')) {
            Some(included) => inline_includes(&path.with_file_name(included), seen, out),
            None => out.extend([line, "\n"]),
        }
    }
}

fn find_nvcc() -> Option<String> {
    match env::var("NVCC") {
        Ok(named) => Some(named).filter(|named| !named.is_empty()),
        Err(_) => Command::new("nvcc").arg("--version").output().ok().map(|_| "nvcc".to_owned()),
    }
}

fn compile(nvcc: &str, source: &Path, fatbin: &Path) {
    let archs = env::var("PROOFRACK_CUDA_ARCHS").unwrap_or_else(|_| "80,90".to_owned());
    let last = archs.rsplit(',').next().unwrap_or_default();
    let status = Command::new(nvcc)
        .args(["-std=c++17", "--fatbin", "-Xfatbin=-compress-all"])
        .args(archs.split(',').map(|arch| format!("-gencode=arch=compute_{arch},code=sm_{arch}")))
        .arg(format!("-gencode=arch=compute_{last},code=compute_{last}"))
        .args([source, Path::new("-o"), fatbin])
        .stdout(Stdio::null())
        .status()
        .unwrap_or_else(|cause| panic!("cannot run {nvcc}: {cause}"));
    assert!(
        status.success(),
        "{nvcc} failed on {}; set NVCC to nothing to build without it",
        source.display()
    );
}
