//! Real circuits, on the keys from their ceremony.

use proofrack_backend_tests::{BellpersonKey, ChosenBackend, Sapling, all_backends, fast_backends};

fn check(circuit: Sapling, constraints: usize, backends: &[ChosenBackend]) {
    let instance = circuit.instance();
    assert_eq!(instance.constraints.len(), constraints);
    BellpersonKey(circuit.parameters().unwrap()).assert_matched(backends, &instance, circuit.name());
}

#[test]
fn output_gives_bellpersons_proof_which_verifies() {
    let (mut backends, mut slow) = (all_backends(), 0);
    // One slow backend is enough here: the others meet the larger circuit below.
    backends.retain(|tested| {
        slow += usize::from(tested.slow);
        !tested.slow || slow == 1
    });
    check(Sapling::Output, 7_827, &backends);
}

#[test]
fn spend_gives_bellpersons_proof_which_verifies() {
    check(Sapling::Spend, 98_777, &fast_backends());
}

#[test]
#[cfg_attr(not(slow_tests), ignore = "slow")]
fn spend_does_so_on_slow_backends_too() {
    check(Sapling::Spend, 98_777, &all_backends());
}
