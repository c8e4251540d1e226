//! From a circuit and its witnesses to a key and its right proofs.

use crate::oracle::{Basis, Instance, Points, QueryWires, SyntheticKey, TestKey, mixed_values, seeded};
use crate::report::FORMS;
use proofrack_plugin_api::abi::QuotientForm;
use proofrack_plugin_api::curve::{Curve, ScalarField};
use proofrack_plugin_api::{PackedWitness, Proof};
use std::fmt::Display;

/// What to try, before its key is made.
pub struct Recipe<F> {
    /// What is special about it.
    pub name: String,
    /// The circuit, with the first witness.
    pub instance: Instance<F>,
    /// Further witnesses, without wire 0. They need not satisfy the circuit.
    pub later_values: Vec<Vec<F>>,
    /// The form and the domain.
    pub basis: Basis,
    /// What the queries hold.
    pub points: Points,
    /// The wires that have points, unless they are those of bellperson's key.
    pub wires: Option<QueryWires>,
}

/// A key, and what it must prove.
pub(crate) struct Trial {
    pub(crate) name: String,
    pub(crate) key: TestKey,
    pub(crate) answers: Vec<Answer>,
}

pub(crate) struct Answer {
    pub(crate) witness: PackedWitness,
    pub(crate) proof: Proof,
}

impl<F: ScalarField> Recipe<F> {
    pub(crate) fn new(name: impl Display, instance: Instance<F>) -> Self {
        let (basis, points) = (Basis::BELLPERSON, Points::Distinct);
        Self { name: name.to_string(), instance, later_values: Vec::new(), basis, points, wires: None }
    }

    /// A random circuit with `witnesses` different witnesses.
    pub(crate) fn ordinary(constraints: usize, witnesses: usize, form: QuotientForm) -> Self {
        let rng = &mut seeded(constraints);
        let instance = Instance::random(1, constraints, rng);
        let later_values = (1..witnesses).map(|_| mixed_values(instance.values.len() - 1, rng)).collect();
        let basis = Basis { form, twist: 1 };
        Self { later_values, basis, ..Self::new(format_args!("{constraints} constraints"), instance) }
    }

    /// Makes its key.
    pub fn key<C: Curve<Scalar = F>>(&self) -> SyntheticKey<C> {
        let wires = self.wires.clone().unwrap_or_else(|| self.instance.query_wires());
        let rng = &mut seeded(self.instance.constraints.len());
        SyntheticKey::for_wires(wires, &self.instance, self.basis, self.points, rng)
    }

    pub(crate) fn prepare<C: Curve<Scalar = F>>(self) -> Trial {
        let key = self.key::<C>();
        let Self { name, mut instance, later_values, basis, .. } = self;
        let answer = |instance: &Instance<F>| Answer {
            witness: instance.witness(),
            proof: key.oracle_proof(instance),
        };
        let mut answers = vec![answer(&instance)];
        for values in later_values {
            instance.values[1..].copy_from_slice(&values);
            answers.push(answer(&instance));
        }
        let form = FORMS.iter().find(|(form, _)| *form == basis.form).map_or("", |(_, name)| name);
        Trial { name: format!("{name}, {form}"), key: key.key, answers }
    }
}
