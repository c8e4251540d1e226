//! A small bellperson circuit that counts how often its matrices are recorded.

use bellperson::groth16::{self, Parameters, Proof};
use bellperson::{Circuit, ConstraintSystem, SynthesisError};
use blstrs::{Bls12, Scalar};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

/// Row i claims (xᵢ + weight·y)·xᵢ = xᵢ₊₁, and every x but the first is public.
#[derive(Clone)]
pub struct Chain {
    pub x: u64,
    pub y: u64,
    pub weight: u64,
    pub rows: usize,
    /// The row whose result is off by one.
    pub flaw: Option<usize>,
    pub recordings: Arc<AtomicUsize>,
}

impl Chain {
    /// A satisfied circuit of 40 rows.
    pub fn new() -> Self {
        Self { x: 2, y: 3, weight: 1, rows: 40, flaw: None, recordings: Arc::default() }
    }

    /// Whether bellperson accepts a proof for this circuit's public inputs.
    pub fn is_proved_by(&self, proof: &Proof<Bls12>, params: &Parameters<Bls12>) -> bool {
        groth16::verify_proof(&groth16::prepare_verifying_key(&params.vk), proof, &self.inputs()).unwrap()
    }

    pub fn inputs(&self) -> Vec<Scalar> {
        let step = |x: &mut Scalar, row| {
            *x = (*x + Scalar::from(self.weight * self.y)) * *x
                + Scalar::from(u64::from(self.flaw == Some(row)));
            Some(*x)
        };
        (0..self.rows).scan(self.x.into(), step).collect()
    }
}

impl Circuit<Scalar> for Chain {
    fn synthesize<CS: ConstraintSystem<Scalar>>(self, cs: &mut CS) -> Result<(), SynthesisError> {
        let (mut x, y) = (cs.alloc(|| "x", || Ok(self.x.into()))?, cs.alloc(|| "y", || Ok(self.y.into()))?);
        for (row, value) in self.inputs().into_iter().enumerate() {
            let next = cs.alloc_input(|| "next", || Ok(value))?;
            let count = |lc| {
                self.recordings.fetch_add(usize::from(row == 0), SeqCst);
                lc
            };
            cs.enforce(|| "", |lc| count(lc) + x + (self.weight.into(), y), |lc| lc + x, |lc| lc + next);
            x = next;
        }
        Ok(())
    }
}

pub fn parameters(circuit: impl Circuit<Scalar>) -> Parameters<Bls12> {
    groth16::generate_random_parameters(circuit, &mut rand::thread_rng()).unwrap()
}
