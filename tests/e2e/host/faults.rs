//! A misbehaving plugin costs a job a fallback, and blame follows the evidence.

use crate::support::{
    PROVE, VERIFY, Workdir, built, eventually, execute, faulty, honest, verifying_key, wire_offset, workers,
};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

/// Checks that the job falls back to a valid proof, and fails clearly when it may not fall back.
#[track_caller]
fn falls_back(dir: &Workdir, bad: &str, cause: &str, words: &str) {
    let config = format!("{bad}{}", honest("spare"));
    let alone = dir.prove_with(&config, "--backend bad").exits(3);
    assert!(alone.stderr.contains("no backend could prove the job\n  bad: "), "{alone:#?}");
    assert!(!dir.path("p.json").exists() && !dir.path("j.json").exists());

    let result = dir.prove_with(&config, "").exits(0).json();
    let [attempt] = result["attempts"].as_array().unwrap().as_slice() else { panic!("{result}") };
    assert_eq!(
        [&result["backend"], &attempt["backend"], &attempt["cause"]],
        ["spare", "bad", cause],
        "{attempt}"
    );
    assert!(attempt["message"].as_str().unwrap().contains(words), "{attempt}");
    dir.run(VERIFY).exits(0);
}

macro_rules! faults {
    ($($claim:ident: $fault:literal $($more:literal)? => $cause:literal, $words:literal;)*) => {$(
        #[test]
        fn $claim() {
            falls_back(&Workdir::new(), &faulty("bad", $fault, concat!("", $($more)?)), $cause, $words);
        }
    )*};
}

faults! {
    a_panic_falls_back: "panic" => "panic", "a bucket overflowed";
    a_panic_in_the_hosts_process_falls_back: "panic" "isolation = 'none'" => "panic", "a bucket overflowed";
    a_segfault_falls_back: "segfault" => "crash", "SIGSEGV";
    an_abort_while_loading_the_key_falls_back: "abort-in-load" => "crash", "SIGABRT";
    a_hang_falls_back: "hang" "prove_timeout_ms = 100" => "timeout", "did not prove within 100ms";
    a_hang_in_the_hosts_process_falls_back: "hang" "prove_timeout_ms = 100\nisolation = 'none'" => "timeout", "prove";
    a_hang_while_opening_falls_back: "hang-in-open" "load_timeout_ms = 300" => "timeout", "did not start";
    a_missing_driver_falls_back: "no-driver" => "unavailable", "install one";
    running_out_of_memory_falls_back: "out-of-memory" => "out_of_memory", "the device is full";
    a_lost_device_falls_back: "device-lost" => "device_lost", "an illegal address";
    a_wrong_proof_falls_back: "wrong-proof" => "wrong_proof", "that of backend spare did";
    a_point_off_the_curve_falls_back: "off-curve" => "malformed_proof", "A of its proof is not on the curve";
    a_outside_its_subgroup_falls_back: "a-outside-subgroup" => "malformed_proof", "A of its proof is outside";
    b_outside_its_subgroup_falls_back: "b-outside-subgroup" => "malformed_proof", "B of its proof is outside";
    c_outside_its_subgroup_falls_back: "c-outside-subgroup" => "malformed_proof", "C of its proof is outside";
    a_write_to_the_witness_falls_back: "write-to-witness" => "crash", "SIGSEGV";
    a_forced_write_to_the_witness_reaches_no_other_backend: "unprotect-witness" => "wrong_proof", "did not verify";
    success_with_nothing_written_falls_back: "write-nothing" => "failed", "did not write";
}

#[test]
fn a_wrong_layout_falls_back() {
    let bad = format!("[backends.bad]\nlibrary = {:?}\n", built("libwrong_layout_plugin.so"));
    falls_back(
        &Workdir::new(),
        &bad,
        "unavailable",
        "libwrong_layout_plugin.so: the plugin's types have another layout",
    );
}

