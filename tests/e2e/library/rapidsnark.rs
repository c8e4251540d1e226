//! A C program that was written for rapidsnark, built against an installed tree.

use crate::support::{CommandOutput, Workdir, ZKEY, built, execute, faulty, honest, repository, section};
use proofrack_groth16::CurveKind;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// The prefix that the Makefile has installed to. It has the program too, as `client`.
static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
    let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).join("installed");
    let mut make = Command::new("make");
    make.env_remove("MAKEFLAGS").current_dir(repository("")).arg("install-built");
    execute(make.arg(format!("RELEASE={}", built("").display())).arg(format!("PREFIX={}", prefix.display())))
        .exits(0);
    let folder = prefix.join("lib/proofrack/rapidsnark");
    let mut cc = Command::new("cc");
    cc.args(["-Wall", "-Wextra", "-Werror", "-pthread"]).arg(repository("tests/e2e/library/rapidsnark.c"));
    cc.arg("-I").arg(&folder).arg("-L").arg(&folder).args(["-lrapidsnark", "-o"]).arg(prefix.join("client"));
    execute(&mut cc).exits(0);
    prefix
});

fn client(dir: &Workdir, arguments: &str, config: &str) -> CommandOutput {
    let mut command = dir.command(&PREFIX.join("client"), arguments);
    command.env("LD_LIBRARY_PATH", PREFIX.join("lib/proofrack/rapidsnark")).env("RUST_LOG", "info");
    dir.write("config.toml", config);
    execute(command.env("PROOFRACK_CONFIG", if config.is_empty() { "" } else { "config.toml" }))
}

fn prove(dir: &Workdir, config: &str) -> CommandOutput {
    client(dir, &format!("prove {ZKEY} witness.wtns"), config)
}

#[test]
fn the_command_accepts_a_c_programs_proof_on_either_curve() {
    for curve in CurveKind::ALL {
        let dir = Workdir::with_zkey("dense:5", curve);
        prove(&dir, "").exits(0);
        dir.run("groth16 verify").exits(0);
        assert_eq!(dir.json("proof.json").get("curve").is_none(), curve == CurveKind::Bn254);
    }
}

#[test]
fn it_keeps_rapidsnarks_contract_and_opens_no_recent_key_again() {
    let dir = Workdir::with_small_zkey();
    dir.run("setup --r1cs circuit.r1cs --key other.zkey").exits(0);
    dir.run("zkey export verificationkey other.zkey other.json").exits(0);
    let log = client(&dir, "contract", "").exits(0).stderr;
    // Two keys, 16 that push those out, and the first one again.
    assert_eq!(log.matches("proofrack: opened ").count(), 2 + 16 + 1, "{log}");
}

#[test]
fn a_bad_witness_gets_a_code_and_no_proof() {
    let dir = Workdir::with_small_zkey();
    dir.edit("witness.wtns", |witness| {
        let values = section(witness, 2).start;
        witness[values + 4 * 32] ^= 1;
    });
    assert!(prove(&dir, "").exits(1).stdout.contains("the proof does not verify"));
    let config = format!("[keys.app]\nkey = '{ZKEY}'\nr1cs = 'circuit.r1cs'");
    assert!(prove(&dir, &config).exits(1).stdout.contains("fails constraint 1 "));
    dir.write("witness.wtns", Workdir::with_zkey("dense:4", CurveKind::Bn254).read("witness.wtns"));
    assert!(prove(&dir, "").exits(3).stdout.contains("and the zkey has 27"));
    assert!(!dir.path("proof.json").exists());
}

#[test]
fn a_keys_bytes_follow_its_route_and_a_crash_in_a_worker_costs_a_fallback() {
    let dir = Workdir::with_small_zkey();
    let config = [
        format!("worker = {:?}\n", PREFIX.join("bin/proofrack")),
        honest("unrouted"),
        faulty("crashing", "segfault", ""),
        honest("spare"),
        format!("[keys.app]\nkey = '{ZKEY}'\n[[routes]]\nkeys = ['app']\nbackends = ['crashing', 'spare']"),
    ];
    let log = prove(&dir, &config.concat()).exits(0).stderr;
    assert!(
        log.contains("passed over crashing: its worker crashed") && log.contains("proved by spare"),
        "{log}"
    );
    dir.run("groth16 verify").exits(0);
}

#[test]
fn a_bad_config_is_an_error_and_so_is_a_worker_that_none_names() {
    let dir = Workdir::with_small_zkey();
    assert!(prove(&dir, "\n[backend.x]").exits(1).stdout.starts_with("config.toml: line 2"));
    let refusal = prove(&dir, &(honest("cpu") + "isolation = 'process'")).exits(1);
    assert!(refusal.stdout.contains("this program has no worker process"), "{refusal:#?}");
}
