//! Memory follows the job and not what a file claims, and a lack of threads is no panic.

use super::shell;
use crate::support::{CommandOutput, PROVE, TestService, VERIFY, Workdir, ZKEY, honest, wire_offset};
use std::fs::File;

const TOO_LARGE: &str = "it is too large, at more than";

/// Runs a script with 1 GB of addresses. Each thread reserves some, so their number is fixed.
#[track_caller]
fn capped(dir: &Workdir, script: &str) -> CommandOutput {
    shell(dir, &format!("ulimit -v 976562; export RAYON_NUM_THREADS=2 MALLOC_ARENA_MAX=2; {script}"))
}

/// A list of the items that take the most memory as a tree, for the size of their text.
fn nested_list(bytes: usize) -> String {
    format!("[{}0]", r#"{"":{"":0}},"#.repeat(bytes / 12))
}

/// A sparse witness with the header of `w.wtns`, and 2³⁰ wires in 32 GiB.
fn write_huge_witness(dir: &Workdir) {
    let mut start = dir.read("w.wtns")[..wire_offset(1)].to_vec();
    start[wire_offset(0) - 16..][..4].copy_from_slice(&(1u32 << 30).to_le_bytes());
    start[wire_offset(0) - 8..][..8].copy_from_slice(&(32u64 << 30).to_le_bytes());
    dir.write("huge.wtns", start);
    File::options()
        .write(true)
        .open(dir.path("huge.wtns"))
        .unwrap()
        .set_len(wire_offset(1 << 30) as u64)
        .unwrap();
}

#[test]
fn each_kind_of_text_has_a_limit_that_its_refusal_names() {
    let dir = Workdir::new();
    dir.run(PROVE).exits(0);
    let config = format!("{VERIFY} --config config.toml");
    for (command, file, text, limit) in [
        (
            VERIFY,
            "p.json",
            format!(r#"{{"pi_a":{}}}"#, nested_list(14 << 20)),
            "4.0 MiB: that is the limit for a proof",
        ),
        (
            VERIFY,
            "j.json",
            nested_list(14 << 20),
            "4.0 MiB: that is the limit for a JSON list of public inputs",
        ),
        (
            VERIFY,
            "k.params",
            format!(r#"{{"IC":{}}}"#, nested_list(14 << 20)),
            "8.0 MiB: that is the limit for a verifying key",
        ),
        (
            &config,
            "config.toml",
            format!("a = [{}]", "{b={}},".repeat(16 << 17)),
            "1.0 MiB: that is the limit for a TOML config",
        ),
        (PROVE, "w.wtns", format!("[{}1]", "1,".repeat(1 << 20)), ""),
    ] {
        dir.write("big", text);
        let refusal = capped(&dir, &format!("proofrack {}", command.replace(file, "big")));
        refusal.is_refused(&format!("big: {TOO_LARGE} {limit}"));
        let piped = capped(&dir, &format!("cat big big | proofrack {}", command.replace(file, "/dev/stdin")));
        piped.is_refused(&format!("/dev/stdin: {TOO_LARGE} {limit}"));
    }
}

#[test]
fn the_worst_text_within_a_limit_is_refused_in_little_memory() {
    let dir = Workdir::with_small_zkey();
    dir.run("groth16 prove").exits(0);
    let (key, proof) = (dir.json("verification_key.json"), dir.json("proof.json"));
    let with = |json: &serde_json::Value, field: &str, text: String| {
        let mut json = json.clone();
        json[field] = "HERE".into();
        json.to_string().replace("\"HERE\"", &text)
    };
    for (command, text, cause) in [
        (
            "groth16 verify big",
            with(&key, "vk_alpha_1", nested_list(7 << 20)),
            "vk_alpha_1 is not an affine point",
        ),
        (
            "groth16 verify big",
            with(&key, "IC", format!("[{}0]", "0,".repeat(3 << 20))),
            "nPublic is 1, and its list IC needs",
        ),
        (
            "groth16 calldata public.json big",
            with(&proof, "pi_a", nested_list(4_000_000)),
            "pi_a is not an affine point",
        ),
        ("groth16 calldata big", nested_list(4_000_000), "public input 0 is not a string"),
        ("inspect big", format!(r#"{{"a":{}}}"#, nested_list(7 << 20)), "this is JSON, not a key"),
        ("backends --config big", format!("a = [{}]", "{b={}},".repeat(149_000)), "line 1: unknown field"),
    ] {
        dir.write("big", text);
        capped(&dir, &format!("proofrack {command}")).is_refused(&format!("big: {cause}"));
    }
}

#[test]
fn a_pipe_that_never_ends_is_refused_in_any_files_place() {
    let dir = Workdir::new();
    dir.run(PROVE).exits(0);
    for (command, files) in
        [(PROVE, ["k.params", "c.r1cs", "w.wtns"]), (VERIFY, ["k.params", "p.json", "j.json"])]
    {
        for (file, writer) in files.into_iter().flat_map(|file| [(file, "yes"), (file, "cat /dev/zero")]) {
            let script = format!("{writer} 2>&- | proofrack {}", command.replace(file, "/dev/stdin"));
            capped(&dir, &script).is_refused("/dev/stdin: ");
        }
    }
    dir.write("claim", [&b"zkey\x01\0\0\0\x01\0\0\0\x01\0\0\0"[..], &(1u64 << 60).to_le_bytes()].concat());
    let refusal = capped(&dir, "cat claim /dev/zero 2>&- | proofrack inspect /dev/stdin");
    assert!(refusal.stderr.contains("save it to a file first"), "{refusal:#?}");
}

#[test]
fn a_key_and_a_circuit_still_come_through_pipes_to_their_ends() {
    let dir = Workdir::of("dense:9", 1);
    dir.edit("k.params", |key| key.extend(vec![7; 200_000]));
    for file in ["k.params", "c.r1cs", "w.wtns"] {
        let prove = PROVE.replace(file, "/dev/stdin");
        shell(&dir, &format!("(cat {file} && touch whole) | proofrack {prove} && rm whole")).exits(0);
        dir.run(VERIFY).exits(0);
    }
    let zkey = Workdir::with_small_zkey();
    let facts = shell(&zkey, &format!("cat {ZKEY} | proofrack inspect /dev/stdin --json")).exits(0).json();
    assert_eq!(facts["file_bytes"], zkey.read(ZKEY).len());
}

#[test]
fn a_witnesss_header_is_checked_against_the_key_before_its_values_are_read() {
    let service = TestService::start(&honest("cpu"));
    let dir = &service.dir;
    write_huge_witness(dir);
    let submit =
        format!("submit --config config.toml --key k --witness w.wtns --detach --server {}", service.address);
    for command in [PROVE, "bench --key k.params --r1cs c.r1cs --witness w.wtns --backend cpu", &submit] {
        let refusal = capped(dir, &format!("proofrack {}", command.replace("w.wtns", "huge.wtns")));
        refusal.is_refused("huge.wtns: it has 1073741824 wires, and ");
        let script = format!("cat huge.wtns 2>&- | proofrack {}", command.replace("w.wtns", "/dev/stdin"));
        capped(dir, &script).is_refused(&format!("/dev/stdin: {TOO_LARGE} "));
    }
}

/// Runs a command that can start only so many threads. Root ignores `ulimit -u`, so each thread's stack takes 8 GiB of
/// a limit on addresses instead.
#[track_caller]
fn with_threads(dir: &Workdir, threads: u64, command: &str) -> CommandOutput {
    let (stack, kib) = (8u64 << 30, (8 * threads + 4) << 20);
    shell(dir, &format!("ulimit -v {kib}; export RUST_MIN_STACK={stack} MALLOC_ARENA_MAX=2; {command}"))
}

#[test]
fn a_low_limit_on_threads_gives_fewer_threads_or_a_clear_error() {
    let dir = Workdir::new();
    dir.write("config.toml", honest("cpu") + "threads = 1");
    let many = "RAYON_NUM_THREADS=64 proofrack --config config.toml";
    let proved = with_threads(&dir, 16, &format!("{many} {PROVE}")).exits(0);
    assert!(proved.stderr.contains("using 4 of 64 threads"), "{proved:#?}");
    with_threads(&dir, 1, &format!("{many} {VERIFY}")).exits(0);
    let error = with_threads(&dir, 0, &format!("{many} {VERIFY} --json")).exits(3).json()["error"].take();
    assert!(error["kind"] == "out_of_memory" && error["message"].as_str().unwrap().contains("ulimit -u"));

    let commands = [PROVE, "setup --r1cs c.r1cs --key new.params", "bench --workload dense:4 --runs 1"];
    for (threads, command) in (1..12).flat_map(|threads| commands.map(|command| (threads, command))) {
        let script =
            format!("rm -f new.params; RAYON_NUM_THREADS=1 proofrack --config config.toml {command}");
        let run = with_threads(&dir, threads, &script);
        assert!(matches!(run.code, Some(0 | 3)) && !run.stderr.contains("panicked"), "{run:#?}");
    }
}