#[test]
fn a_wrong_version_falls_back_once_its_dependency_is_found_through_origin() {
    for isolation in ["process", "none"] {
        let dir = Workdir::new();
        std::fs::create_dir(dir.path("vendor")).unwrap();
        dir.write("plugin.c", include_str!("../../plugins/wrong-version/plugin.c"));
        dir.write("vendor.c", include_str!("../../plugins/wrong-version/vendor.c"));
        for rest in [
            "vendor.c -o vendor/libvendor.so",
            "plugin.c -o next.so -Lvendor -lvendor -Wl,-rpath,$ORIGIN/vendor",
        ] {
            execute(
                Command::new("cc").args(["-shared", "-fPIC"]).args(rest.split(' ')).current_dir(dir.path("")),
            )
            .exits(0);
        }
        let bad = format!("[backends.bad]\nlibrary = 'next.so'\nisolation = '{isolation}'\n");
        falls_back(&dir, &bad, "unavailable", "next.so: the plugin speaks ABI version 99");
    }
}

#[test]
fn a_library_that_is_missing_or_is_none_falls_back() {
    let cut = &std::fs::read(built("libproofrack_cpu.so")).unwrap()[..10_000];
    for (library, words) in [
        ("absent.so", "absent.so: not found in"),
        ("lib/absent.so", "absent.so: no such file"),
        ("c.r1cs", "c.r1cs: this is not a shared library"),
        ("cut.so", "cut short"),
    ] {
        let dir = Workdir::new();
        dir.write("cut.so", cut);
        falls_back(&dir, &format!("[backends.bad]\nlibrary = '{library}'\n"), "unavailable", words);
    }
}

#[test]
fn a_library_is_refused_unless_it_has_the_pinned_digest() {
    let dir = Workdir::new();
    dir.write("config.toml", honest("bad"));
    let found =
        dir.run("backends --json --config config.toml").json()["backends"][0]["library"]["sha256"].clone();
    let pinned = |digest: &str| format!("{}sha256 = '{digest}'\n", honest("bad"));
    falls_back(&dir, &pinned(&"0".repeat(64)), "unavailable", "and the config pins 000");
    let right = pinned(&found.as_str().unwrap().to_uppercase());
    assert_eq!(dir.prove_with(&right, "").exits(0).json()["backend"], "bad");
}

#[test]
fn a_library_that_any_user_can_replace_is_refused_however_it_is_reached() {
    let dir = Workdir::new();
    let chmod =
        |name, mode| std::fs::set_permissions(dir.path(name), PermissionsExt::from_mode(mode)).unwrap();
    std::fs::create_dir_all(dir.path("top/lib")).unwrap();
    std::fs::create_dir(dir.path("links")).unwrap();
    std::fs::copy(built("libproofrack_cpu.so"), dir.path("top/lib/cpu.so")).unwrap();
    std::os::unix::fs::symlink("../top/lib/cpu.so", dir.path("links/cpu.so")).unwrap();
    std::os::unix::fs::symlink("links/cpu.so", dir.path("cpu.so")).unwrap();
    let config = "[backends.main]\nlibrary = 'cpu.so'\n";
    for open in ["top/lib/cpu.so", "top/lib", "top", "links"] {
        chmod(open, 0o777);
        let run = dir.prove_with(config, "").exits(3);
        assert!(
            run.stderr.contains("any user can replace") && run.stderr.ends_with(&format!("{open}`\n")),
            "{run:#?}"
        );
        chmod(open, 0o755);
    }
    chmod("top/lib", 0o1777);
    dir.prove_with(config, "").exits(0);
}

#[test]
fn a_bad_witness_is_named_by_its_constraint_and_blames_no_backend() {
    let dir = Workdir::new();
    dir.edit("w.wtns", |witness| witness[wire_offset(20)] ^= 1);
    let expected = first_failure(&dir);
    let run = dir.prove_with(&(honest("one") + &honest("two")), "").exits(1);
    assert_eq!(run.stderr, format!("error: w.wtns: the witness fails constraint {expected} of c.r1cs\n"));
    assert_eq!(run.json()["error"]["constraint"], expected);
    assert_eq!(run.json()["attempts"], serde_json::json!([]));
    assert!(!dir.path("p.json").exists());
}

