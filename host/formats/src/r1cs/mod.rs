//! Files of a circuit: iden3's `.r1cs`, and our own recordings.

mod matrix_c;
mod recording;
mod scan;
mod whole;

pub use matrix_c::MatrixC;
pub use recording::{Provenance, Recording};
pub use whole::{R1csView, WholeCircuit};

use crate::block::Block;
use crate::container::{Container, u32_at};
use crate::scalar::is_below;
use crate::witness::WireValues;
use crate::{Circuit, Result, Source, Witness};
use proofrack_groth16::{CurveKind, on_curve};
use proofrack_plugin_api::Scalar;
use proofrack_plugin_api::curve::{Curve, ScalarField};
use scan::{Constraints, Row};
use std::ops::Range;

/// The section that says where custom gates are applied. Only PLONK can prove those.
const CUSTOM_GATES: u32 = 5;

/// A circuit file whose header has been read.
pub struct R1cs {
    source: Source,
    curve: CurveKind,
    modulus: Scalar,
    wires: usize,
    inputs: usize,
    constraints: usize,
    body: Body,
}

enum Body {
    /// The section of the constraints.
    Iden3(Range<u64>),
    Recorded(recording::RecordedBlocks),
}

impl R1cs {
    /// Reads the header of an `.r1cs` file.
    pub fn open(source: Source) -> Result<Self> {
        let container = Container::open(&source, b"r1cs", 1, "a circuit (.r1cs)")?;
        let (curve, header) = container.header(28)?;
        let [wires, outputs, public, constraints] = [0, 4, 8, 24].map(|at| u32_at(&header, at) as usize);
        let (inputs, section) = (1 + outputs + public, container.section(2)?);
        if container.has(CUSTOM_GATES) && applies_gates(&source, container.section(CUSTOM_GATES)?)? {
            return Err(source.error(
                "it uses custom gates, which Groth16 cannot prove: make its custom templates ordinary ones",
            ));
        }
        // This count sizes allocations, so bound it by the file's length. circom writes 8 bytes for each wire.
        if wires as u64 > source.bytes() {
            return Err(
                source.error(format_args!("it claims {wires} wires, which a file of its size cannot have"))
            );
        }
        if inputs > wires {
            return Err(
                source.error(format_args!("it claims {inputs} public wires, but only {wires} in all"))
            );
        }
        if constraints + inputs < 2 {
            return Err(source.error("it has no constraints and no public inputs"));
        }
        Ok(Self {
            source,
            curve,
            modulus: curve.modulus(),
            wires,
            inputs,
            constraints,
            body: Body::Iden3(section),
        })
    }

    /// The file.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// The curve whose scalars the coefficients are.
    pub fn curve(&self) -> CurveKind {
        self.curve
    }

    /// All wires.
    pub fn wires(&self) -> usize {
        self.wires
    }

    /// The public wires, with the constant 1.
    pub fn inputs(&self) -> usize {
        self.inputs
    }

    /// The constraints, without the rows that bind the inputs.
    pub fn constraints(&self) -> usize {
        self.constraints
    }

    /// Reads A and B, on the current rayon pool. C is checked and not kept: no proof needs it.
    pub fn read(&self) -> Result<Circuit> {
        let circuit = match &self.body {
            Body::Iden3(_) => Circuit::join(
                self.wires,
                self.inputs,
                self.map_chunks(|first, chunk| self.read_block(first, chunk))?,
            ),
            Body::Recorded(blocks) => blocks.read_pair(self, |[a, b, _]| [a, b], |[a, b, _]| [a, b]),
        };
        circuit.map_err(|cause| self.unreadable_or_no_room(cause))
    }

    fn unreadable_or_no_room(&self, cause: std::io::Error) -> crate::Error {
        cause
            .downcast()
            .unwrap_or_else(|cause| crate::Error::no_room(self.source.name(), "the circuit", cause))
    }

