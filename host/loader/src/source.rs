//! A key as the host holds it, and the checks that make it safe to pass to a plugin.

use proofrack_plugin_api::abi::{self, CurveId, QuotientForm};
use proofrack_plugin_api::curve::base_field_limbs;
use proofrack_plugin_api::extension::QUOTIENT_PREPARED;
use proofrack_plugin_api::{Bitmap, Error, Matrix, Query, Result, Scalar};

/// A proving key with its circuit. A [`LoadedKey`](crate::LoadedKey) keeps it alive.
pub trait KeySource: Send + Sync {
    /// Everything but the queries' points. It is asked for once for each load.
    fn view(&self) -> KeyView<'_>;

    /// Fills `out` with points of a query, from point `first` on. `out` holds a whole number of points,
    /// at least one, and the range is inside the query. Each point must be on the curve, or infinity.
    fn read_points(&self, query: Query, first: usize, out: &mut [u64]) -> Result<()>;

    /// Whether it has a query as [`EncodedPoints`](proofrack_plugin_api::extension::EncodedPoints).
    fn has_encoded_points(&self, _query: Query) -> bool {
        false
    }

    /// As [`KeySource::read_points`], in that encoding and with no check of the points.
    fn read_encoded_points(&self, query: Query, _first: usize, _out: &mut [u64]) -> Result<()> {
        Err(Error::failed(format!("the plugin asked for {query:?} encoded, which the host does not have")))
    }
}

/// A key's sizes and fixed points; see [`abi::Key`] for their meaning.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyHeader {
    /// The curve.
    pub curve: CurveId,
    /// The basis of the H query.
    pub quotient_form: QuotientForm,
    /// log₂ of the domain's size.
    pub log_domain: u32,
    /// The number of public wires, with the constant 1.
    pub inputs: u32,
    /// The number of wires.
    pub wires: u64,
    /// How many proofs the host means to ask for, when it knows.
    pub expected_proofs: Option<u64>,
    /// ω, the domain's generator.
    pub root_of_unity: Scalar,
    /// g, the coset's shift.
    pub coset_shift: Scalar,
    /// The limbs of α in G1.
    pub alpha_g1: Vec<u64>,
    /// The limbs of β in G1.
    pub beta_g1: Vec<u64>,
    /// The limbs of β in G2.
    pub beta_g2: Vec<u64>,
    /// The limbs of δ in G1.
    pub delta_g1: Vec<u64>,
    /// The limbs of δ in G2.
    pub delta_g2: Vec<u64>,
}

/// A key's header, and its bulk data wherever the source keeps it, such as in a shared mapping.
#[derive(Clone)]
pub struct KeyView<'a> {
    /// The sizes and fixed points.
    pub header: KeyHeader,
    /// The dictionary of coefficients that the matrices index.
    pub coefficients: &'a [Scalar],
    /// Matrix A, with the rows that bind the inputs.
    pub a: Matrix<'a>,
    /// Matrix B, with as many rows as A.
    pub b: Matrix<'a>,
    /// The wires that have a point in the L query.
    pub l_wires: Bitmap<'a>,
    /// The wires that have a point in the A query.
    pub a_wires: Bitmap<'a>,
    /// The wires that have a point in the B queries.
    pub b_wires: Bitmap<'a>,
}

fn require(holds: bool, message: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::bad_input(message())) }
}

impl KeyHeader {
    fn check(&self) -> Result<()> {
        let Self { curve, quotient_form: form, log_domain, inputs, wires, .. } = *self;
        let known_form =
            matches!(form, abi::QUOTIENT_MONOMIAL | abi::QUOTIENT_COSET_LAGRANGE | QUOTIENT_PREPARED);
        let Some(limbs) = base_field_limbs(curve).filter(|_| known_form) else {
            return Err(Error::bad_input(format!("curve {curve} with quotient form {form} is unknown")));
        };
        require((1..=32).contains(&log_domain), || format!("a domain of 2^{log_domain} is out of range"))?;
        require(inputs >= 1 && u64::from(inputs) <= wires && wires < 1 << 32, || {
            format!("a key cannot have {inputs} inputs and {wires} wires")
        })?;
        let g1 = [&self.alpha_g1, &self.beta_g1, &self.delta_g1].iter().all(|point| point.len() == 2 * limbs);
        let g2 = [&self.beta_g2, &self.delta_g2].iter().all(|point| point.len() == 4 * limbs);
        require(g1 && g2, || "α, β or δ has the wrong number of limbs".into())
    }
}

impl KeyView<'_> {
    /// Checks every length and index that a plugin follows without a check of its own.
    pub(crate) fn check(&self) -> Result<()> {
        self.header.check()?;
        let (rows, domain) = (self.a.rows(), 1usize << self.header.log_domain);
        require(rows <= domain, || format!("{rows} rows do not fit a domain of {domain}"))?;
        self.check_matrix("A", self.a, self.coefficients)?;
        self.check_matrix("B", self.b, self.coefficients)?;
        self.check_wire_set("L", self.l_wires)?;
        self.check_wire_set("A", self.a_wires)?;
        self.check_wire_set("B", self.b_wires)
    }

    pub(crate) fn check_matrix(&self, name: &str, matrix: Matrix<'_>, dictionary: &[Scalar]) -> Result<()> {
        require(matrix.rows() == self.a.rows(), || {
            format!("matrices A and {name} have different numbers of rows")
        })?;
        let (offsets, terms) = (matrix.row_offsets, matrix.wires.len());
        let spans_terms = offsets.first() == Some(&0) && offsets.last() == Some(&(terms as u64));
        require(spans_terms && offsets.is_sorted() && matrix.coefficients.len() == terms, || {
            format!("the row offsets of matrix {name} do not match its terms")
        })?;
        let below = |items: &[u32], limit: u64| {
            items.is_empty() || u64::from(items.iter().fold(0, |top, &item| item.max(top))) < limit
        };
        require(below(matrix.wires, self.header.wires), || {
            format!("matrix {name} names a wire that the key does not have")
        })?;
        require(below(matrix.coefficients, dictionary.len() as u64), || {
            format!("matrix {name} names a coefficient that the dictionary does not have")
        })
    }

    fn check_wire_set(&self, name: &str, set: Bitmap<'_>) -> Result<()> {
        let wires = self.header.wires as usize;
        let words = wires.div_ceil(64);
        require(set.words().len() == words && !(wires..64 * words).any(|spare| set.contains(spare)), || {
            format!("the bitmap of the {name} query does not have {wires} bits")
        })
    }
}
