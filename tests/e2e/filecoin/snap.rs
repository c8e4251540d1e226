//! SnapDeals, from the command.

use crate::support::execute;
use crate::support::filecoin::{on, proof_of, setup, with_filecoin_folder};
use crate::support::vanilla::{SNAP, is_updated_by};

/// Its key takes minutes to make, so no other test does.
#[test]
fn the_update_verifier_accepts_the_proof_of_the_command() {
    with_filecoin_folder(|| {
        setup("RegisteredUpdateProof_StackedDrg2KiBV1");
        let output = execute(&mut on("updated", &SNAP, "snap")).exits(0);
        let steps = output.stderr.lines().filter_map(|line| line.strip_prefix("partition 1 of 1: "));
        assert_eq!(Vec::from_iter(steps), ["computing the witness", "proved and verified"]);
        assert!(is_updated_by(&SNAP, &proof_of("updated")));

        let mut other = SNAP.clone();
        other["comm_r_new"] = SNAP["comm_r_old"].clone();
        assert!(!is_updated_by(&other, &proof_of("updated")));
    });
}
