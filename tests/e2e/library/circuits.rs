//! Circuits that are right, that are unsatisfied, that fail and that panic.

use crate::support::{CPU, Chain, ChainSetup, parameters};
use bellperson::groth16::{Proof, prepare_verifying_key, verify_proof};
use bellperson::{Circuit, ConstraintSystem, SynthesisError};
use blstrs::Scalar;
use proofrack::{Error, ErrorKind, Key, Once, Prover};
use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

const _: fn() = || {
    fn shareable<T: Send + Sync + 'static>() {}
    shareable::<(Prover, Key, Error)>();
};

/// A chain that runs `prelude` first.
#[derive(Clone)]
pub struct After<F>(pub F, pub Chain);

impl<F: FnOnce() -> Result<(), SynthesisError>> Circuit<Scalar> for After<F> {
    fn synthesize<CS: ConstraintSystem<Scalar>>(self, cs: &mut CS) -> Result<(), SynthesisError> {
        self.0().and_then(|()| self.1.synthesize(cs))
    }
}

#[test]
fn proofs_verify_with_bellperson_and_no_two_are_the_same() {
    let setup = ChainSetup::new();
    let (prover, key) = setup.prover(CPU, "");
    let [one, other] = [(); 2].map(|()| prover.job(&key).prove(setup.chain.clone()).unwrap());
    setup.assert_valid(&one.proof, &setup.chain);
    setup.assert_valid(&other.proof, &setup.chain);
    assert!(
        one.proof != other.proof && other.public_inputs == setup.chain.inputs() && other.backend == "cpu"
    );
}

#[test]
fn a_bad_witness_names_its_first_failing_constraint_before_and_after_the_cache() {
    let setup = ChainSetup::new();
    let (prover, key) = setup.prover(CPU, "");
    for _ in 0..2 {
        let error = prover.prove(Chain { flaw: Some(17), ..setup.chain.clone() }, &key).unwrap_err();
        assert_eq!(
            (error.kind(), error.constraint(), error.index()),
            (ErrorKind::UnsatisfiedWitness, Some(17), None)
        );
        assert_eq!(error.to_string(), "the witness fails constraint 17");
        assert!(error.attempts().is_empty() && matches!(error.into(), SynthesisError::Unsatisfiable));
        prover.prove(setup.chain.clone(), &key).unwrap();
    }
}

#[test]
fn a_circuits_own_error_and_its_panic_reach_the_caller_and_harm_nothing() {
    let setup = ChainSetup::new();
    let (prover, key) = setup.prover(CPU, "threads = 1");
    for _ in 0..2 {
        let error = prover
            .prove(After(|| Err(SynthesisError::DivisionByZero), setup.chain.clone()), &key)
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Synthesis);
        assert!(matches!(error.into(), SynthesisError::DivisionByZero));
        let panicking = After(|| std::panic::resume_unwind(Box::new(7)), setup.chain.clone());
        let payload = catch_unwind(AssertUnwindSafe(|| prover.prove(panicking, &key))).unwrap_err();
        assert_eq!(payload.downcast_ref(), Some(&7));
        prover.prove(setup.chain.clone(), &key).unwrap();
    }
}

#[test]
fn a_passing_fault_of_a_circuit_costs_one_recording_and_no_more() {
    let (setup, is_due) = (ChainSetup::new(), AtomicBool::new(false));
    setup.assert_proves_afresh();
    let (prover, key) = setup.prover(CPU, "");
    let flaky = || if is_due.swap(false, SeqCst) { Err(SynthesisError::DivisionByZero) } else { Ok(()) };
    setup.recordings();
    for fails in [true, false, true, false, false] {
        is_due.store(fails, SeqCst);
        prover.prove(After(flaky, setup.chain.clone()), &key).unwrap();
        assert_eq!(setup.recordings(), usize::from(fails));
    }
}

#[test]
fn a_circuit_that_cannot_be_cloned_is_recorded_each_time() {
    let setup = ChainSetup::new();
    let (prover, key) = setup.prover(CPU, "");
    let unique = |x| {
        let prelude: Box<dyn FnOnce() -> _ + Send> = Box::new(|| Ok(()));
        Once(After(prelude, setup.with_x(x)))
    };
    let proofs = prover.prove_batch((0..3).map(unique), &key).unwrap();
    (0..).zip(&proofs).for_each(|(x, proof)| setup.assert_valid(proof, &setup.with_x(x)));
    assert_eq!(setup.recordings(), 3);
}

/// A product, whose second factor it takes for the first when their variables are the same.
#[derive(Clone, Copy)]
struct Comparing {
    saves_a_wire: bool,
}

impl Circuit<Scalar> for Comparing {
    fn synthesize<CS: ConstraintSystem<Scalar>>(self, cs: &mut CS) -> Result<(), SynthesisError> {
        let (a, b) = (cs.alloc(|| "a", || Ok(3.into()))?, cs.alloc(|| "b", || Ok(5.into()))?);
        if a != b || !self.saves_a_wire {
            let product = cs.alloc_input(|| "product", || Ok(if a == b { 9 } else { 15 }.into()))?;
            cs.enforce(|| "", |lc| lc + a, |lc| lc + b, |lc| lc + product);
        }
        Ok(())
    }
}

#[test]
fn a_circuit_that_tells_variables_apart_still_gets_its_proofs() {
    let setup = ChainSetup::new();
    let (prover, _) = setup.prover(CPU, "");
    for circuit in [false, true].map(|saves_a_wire| Comparing { saves_a_wire }) {
        let params = parameters(circuit);
        let key = prover.key_from_parameters(&params).unwrap();
        for proof in [(); 3].map(|()| prover.prove(circuit, &key).unwrap()) {
            assert!(verify_proof(&prepare_verifying_key(&params.vk), &proof, &[15.into()]).unwrap());
        }
    }
}

#[test]
fn an_exported_circuit_is_proved_by_the_command() {
    let setup = ChainSetup::new();
    let create = |name| File::create(setup.path(name)).unwrap();
    setup.params.write(create("k.params")).unwrap();
    proofrack::write_r1cs(setup.with_x(0), create("c.r1cs")).unwrap();
    proofrack::write_wtns(setup.chain.clone(), create("w.wtns")).unwrap();
    setup.dir.run("prove -q --backend cpu --key k.params --r1cs c.r1cs --witness w.wtns --proof p").exits(0);
    setup.assert_valid(&Proof::read(File::open(setup.path("p")).unwrap()).unwrap(), &setup.chain);
    let error = proofrack::write_wtns(setup.chain.clone(), &mut [0; 100][..]).unwrap_err();
    assert!(matches!(error, SynthesisError::IoError(cause) if cause.kind() == std::io::ErrorKind::WriteZero));
}