/// Works on the recorded circuit, not on its file.
fn first_failure(dir: &Workdir) -> usize {
    use proofrack_plugin_api::curve::ScalarField;
    let r1cs = "dense:6".parse::<proofrack_circuits::Workload>().unwrap().r1cs();
    let (r1cs, values) = (r1cs.view(), dir.witness().view().expand::<blstrs::Scalar>().unwrap());
    let dictionary: Vec<_> =
        r1cs.coefficients.iter().map(|c| blstrs::Scalar::from_scalar(c).unwrap()).collect();
    let row = |row| r1cs.matrices.map(|matrix| matrix.row_value(row, &dictionary, &values));
    (0..r1cs.constraints).map(row).position(|[a, b, c]| a * b != c).unwrap()
}

#[test]
fn a_damaged_key_is_blamed_only_when_two_backends_agree() {
    let dir = Workdir::new();
    dir.edit("k.params", |key| {
        let h = verifying_key(key).len() + 4;
        key.copy_within(h..h + 96, h + 96);
    });
    let alone = dir.prove_with(&honest("one"), "").exits(3).json();
    assert_eq!(alone["attempts"][0]["cause"], "undetermined");

    let disagreeing =
        dir.prove_with(&(honest("one") + &faulty("two", "wrong-proof", "")), "").exits(3).json();
    assert_eq!([0, 1].map(|i| &disagreeing["attempts"][i]["cause"]), ["undetermined"; 2]);

    let agreeing = dir.prove_with(&(honest("one") + &honest("two")), "").exits(2);
    assert_eq!(agreeing.json()["error"]["kind"], "bad_key");
    assert!(agreeing.stderr.starts_with("error: k.params: this key is damaged"), "{agreeing:#?}");
}

#[test]
fn two_backends_that_tell_the_same_lie_do_not_keep_a_job_from_a_third() {
    let liars = faulty("one", "wrong-proof", "") + &faulty("two", "wrong-proof", "");
    let result = Workdir::new().prove_with(&(liars + &honest("three")), "").exits(0).json();
    assert_eq!([0, 1].map(|i| &result["attempts"][i]["cause"]), ["wrong_proof"; 2]);
}

#[test]
fn what_a_plugin_prints_stays_out_of_the_result() {
    let run = Workdir::new().prove_with(&faulty("loud", "chatter", ""), "").exits(0);
    assert_eq!(run.json()["backend"], "loud");
    assert!(!run.stdout.contains("kernel launched"));
}

#[test]
fn an_option_that_the_plugin_does_not_know_is_a_config_error() {
    let run =
        Workdir::new().prove_with(&(honest("one") + "options.window = 3\n" + &honest("two")), "").exits(2);
    assert!(run.stderr.contains("unknown option `window`") && run.stderr.contains("backend one"), "{run:#?}");
}

#[test]
fn a_plugin_that_ignores_its_settings_is_confined_to_them_before_it_loads() {
    let dir = Workdir::new();
    dir.write("config.toml", faulty("deaf", "tell-confinement", "devices = [1]\nthreads = 1"));
    let mut command = dir.command(&built("proofrack"), "backends --config config.toml");
    let run = execute(command.env("CUDA_VISIBLE_DEVICES", "4,7")).exits(3);
    assert!(run.stdout.contains(r#"[0] of Ok("7") on Ok(1)"#), "{run:#?}");
}

#[test]
fn a_stuck_worker_dumps_no_core_and_dies_with_its_killed_host() {
    let (dir, name) = (Workdir::new(), format!("stuck{}", std::process::id()));
    dir.write("config.toml", faulty(&name, "hang", "options.once = 'proving'"));
    let mut host =
        dir.command(&built("proofrack"), &format!("{PROVE} --config config.toml")).spawn().unwrap();
    eventually(|| dir.path("proving").exists());
    let limits = std::fs::read_to_string(workers(&name)[0].join("limits"));
    host.kill().unwrap();
    host.wait().unwrap();
    eventually(|| workers(&name).is_empty());
    assert!(limits.unwrap().split_whitespace().collect::<String>().contains("Maxcorefilesize00"));
}
