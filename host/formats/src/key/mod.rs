//! Proving keys: bellperson's parameter files and snarkjs' zkeys, told apart by their content.

mod list;
mod params;
pub(crate) mod prepared;
mod terms;
mod verifying;
mod zkey;

pub(crate) use params::starts_with_point;
pub(crate) use verifying::MAX_JSON_KEY_BYTES;
pub use verifying::{VerifyingKeyJson, read_verifying_key};

use crate::{Circuit, FileKind, R1cs, Result, Source};
use list::PointList;
use proofrack_groth16::curve::{SNARKJS_GENERATOR, root_of_unity};
use proofrack_groth16::{CurveKind, VerifyingKey, on_curve};
use proofrack_plugin_api::abi::{self, QuotientForm};
use proofrack_plugin_api::curve::{Curve, ScalarField};
use proofrack_plugin_api::{Query, Scalar};
use terms::TermList;

/// The queries in the order of their numbers, with the names that errors give them.
const QUERIES: [(Query, &str); 5] =
    [(Query::H, "H"), (Query::L, "L"), (Query::A, "A"), (Query::BG1, "B in G1"), (Query::BG2, "B in G2")];

/// The points that are not in a query: the verifying key, and β and δ in G1.
struct FixedPoints {
    verifying_key: VerifyingKey,
    beta_g1: Vec<u64>,
    delta_g1: Vec<u64>,
}

/// A key file whose verifying key has been read. The queries stay in the file.
pub struct ProvingKey {
    source: Source,
    fixed: FixedPoints,
    log_domain: u32,
    lists: Vec<PointList>,
    /// Matrices A and B, which only a zkey holds.
    terms: Option<TermList>,
}

impl ProvingKey {
    /// Reads the verifying key, and locates the queries without reading them.
    pub fn open(source: Source) -> Result<Self> {
        match FileKind::of(&source) {
            FileKind::Zkey => zkey::open(source),
            FileKind::VerifyingKey => {
                Err(source
                    .error("this is only a verifying key; proving needs the .zkey or the parameter file"))
            }
            _ => params::open(source),
        }
    }

    /// The file.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// The curve.
    pub fn curve(&self) -> CurveKind {
        self.fixed.verifying_key.curve
    }

    /// The verifying key.
    pub fn verifying_key(&self) -> &VerifyingKey {
        &self.fixed.verifying_key
    }

    /// The start of a parameter file, which is a verifying key's file.
    pub fn verifying_key_bytes(&self) -> Result<Vec<u8>> {
        if self.terms.is_some() {
            return Err(self.source.is_not("a parameter file"));
        }
        // H comes first, after its count.
        self.source.read(0, self.lists[Query::H as usize].start - 4, "its verifying key")
    }

    /// The limbs of β in G1.
    pub fn beta_g1(&self) -> &[u64] {
        &self.fixed.beta_g1
    }

    /// The limbs of δ in G1.
    pub fn delta_g1(&self) -> &[u64] {
        &self.fixed.delta_g1
    }

    /// The public wires, with the constant 1.
    pub fn inputs(&self) -> usize {
        self.verifying_key().ic.len()
    }

    /// All wires.
    pub fn wires(&self) -> usize {
        self.inputs() + self.stored_points(Query::L)
    }

    /// The circuit's constraints, or `None` for a parameter file, which does not hold its circuit.
    pub fn constraints(&self) -> Option<usize> {
        self.terms.as_ref().map(|terms| terms.rows - self.inputs())
    }

    /// The points that the file has for a query. In A and B, a zkey has one for each wire, used or not.
    pub fn stored_points(&self, query: Query) -> usize {
        self.lists[query as usize].count
    }

    /// log₂ of the domain's size, n.
    pub fn log_domain(&self) -> u32 {
        self.log_domain
    }

    /// The basis of the H query.
    pub fn quotient_form(&self) -> QuotientForm {
        if self.terms.is_some() { abi::QUOTIENT_COSET_LAGRANGE } else { abi::QUOTIENT_MONOMIAL }
    }

    /// ω, of order n, and the coset's shift, as the tool that made the key derives them.
    pub fn root_and_shift(&self) -> [Scalar; 2] {
        on_curve!(self.curve(), C => self.root_and_shift_in::<<C as Curve>::Scalar>())
    }

    /// The shift is a square root of ω. The largest domain's ω has none, and each tool then uses another shift.
    fn root_and_shift_in<F: ScalarField>(&self) -> [Scalar; 2] {
        let (generator, fallback_shift) = match self.terms {
            Some(_) => (F::from(SNARKJS_GENERATOR), F::from(SNARKJS_GENERATOR).square()),
            None => (F::MULTIPLICATIVE_GENERATOR, F::MULTIPLICATIVE_GENERATOR),
        };
        let root = root_of_unity(generator, self.log_domain).expect("`open` checks the domain's size");
        [root, root_of_unity(generator, self.log_domain + 1).unwrap_or(fallback_shift)].map(|x| x.to_scalar())
    }