    /// Reads A, B and C of an `.r1cs` file, on the current rayon pool.
    pub fn read_whole(&self) -> Result<WholeCircuit> {
        Ok(WholeCircuit::join(&self.map_chunks(|first, chunk| self.read_block(first, chunk))?))
    }

    /// Reads the file again, to find the first constraint that a witness fails, counted from 0.
    ///
    /// # Panics
    /// When the witness has another number of wires.
    pub fn first_unsatisfied(&self, witness: &Witness) -> Result<Option<usize>> {
        assert_eq!(witness.sizes().wires, self.wires);
        on_curve!(self.curve, C => self.first_unsatisfied_in::<<C as Curve>::Scalar>(witness))
    }

    fn first_unsatisfied_in<F: ScalarField>(&self, witness: &Witness) -> Result<Option<usize>> {
        let values = WireValues::<F>::new(witness)?;
        if let Body::Recorded(blocks) = &self.body {
            return blocks.first_unsatisfied(self, &values);
        }
        let failures = self.map_chunks(|first, chunk| {
            for (constraint, rows) in (first..).zip(chunk) {
                rows.iter().try_for_each(|row| self.check(constraint, *row))?;
                let [a, b, c] = rows.map(|row| values.sum(row.terms().map(|(wire, k)| (wire, element(&k)))));
                if a * b != c {
                    return Ok(Some(constraint));
                }
            }
            Ok(None)
        })?;
        Ok(failures.into_iter().flatten().next())
    }

    fn map_chunks<T: Send>(
        &self,
        parse: impl Fn(usize, Constraints<'_>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let Body::Iden3(section) = &self.body else { return Err(self.source.is_not("a circuit (.r1cs)")) };
        scan::map_chunks(&self.source, section.clone(), self.constraints, parse)
    }

    fn read_block<const N: usize>(&self, first: usize, chunk: Constraints<'_>) -> Result<Block<N>> {
        let (mut block, mut terms) = (Block::default(), Vec::new());
        for (constraint, rows) in (first..).zip(chunk) {
            rows.iter().try_for_each(|row| self.check(constraint, *row))?;
            for (matrix, row) in rows[..N].iter().enumerate() {
                terms.clear();
                terms.extend(row.terms());
                on_curve!(self.curve, C => simplify::<<C as Curve>::Scalar>(&mut terms));
                block.push_row(matrix, &terms);
            }
        }
        Ok(block)
    }

    fn check(&self, constraint: usize, row: Row<'_>) -> Result<()> {
        for (wire, value) in row.terms() {
            let cause = if wire as usize >= self.wires {
                format!("uses wire {wire}, but there are only {}", self.wires)
            } else if !is_below(&value, &self.modulus) {
                "has a coefficient that is not below the field's modulus".to_owned()
            } else {
                continue;
            };
            return Err(self.source.error(format_args!("constraint {constraint} {cause}")));
        }
        Ok(())
    }
}

/// The section starts with a count. circom writes it for `pragma custom_templates` even when that is 0.
fn applies_gates(source: &Source, section: Range<u64>) -> Result<bool> {
    let count = source.read(section.start, (section.end - section.start).min(4), "its custom gates")?;
    Ok(count.iter().any(|&byte| byte != 0))
}

fn element<F: ScalarField>(checked: &Scalar) -> F {
    F::from_scalar(checked).expect("coefficients are checked before they are used")
}

/// Merges the terms of each wire and drops zeros: a key has no point for a wire whose terms cancel.
fn simplify<F: ScalarField>(terms: &mut Vec<(u32, Scalar)>) {
    if !terms.is_sorted_by(|left, right| left.0 < right.0) {
        terms.sort_unstable_by_key(|(wire, _)| *wire);
        terms.dedup_by(|next, kept| {
            let repeats = next.0 == kept.0;
            if repeats {
                kept.1 = (element::<F>(&kept.1) + element::<F>(&next.1)).to_scalar();
            }
            repeats
        });
    }
    terms.retain(|(_, value)| *value != Scalar::default());
}

#[cfg(test)]
mod tests;
