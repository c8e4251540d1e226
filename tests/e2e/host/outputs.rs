//! An output destroys nothing, and otherwise acts as a plain write would.

use super::shell;
use crate::support::{
    PROVE, TestService, VERIFY, Workdir, ZKEY, built, eventually, honest, signal, verifying_key,
};
use proofrack_circuits::{Workload, write_r1cs};
use rustix::process::Signal;
use serde_json::Value;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::process::Stdio;

const OVERWRITE: &str = "this output would overwrite";

fn names(dir: &Workdir, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(dir.path(folder)).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[test]
fn no_output_replaces_a_key_circuit_or_witness_of_another_job_whatever_its_name() {
    let (dir, other) = (Workdir::new(), Workdir::with_small_zkey());
    let files = [
        other.read(ZKEY),
        other.read("verification_key.json"),
        other.read("circuit.r1cs"),
        other.read("witness.wtns"),
        other.witness_json("witness.wtns").to_string().into(),
        dir.read("k.params"),
        verifying_key(&dir.read("k.params")).into(),
        b"ptau\x01\0\0\0".into(),
        b"pragma circom 2.1.0;\n".into(),
    ];
    for contents in files {
        dir.write("precious", &contents);
        let traced = format!("{PROVE} --trace precious");
        for command in [PROVE.replace("p.json", "precious"), PROVE.replace("j.json", "precious"), traced] {
            dir.run(&command).is_refused(&format!("precious: {OVERWRITE}"));
            assert!(dir.read("precious") == contents && !dir.path("p.json").exists());
        }
    }
    other.write("old.zkey", other.read(ZKEY));
    other
        .run(&format!("groth16 prove {ZKEY} witness.wtns old.zkey"))
        .is_refused(&format!("old.zkey: {OVERWRITE}"));
}

#[test]
fn submit_and_fetch_replace_neither_a_key_nor_a_file_that_the_config_names() {
    let service = TestService::start(&honest("cpu"));
    let (dir, key) = (&service.dir, service.dir.read("k.params"));
    let id = service.run("submit --key k --witness w.wtns --detach").exits(0).stdout;
    dir.write("token", "a".repeat(32));
    dir.write("client.toml", "[service]\ntoken_file = 'token'");
    for command in ["submit --key k --witness w.wtns".into(), format!("fetch {id}")] {
        for output in ["k.params", "token", "client.toml"] {
            let run = service.run(&format!("{command} --config client.toml --proof {output}"));
            run.is_refused(&format!("{output}: {OVERWRITE}"));
        }
    }
    assert!(dir.read("k.params") == key);
}

#[test]
fn an_input_or_another_output_is_found_behind_any_link() {
    let dir = Workdir::new();
    dir.write("config.toml", honest("cpu"));
    fs::hard_link(dir.path("config.toml"), dir.path("hard")).unwrap();
    symlink("j.json", dir.path("dangling")).unwrap();
    let prove = |output| dir.run(&format!("{} --config config.toml", PROVE.replace("p.json", output)));
    prove("hard").is_refused(&format!("hard: {OVERWRITE}"));
    prove("dangling").is_refused(&format!("j.json: {OVERWRITE}"));
    let append = format!("proofrack {} >> w.wtns", PROVE.replace("p.json", "/dev/stdout"));
    shell(&dir, &append).is_refused(&format!("/dev/stdout: {OVERWRITE}"));
}

#[test]
fn earlier_outputs_and_other_files_are_replaced_and_keep_their_mode_and_links() {
    let dir = Workdir::new();
    let mode = |name| dir.path(name).metadata().unwrap().mode() & 0o777;
    symlink("real.json", dir.path("p.json")).unwrap();
    shell(&dir, &format!("umask 027; proofrack {PROVE}")).exits(0);
    assert_eq!([mode("real.json"), mode("j.json")], [0o640; 2]);

    let first = dir.read("real.json");
    fs::set_permissions(dir.path("real.json"), Permissions::from_mode(0o600)).unwrap();
    dir.write("j.json", vec![0; 5000]);
    fs::hard_link(dir.path("j.json"), dir.path("second-name")).unwrap();
    dir.run(PROVE).exits(0);
    assert!(dir.path("p.json").is_symlink() && dir.read("real.json") != first);
    assert_eq!(mode("real.json"), 0o600);
    dir.run(&VERIFY.replace("j.json", "second-name")).exits(0);
    assert!(names(&dir, "").iter().all(|name| !name.starts_with('.')));
}

#[test]
fn public_inputs_that_start_as_a_witness_does_are_replaced_by_the_next_ones() {
    let dir = Workdir::empty();
    let write = |name, list: &[&str]| {
        proofrack_formats::Output::write_all(&[proofrack_formats::Output::json(&dir.path(name), &list)])
    };
    write("out.json", &["1", "2"]).and_then(|()| write("out.json", &["1", "3"])).unwrap();
    write("public.json", &["1", "2"]).and_then(|()| write("public.json", &["4"])).unwrap();
    assert!(write("out.json", &["4"]).unwrap_err().to_string().contains(OVERWRITE));
    assert_eq!(dir.json("out.json")[1], "3");
}

#[test]
fn a_stream_is_written_where_it_stands_and_holds_only_the_output() {
    let dir = Workdir::with_small_zkey();
    let prove = format!("proofrack groth16 prove {ZKEY} witness.wtns");
    let script = format!("echo before > log; {prove} /dev/stdout /dev/null >> log; echo after >> log");
    assert!(shell(&dir, &script).exits(0).stderr.contains("proved by cpu"));
    let log = String::from_utf8(dir.read("log")).unwrap();
    let proof = log.strip_prefix("before\n").and_then(|rest| rest.strip_suffix("after\n")).unwrap();
    assert_eq!(serde_json::from_str::<Value>(proof).unwrap()["protocol"], "groth16");

    for script in [
        format!("{prove} /dev/stdout public.json --json | cat > proof.json"),
        format!("{prove} /dev/stdout public.json > proof.json 2>&1"),
        format!("{prove} /dev/fd/3 /dev/stdout 3> proof.json > public.json"),
        format!("mkfifo fifo; cat fifo > proof.json & {prove} fifo; wait"),
    ] {
        dir.write("proof.json", "");
        shell(&dir, &script).exits(0);
        dir.run("groth16 verify").exits(0);
    }
    shell(&dir, &format!("echo 'pragma circom 2.1.0;' > build.log; {prove} /dev/stdout >> build.log"))
        .exits(0);
    shell(&dir, &format!("{prove} /dev/stdin < /dev/null")).is_refused("/dev/stdin: cannot be written");
}

#[test]
fn a_command_that_is_killed_while_it_makes_a_key_leaves_nothing() {
    let dir = Workdir::empty();
    let r1cs = "dense:15".parse::<Workload>().unwrap().r1cs();
    write_r1cs(r1cs.view(), File::create(dir.path("c.r1cs")).unwrap()).unwrap();
    fs::create_dir(dir.path("out")).unwrap();
    let out = dir.path("out").canonicalize().unwrap();
    for (arguments, ending) in [
        ("setup --r1cs c.r1cs --key out/k.params --backend cpu", Signal::TERM),
        ("bench --workload dense:15 --backend cpu", Signal::KILL),
        ("demo --backend cpu", Signal::KILL),
    ] {
        let mut command = dir.command(&built("proofrack"), arguments);
        let mut child = command.env("TMPDIR", &out).stdout(Stdio::null()).spawn().unwrap();
        let has_bytes_there = |descriptor: fs::DirEntry| {
            fs::read_link(descriptor.path()).is_ok_and(|file| file.starts_with(&out))
                && descriptor.path().metadata().is_ok_and(|file| file.len() > 0)
        };
        eventually(|| {
            fs::read_dir(format!("/proc/{}/fd", child.id())).unwrap().flatten().any(has_bytes_there)
        });
        assert!(signal(child.id().into(), ending) && child.wait().unwrap().code().is_none());
        assert_eq!(names(&dir, "out"), [""; 0], "{arguments}");
    }
}

#[test]
fn bench_adds_to_its_cache_what_is_missing_and_replaces_nothing() {
    let (dir, bench) = (Workdir::empty(), "bench --workload dense:4 --cache kept --runs 1 --backend cpu");
    dir.run(bench).exits(0);
    let key = dir.read("kept/dense-4/circuit.params");
    fs::remove_file(dir.path("kept/dense-4/circuit.r1cs")).unwrap();
    dir.run(bench).exits(0);
    assert!(dir.read("kept/dense-4/circuit.params") == key && names(&dir, "kept/dense-4").len() == 3);
}
