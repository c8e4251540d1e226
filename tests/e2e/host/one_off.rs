//! The backend that a command with no config chooses, where there is a GPU.

use crate::support::{PROVE, Workdir, built, execute};
use serde_json::{Value, json};

/// The result of `prove`, and whether any of its processes loaded the CUDA driver.
fn prove_beside_a_gpu(dir: &Workdir, more: &str) -> (Value, bool) {
    let (mut command, logs) =
        (dir.command(&built("proofrack"), &format!("{PROVE} --json {more}")), Workdir::empty());
    command.env_remove("CUDA_VISIBLE_DEVICES").env("LD_LIBRARY_PATH", proofrack_emulator::folder());
    command.env("LD_DEBUG", "files").env("LD_DEBUG_OUTPUT", logs.path("log"));
    let result = execute(&mut command).exits(0).json();
    let mut logs = logs.folder().read_dir().unwrap().map(|log| std::fs::read_to_string(log.unwrap().path()));
    (result, logs.any(|log| log.unwrap().contains("libcuda.so")))
}

#[test]
fn a_small_proof_is_made_on_the_cpu_and_the_gpus_driver_is_never_loaded() {
    let dir = Workdir::of("dense:4", 1);
    let (result, loaded_driver) = prove_beside_a_gpu(&dir, "");
    assert_eq!([&result["backend"], &result["choice"]["backend"]], ["cpu", "cpu"]);
    assert_eq!((&result["attempts"], loaded_driver), (&json!([]), false));
    assert!(dir.run(PROVE).exits(0).stdout.starts_with("chose cpu: the proof should take about"));
}

#[test]
fn a_config_or_a_named_backend_has_the_last_word() {
    let dir = Workdir::of("dense:4", 1);
    dir.write("stock.toml", "# cuda, and then cpu");
    for more in ["--config stock.toml", "--backend cuda"] {
        let (result, loaded_driver) = prove_beside_a_gpu(&dir, more);
        assert_eq!((&result["backend"], result.get("choice"), loaded_driver), (&json!("cuda"), None, true));
    }
}
