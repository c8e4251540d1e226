//! SnapDeals, from the command and over gRPC.

use crate::support::execute;
use crate::support::filecoin::{on, proof_of, setup, with_filecoin_folder};
use crate::support::grpc::{Grpc, job_of};
use crate::support::vanilla::{SNAP, is_updated_by};

/// Its key takes minutes to make, so no other test does.
#[test]
fn the_update_verifier_accepts_the_proofs_of_the_command_and_of_grpc() {
    with_filecoin_folder(|| {
        setup("RegisteredUpdateProof_StackedDrg2KiBV1");
        let output = execute(&mut on("updated", &SNAP, "snap")).exits(0);
        let steps = output.stderr.lines().filter_map(|line| line.strip_prefix("partition 1 of 1: "));
        assert_eq!(Vec::from_iter(steps), ["computing the witness", "proved and verified"]);
        assert!(is_updated_by(&SNAP, &proof_of("updated")));
        if cfg!(has_grpcurl) {
            let (_service, grpc) = Grpc::serve("--cuzk 127.0.0.1:0");
            assert!(is_updated_by(&SNAP, &grpc.prove(&job_of(&SNAP, "KIND_SNAP", 0))));
        }

        let mut other = SNAP.clone();
        other["comm_r_new"] = SNAP["comm_r_old"].clone();
        assert!(!is_updated_by(&other, &proof_of("updated")));
    });
}
