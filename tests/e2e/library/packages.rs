//! The Debian package, made from the tests' build and unpacked outside the checkout.

use crate::support::{Workdir, built, execute, repository};
use std::process::Command;

#[test]
#[cfg_attr(not(has_dpkg), ignore = "it needs dpkg-deb")]
fn the_package_proves_with_its_own_plugin_and_has_the_unit_the_manual_and_completions() {
    let dir = Workdir::with_small_zkey();
    let mut make = Command::new("make");
    make.env_remove("MAKEFLAGS").env("COMPRESSION", "none").current_dir(repository("")).arg("deb");
    execute(
        make.arg(format!("RELEASE={}", built("").display())).arg(format!("OUT={}", dir.folder().display())),
    )
    .exits(0);
    let shell = |script: &str| execute(dir.command("sh".as_ref(), "-c").arg(script)).exits(0).stdout;
    assert!(shell("dpkg-deb --field proofrack_*.deb Depends").starts_with("libc6 (>= 2."));
    shell("dpkg-deb --extract proofrack_*.deb root");

    shell("root/usr/bin/proofrack groth16 prove && root/usr/bin/proofrack groth16 verify");
    assert!(shell("root/usr/bin/proofrack backends").contains("root/usr/lib/proofrack/libproofrack_cpu.so"));
    assert!(dir.path("root/usr/lib/proofrack/rapidsnark/librapidsnark.so").exists());

    let unit = shell("cat root/usr/lib/systemd/system/proofrack.service");
    assert!(unit.contains("ExecStart=/usr/bin/proofrack ") && !unit.contains("/usr/local"), "{unit}");
    assert!(
        shell("zcat root/usr/share/man/man1/proofrack-groth16-prove.1.gz").contains("circuit_final.zkey")
    );
    let complete = "source root/usr/share/bash-completion/completions/proofrack; COMP_WORDS=(proofrack zk); COMP_CWORD=1; \
                    _proofrack proofrack zk proofrack; echo ${COMPREPLY[@]}";
    assert!(execute(dir.command("bash".as_ref(), "-c").arg(complete)).exits(0).stdout.contains("zkey"));
}
