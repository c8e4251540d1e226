//! Zcash's Sapling circuits, and the keys from their ceremony.

use crate::packed_key::unpack_key;
use crate::{Instance, Row, seeded};
use bellman::{Circuit, ConstraintSystem, Index, LinearCombination, SynthesisError, Variable};
use bellperson::groth16::Parameters;
use bls12_381::Scalar as ZcashFr;
use blstrs::{Bls12, Scalar as Fr};
use ff::Field;
use rand::Rng;
use sapling_crypto::circuit::{Output, Spend, ValueCommitmentOpening};
use sapling_crypto::value::NoteValue;
use sapling_crypto::zip32::ExtendedSpendingKey;
use sapling_crypto::{NOTE_COMMITMENT_TREE_DEPTH, Note, Rseed, merkle_hash};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{env, fs, io};

/// One of the two circuits.
#[derive(Clone, Copy, Debug)]
pub enum Sapling {
    /// Creates a note.
    Output,
    /// Spends one.
    Spend,
}

impl Sapling {
    /// The stem of its files' names.
    pub fn name(self) -> &'static str {
        match self {
            Self::Output => "sapling-output",
            Self::Spend => "sapling-spend",
        }
    }

    /// The ceremony's key, from a `.packed` file if there is one, or else from a `.params` file.
    pub fn parameters(self) -> io::Result<Parameters<Bls12>> {
        let folder = env::var_os("PROOFRACK_TEST_SAPLING").unwrap_or_else(|| env!("OUT_DIR").into());
        let stem = PathBuf::from(folder).join(self.name());
        match fs::read(stem.with_extension("packed")) {
            Ok(bytes) => unpack_key(&bytes),
            Err(_) => {
                fs::read(stem.with_extension("params")).and_then(|bytes| Parameters::read(&*bytes, false))
            }
        }
        .map_err(|cause| io::Error::other(format!("cannot read the key {}: {cause}", stem.display())))
    }

    /// The circuit, with a witness for one fixed note.
    pub fn instance(self) -> Instance {
        let (mut rng, owner) = (seeded(1), ExtendedSpendingKey::master(&[1; 32]));
        let (address, value) = (owner.default_address().1, NoteValue::from_raw(rng.r#gen()));
        let [randomness, rcm, secret] = [(); 3].map(|()| Field::random(&mut rng));
        let value_commitment_opening = Some(ValueCommitmentOpening { value, randomness });
        let (payment_address, commitment_randomness) = (Some(address), Some(rcm));
        if let Self::Output = self {
            return transcribe(Output {
                value_commitment_opening,
                payment_address,
                commitment_randomness,
                esk: Some(secret),
            });
        }
        let path: Vec<_> =
            (0..NOTE_COMMITMENT_TREE_DEPTH).map(|_| (ZcashFr::random(&mut rng), rng.r#gen())).collect();
        let leaf = Note::from_parts(address, value, Rseed::BeforeZip212(rcm)).cmu().to_bytes();
        transcribe(Spend {
            value_commitment_opening,
            proof_generation_key: Some(owner.expsk.proof_generation_key()),
            payment_address,
            commitment_randomness,
            ar: Some(secret),
            anchor: Some(merkle_root(leaf, &path)),
            auth_path: path.into_iter().map(Some).collect(),
        })
    }
}

/// Each step of `path` is a sibling, and whether that sibling is on the left.
fn merkle_root(leaf: [u8; 32], path: &[(ZcashFr, bool)]) -> ZcashFr {
    let root = path.iter().enumerate().fold(leaf, |node, (height, (sibling, on_left))| match on_left {
        true => merkle_hash(height, &sibling.to_bytes(), &node),
        false => merkle_hash(height, &node, &sibling.to_bytes()),
    });
    ZcashFr::from_bytes(&root).expect("a hash is a scalar")
}

/// The circuits are written for bellman, whose traits and scalar type are not bellperson's.
fn transcribe(circuit: impl Circuit<ZcashFr>) -> Instance {
    let mut transcript =
        Transcript { inputs: vec![ZcashFr::ONE], private: Vec::new(), constraints: Vec::new() };
    circuit.synthesize(&mut transcript).expect("the circuit has every value");
    let inputs = transcript.inputs.len();
    Instance {
        inputs,
        values: transcript.inputs.iter().chain(&transcript.private).map(convert).collect(),
        constraints: transcript
            .constraints
            .iter()
            .map(|rows| rows.each_ref().map(|row| merge(row, inputs)))
            .collect(),
    }
}

fn convert(value: &ZcashFr) -> Fr {
    Fr::from_bytes_le(&value.to_bytes()).expect("both types are the same field")
}

fn merge(row: &LinearCombination<ZcashFr>, inputs: usize) -> Row {
    let mut terms = BTreeMap::new();
    for (variable, coefficient) in row.as_ref() {
        let wire = match variable.get_unchecked() {
            Index::Input(index) => index,
            Index::Aux(index) => inputs + index,
        };
        *terms.entry(wire).or_insert(Fr::ZERO) += convert(coefficient);
    }
    terms.into_iter().filter(|&(_, coefficient)| coefficient != Fr::ZERO).collect()
}

struct Transcript {
    inputs: Vec<ZcashFr>,
    private: Vec<ZcashFr>,
    constraints: Vec<[LinearCombination<ZcashFr>; 3]>,
}

impl ConstraintSystem<ZcashFr> for Transcript {
    type Root = Self;

    fn alloc<F, A, AR>(&mut self, _: A, value: F) -> Result<Variable, SynthesisError>
    where
        F: FnOnce() -> Result<ZcashFr, SynthesisError>,
    {
        self.private.push(value()?);
        Ok(Variable::new_unchecked(Index::Aux(self.private.len() - 1)))
    }

    fn alloc_input<F, A, AR>(&mut self, _: A, value: F) -> Result<Variable, SynthesisError>
    where
        F: FnOnce() -> Result<ZcashFr, SynthesisError>,
    {
        self.inputs.push(value()?);
        Ok(Variable::new_unchecked(Index::Input(self.inputs.len() - 1)))
    }

    fn enforce<A, AR, LA, LB, LC>(&mut self, _: A, a: LA, b: LB, c: LC)
    where
        LA: FnOnce(LinearCombination<ZcashFr>) -> LinearCombination<ZcashFr>,
        LB: FnOnce(LinearCombination<ZcashFr>) -> LinearCombination<ZcashFr>,
        LC: FnOnce(LinearCombination<ZcashFr>) -> LinearCombination<ZcashFr>,
    {
        let zero = LinearCombination::zero;
        self.constraints.push([a(zero()), b(zero()), c(zero())]);
    }

    fn push_namespace<NR, N>(&mut self, _: N) {}

    fn pop_namespace(&mut self) {}

    fn get_root(&mut self) -> &mut Self {
        self
    }
}