    fn check_header(&self, r1cs: &R1cs) -> Result<()> {
        if r1cs.curve() != self.curve() {
            let (ours, circuit, theirs) = (self.curve(), r1cs.source().name(), r1cs.curve());
            return Err(self
                .source
                .error(format_args!("this key is for {ours}, and {circuit} for {theirs}")));
        }
        let (inputs, domain) = (r1cs.inputs(), (r1cs.constraints() + r1cs.inputs()).next_power_of_two());
        self.check_count(r1cs, "public inputs", self.inputs() - 1, inputs - 1)?;
        self.check_count(r1cs, "private wires", self.stored_points(Query::L), r1cs.wires() - inputs)?;
        match self.constraints() {
            Some(constraints) => self.check_count(r1cs, "constraints", constraints, r1cs.constraints()),
            None => self.check_count(r1cs, "rows in its domain", 1 << self.log_domain, domain),
        }
    }

    /// Checks the key's curve and sizes against a circuit's header. Only a zkey needs no circuit.
    pub fn check_circuit(&self, r1cs: Option<&R1cs>) -> Result<()> {
        match r1cs {
            Some(r1cs) => self.check_header(r1cs),
            None if self.terms.is_some() => Ok(()),
            None => Err(self.missing_circuit()),
        }
    }

    /// Reads A and B on the current rayon pool: from a zkey itself, and otherwise from `r1cs`.
    pub fn read_circuit(&self, r1cs: Option<&R1cs>) -> Result<Circuit> {
        if let Some(terms) = &self.terms {
            return terms.read(self);
        }
        let r1cs = r1cs.ok_or_else(|| self.missing_circuit())?;
        let circuit = r1cs.read()?;
        let [a, b] = circuit.used_wires();
        self.check_count(r1cs, "wires in matrix A", self.stored_points(Query::A), a.count())?;
        self.check_count(r1cs, "wires in matrix B", self.stored_points(Query::BG2), b.count())?;
        Ok(circuit)
    }

    fn missing_circuit(&self) -> crate::Error {
        self.source.error("a parameter file does not hold its circuit: give its .r1cs too")
    }

    fn check_count(&self, r1cs: &R1cs, what: &str, in_key: usize, in_circuit: usize) -> Result<()> {
        if in_key == in_circuit {
            return Ok(());
        }
        let circuit = r1cs.source().name();
        Err(self.source.error(format_args!(
            "this key does not match {circuit}: it has {in_key} {what}, and the circuit {in_circuit}"
        )))
    }

    /// Decodes points of a query into `out`, from point `first` on, on the current rayon pool. A and B
    /// have points only for the wires that `circuit`, which came from [`ProvingKey::read_circuit`], uses.
    ///
    /// Each point is checked to be on the curve. A subgroup check would cost more than a proof, and the
    /// host makes it on the proof instead.
    pub fn read_points(&self, circuit: &Circuit, query: Query, first: usize, out: &mut [u64]) -> Result<()> {
        let (list, [a, b]) = (&self.lists[query as usize], circuit.used_wires());
        match (query, &self.terms) {
            (Query::A, Some(_)) => list.read_members(&self.source, a, first, out),
            (Query::BG1 | Query::BG2, Some(_)) => list.read_members(&self.source, b, first, out),
            _ => list.read(&self.source, first, out),
        }
    }

    /// Whether it is a parameter file, whose points are big-endian.
    pub fn is_big_endian(&self) -> bool {
        self.terms.is_none()
    }

    /// Fills `out` with points of a query as the file holds them, from point `first` on. Nothing is checked.
    pub fn read_encoded_points(&self, query: Query, first: usize, out: &mut [u64]) -> Result<()> {
        self.lists[query as usize].read_encoded(&self.source, first, out)
    }

    /// Checks that every point of every query is in its subgroup, on the current rayon pool. Returns how
    /// many there are.
    pub fn check_points(&self) -> Result<usize> {
        self.check_points_while(&|| true).map(|()| self.lists.iter().map(|list| list.count).sum())
    }

    /// As [`ProvingKey::check_points`], but it skips the remaining points once `is_wanted` returns false.
    pub fn check_points_while(&self, is_wanted: &(dyn Fn() -> bool + Sync)) -> Result<()> {
        self.lists.iter().try_for_each(|list| list.check_subgroup(&self.source, is_wanted))
    }
}
