//! Embeds the kernels' source for NVRTC, and their machine code too when nvcc is at hand.
//!
//! `NVCC` names the compiler, or none if it is empty. Without it, nvcc is looked for in `CUDA_HOME`, on the `PATH` and in
//! `/usr/local/cuda`. `PROOFRACK_CUDA_ARCHS` names the targets, and later cards get the last one's PTX.

use std::collections::HashSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, thread};

/// A link to the repository's `cuda`, which `cargo package` turns into a copy.
const KERNELS: &str = "kernels";
const DEFAULT_ARCHS: &str = "80,90";
const CURVES: [&str; 2] = ["bls12_381", "bn254"];
const PARTS: [(&str, &str); 4] =
    [("scalar", "scalar.cu"), ("g1", "group.cu"), ("g2", "group.cu"), ("prepare", "prepare.cu")];

fn main() {
    println!("cargo::rerun-if-env-changed=NVCC");
    println!("cargo::rerun-if-env-changed=PROOFRACK_CUDA_ARCHS");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let asked = env::var("PROOFRACK_CUDA_ARCHS").ok().filter(|archs| !archs.is_empty());
    let archs = asked.as_deref().unwrap_or(DEFAULT_ARCHS);
    let nvcc = find_nvcc(archs);
    assert!(
        nvcc.is_some() || asked.is_none(),
        "PROOFRACK_CUDA_ARCHS asks for machine code for {archs}, and no nvcc that has those was found: set CUDA_HOME \
         to its toolkit, or PROOFRACK_CUDA_ARCHS to nothing to build without kernels"
    );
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
                Some(nvcc) => drop(scope.spawn(move || compile(nvcc, archs, &source, &fatbin))),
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

/// The first of the usual compilers that has every target, unless `NVCC` says which to use.
fn find_nvcc(archs: &str) -> Option<PathBuf> {
    if let Some(named) = env::var_os("NVCC") {
        return Some(named.into()).filter(|named: &PathBuf| !named.as_os_str().is_empty());
    }
    println!("cargo::rerun-if-env-changed=CUDA_HOME");
    let on_path = Vec::from_iter(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    let toolkit = env::var_os("CUDA_HOME").map(|home| Path::new(&home).join("bin"));
    let folders = toolkit.into_iter().chain(on_path).chain(["/usr/local/cuda/bin".into()]);
    let mut rejected = Vec::new();
    for nvcc in folders.map(|folder| folder.join("nvcc")).filter(|nvcc| nvcc.is_file()) {
        println!("cargo::rerun-if-changed={}", nvcc.display());
        let listed =
            Command::new(&nvcc).arg("--list-gpu-code").output().map(|it| it.stdout).unwrap_or_default();
        let listed = String::from_utf8_lossy(&listed);
        match archs.split(',').find(|arch| !listed.lines().any(|line| line == format!("sm_{arch}"))) {
            None => return Some(nvcc),
            Some(arch) => rejected.push(format!("{} cannot compile for sm_{arch}", nvcc.display())),
        }
    }
    rejected.iter().for_each(|reason| println!("cargo::warning={reason}, so NVRTC will compile the kernels"));
    // The next build looks again if the PATH has changed, or the folder where a distribution's package puts nvcc.
    println!("cargo::rerun-if-env-changed=PATH");
    println!("cargo::rerun-if-changed=/usr/bin");
    None
}

fn compile(nvcc: &Path, archs: &str, source: &Path, fatbin: &Path) {
    let last = archs.rsplit(',').next().unwrap_or_default();
    let status = Command::new(nvcc)
        .args(["-std=c++17", "--fatbin", "-Xfatbin=-compress-all"])
        .args(archs.split(',').map(|arch| format!("-gencode=arch=compute_{arch},code=sm_{arch}")))
        .arg(format!("-gencode=arch=compute_{last},code=compute_{last}"))
        .args([source, Path::new("-o"), fatbin])
        .stdout(Stdio::null())
        .status()
        .unwrap_or_else(|cause| panic!("cannot run {}: {cause}", nvcc.display()));
    assert!(
        status.success(),
        "{} failed on {}; set NVCC to nothing to build without it",
        nvcc.display(),
        source.display()
    );
}
