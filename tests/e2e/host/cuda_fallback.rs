//! The command, with the CUDA backend on an emulated driver that fails.

use crate::support::{Workdir, built, execute};

#[test]
fn whichever_device_allocation_fails_the_next_backend_proves() {
    let dir = Workdir::of("dense:4", 1);
    std::fs::remove_file(dir.path("k.params")).unwrap();
    let run = |arguments: &str, failing: usize| {
        let mut command = dir.command(&built("proofrack"), arguments);
        command.env_remove("CUDA_VISIBLE_DEVICES").env("LD_LIBRARY_PATH", proofrack_emulator::folder());
        let output = execute(command.env("PROOFRACK_EMULATED_FAIL_ALLOCATION", failing.to_string()));
        assert_eq!(output.code, Some(0), "allocation {failing}: {output:#?}");
        output.stdout
    };
    assert!(run("setup --r1cs c.r1cs --key k.params", 0).contains("on cuda"));

    // With no config, so small a proof would go to the CPU first.
    dir.write("stock.toml", "# cuda, and then cpu");
    let failures = (1..).take_while(|&failing| {
        let said = run(
            "prove --key k.params --r1cs c.r1cs --witness w.wtns --proof p.bin --config stock.toml",
            failing,
        );
        let fell_back =
            said.contains("CUDA_ERROR_OUT_OF_MEMORY") && said.contains("proved by cpu and verified");
        assert!(fell_back || said.starts_with("proved by cuda and verified"), "allocation {failing}: {said}");
        fell_back
    });
    assert!(failures.count() > 50);
}
