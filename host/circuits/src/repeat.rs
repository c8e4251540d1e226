//! Records a circuit that repeats one gadget, by running the gadget once and copying its rows.

use crate::r1cs::{R1cs, SparseMatrix};
use crate::record;
use bellperson::{Circuit, SynthesisError};
use blstrs::Scalar as Fr;
use rayon::prelude::*;

/// What [`record`](record()) gives for `circuit(count)`. The copies are made on the current rayon pool.
///
/// `circuit(n)` must be some head and then n runs of one gadget, each of which allocates its own inputs and private
/// wires, and uses only those and the head's.
///
/// # Errors
/// As for [`record`](record()).
pub fn record_repeated<C: Circuit<Fr>>(
    count: usize,
    circuit: impl Fn(usize) -> C,
) -> Result<R1cs, SynthesisError> {
    let head = record(circuit(0))?;
    let Some(more) = count.checked_sub(1) else { return Ok(head) };
    let once = record(circuit(1))?;
    let input_step = once.inputs - head.inputs;
    let private_step = once.wires - head.wires - input_step;
    let (inputs, wires) = (once.inputs + more * input_step, once.wires + more * (input_step + private_step));
    let head_rows = head.view().constraints;
    let rows = head_rows + count * (once.view().constraints - head_rows);
    u32::try_from(wires.max(rows + 1)).map_err(|_| SynthesisError::PolynomialDegreeTooLarge)?;

    // The wires are in four runs: the head's inputs, the gadget's, the head's private wires, and the gadget's.
    let rename = |copy: usize, wire: u32| {
        let shift = match wire as usize {
            wire if wire < head.inputs => 0,
            wire if wire < once.inputs => copy * input_step,
            wire if wire < head.wires + input_step => more * input_step,
            _ => more * input_step + copy * private_step,
        };
        wire + shift as u32
    };
    let matrices = once.matrices.each_ref().map(|matrix| {
        let head_terms = matrix.offsets[head_rows] as usize;
        let term_step = (matrix.wires.len() - head_terms) as u64;
        SparseMatrix {
            offsets: repeat_tail(&matrix.offsets, head_rows + 1, count, |copy, end| {
                end + copy as u64 * term_step
            }),
            wires: repeat_tail(&matrix.wires, head_terms, count, rename),
            coefficients: repeat_tail(&matrix.coefficients, head_terms, count, |_, index| index),
        }
    });
    Ok(R1cs { inputs, wires, matrices, ..once })
}

/// The first `head` items, and then `count` copies of the rest. `map` takes a copy's number, which is 0 in the head.
fn repeat_tail<T: Copy + Default + Send + Sync>(
    items: &[T],
    head: usize,
    count: usize,
    map: impl Fn(usize, T) -> T + Sync,
) -> Vec<T> {
    let (head, tail) = items.split_at(head);
    let mut all = vec![T::default(); head.len() + count * tail.len()];
    let fill = |copy, to: &mut [T], from: &[T]| {
        to.iter_mut().zip(from).for_each(|(to, &from)| *to = map(copy, from))
    };
    let (first, copies) = all.split_at_mut(head.len());
    fill(0, first, head);
    copies.par_chunks_mut(tail.len().max(1)).enumerate().for_each(|(copy, to)| fill(copy, to, tail));
    all
}

#[cfg(test)]
mod tests {
    use super::*;
    use bellperson::ConstraintSystem;

    /// A head with an input and a private wire, and so many gadgets that use both and have two of their own.
    struct Products(usize);

    impl Circuit<Fr> for Products {
        fn synthesize<CS: ConstraintSystem<Fr>>(self, cs: &mut CS) -> Result<(), SynthesisError> {
            let blank = || Err(SynthesisError::AssignmentMissing);
            let (shared, input) = (cs.alloc(|| "", blank)?, cs.alloc_input(|| "", blank)?);
            cs.enforce(|| "", |lc| lc + shared, |lc| lc + CS::one(), |lc| lc + input);
            for _ in 0..self.0 {
                let (own, out) = (cs.alloc(|| "", blank)?, cs.alloc_input(|| "", blank)?);
                cs.enforce(
                    || "",
                    |lc| lc + own - shared + input,
                    |lc| lc,
                    |lc| lc + out + (Fr::from(5), own),
                );
            }
            Ok(())
        }
    }

    #[test]
    fn copies_equal_the_recording_of_the_whole_circuit() {
        for count in [0, 1, 2, 7] {
            assert!(record_repeated(count, Products).unwrap() == record(Products(count)).unwrap(), "{count}");
        }
        assert!(matches!(record_repeated(1 << 31, Products), Err(SynthesisError::PolynomialDegreeTooLarge)));
    }
}
