//! The command, with the CUDA backend on an emulated driver that fails.

use proofrack_circuits::{Workload, write_r1cs, write_wtns};
use std::fs::File;
use std::process::Command;

#[test]
fn whichever_device_allocation_fails_the_next_backend_proves() {
    let (folder, workload) = (tempfile::tempdir().unwrap(), "dense:4".parse::<Workload>().unwrap());
    let create = |name| File::create(folder.path().join(name)).unwrap();
    write_r1cs(workload.r1cs().view(), create("c.r1cs")).unwrap();
    write_wtns(workload.witness().view(), create("w.wtns")).unwrap();
    let binary = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("proofrack");
    let run = |arguments: &str, failing: usize| {
        let mut command = Command::new(&binary);
        command
            .args(arguments.split(' '))
            .current_dir(&folder)
            .env("LD_LIBRARY_PATH", proofrack_emulator::folder());
        let output = command.env("PROOFRACK_EMULATED_FAIL_ALLOCATION", failing.to_string()).output().unwrap();
        assert!(output.status.success(), "allocation {failing}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    assert!(run("setup --r1cs c.r1cs --key k.params", 0).contains("on cuda"));

    let failures = (1..).take_while(|&failing| {
        let said = run("prove --key k.params --r1cs c.r1cs --witness w.wtns --proof p.bin", failing);
        let fell_back =
            said.contains("CUDA_ERROR_OUT_OF_MEMORY") && said.contains("proved by cpu and verified");
        assert!(fell_back || said.starts_with("proved by cuda and verified"), "allocation {failing}: {said}");
        fell_back
    });
    assert!(failures.count() > 50);
}
