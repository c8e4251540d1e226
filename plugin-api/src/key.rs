//! A safe view of the key that the host passes to a plugin.

use crate::abi::{self, CurveId, Message, QueryId, QuotientForm, Scalar};
use crate::curve::{Point, ScalarField, base_field_limbs};
use crate::export::slice;
use crate::extension::QUOTIENT_PREPARED;
use crate::{Bitmap, Error, Result, extension};
use rayon::prelude::*;

/// A list of points in a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Query {
    /// G1 points for the quotient.
    H = abi::QUERY_H,
    /// G1 points for private wires.
    L = abi::QUERY_L,
    /// G1 points summed into A.
    A = abi::QUERY_A,
    /// The B query in G1, which an unblinded proof does not need.
    BG1 = abi::QUERY_B_G1,
    /// G2 points summed into B.
    BG2 = abi::QUERY_B_G2,
}

/// One of the host's functions that fill a buffer with points.
type ReadPoints =
    unsafe extern "C" fn(*const abi::HostContext, QueryId, u64, u64, *mut u64, *mut Message) -> abi::Status;

/// A sparse matrix; see [`abi::Matrix`].
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    /// Where each row's terms start, and then where the last row's end.
    pub row_offsets: &'a [u64],
    /// Each term's wire.
    pub wires: &'a [u32],
    /// Each term's index into the dictionary of coefficients.
    pub coefficients: &'a [u32],
}

impl Matrix<'_> {
    /// # Safety
    /// `raw` must keep the contract of [`abi::Matrix`] for `rows` rows, for as long as the result lives.
    pub(crate) unsafe fn from_abi(raw: &abi::Matrix, rows: u64) -> Self {
        // SAFETY: the contract gives one more offset than rows, the last being the number of terms.
        unsafe {
            let row_offsets = slice(raw.row_offsets, rows + 1);
            let terms = row_offsets[rows as usize];
            Self { row_offsets, wires: slice(raw.wires, terms), coefficients: slice(raw.coefficients, terms) }
        }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.row_offsets.len().saturating_sub(1)
    }

    /// One row times the wires' values.
    pub fn row_value<F: ScalarField>(&self, row: usize, dictionary: &[F], values: &[F]) -> F {
        let terms = self.row_offsets[row] as usize..self.row_offsets[row + 1] as usize;
        terms.map(|i| dictionary[self.coefficients[i] as usize] * values[self.wires[i] as usize]).sum()
    }
}

/// A proving key with its circuit; see [`abi::Key`] for the maths.
#[derive(Clone, Copy)]
pub struct Key<'host> {
    raw: &'host abi::Key,
    field_limbs: usize,
}

// SAFETY: the contract of `abi::Key` makes all that it reaches immutable and thread-safe.
unsafe impl Send for Key<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Key<'_> {}

impl<'host> Key<'host> {
    /// Views a key that came across the boundary, unless its curve or form is newer than this crate.
    ///
    /// # Safety
    /// `raw` must keep the contract of [`abi::Key`] for `'host`.
    pub unsafe fn from_abi(raw: &'host abi::Key) -> Result<Self> {
        match (base_field_limbs(raw.curve), raw.quotient_form) {
            (
                Some(field_limbs),
                abi::QUOTIENT_MONOMIAL | abi::QUOTIENT_COSET_LAGRANGE | QUOTIENT_PREPARED,
            ) => Ok(Self { raw, field_limbs }),
            (_, form) => Err(Error::unsupported(format!("curve {} with quotient form {form}", raw.curve))),
        }
    }

    /// The struct behind the view, for its extensions.
    pub fn as_abi(&self) -> &'host abi::Key {
        self.raw
    }

    /// The curve.
    pub fn curve(&self) -> CurveId {
        self.raw.curve
    }

    /// The basis of the H query.
    pub fn quotient_form(&self) -> QuotientForm {
        self.raw.quotient_form
    }

    /// log₂ of the domain's size.
    pub fn log_domain(&self) -> u32 {
        self.raw.log_domain
    }

    /// The domain's size, n.
    pub fn domain(&self) -> usize {
        1 << self.raw.log_domain
    }

    /// The number of wires.
    pub fn wires(&self) -> usize {
        self.raw.wires as usize
    }

    /// The number of public wires, with the constant 1.
    pub fn inputs(&self) -> usize {
        self.raw.inputs as usize
    }

    /// How many proofs the host means to ask for, when it knows.
    pub fn expected_proofs(&self) -> Option<u64> {
        Some(self.raw.expected_proofs).filter(|&proofs| proofs > 0)
    }

    /// ω, the domain's generator.
    pub fn root_of_unity(&self) -> Scalar {
        self.raw.root_of_unity
    }

    /// g, the coset's shift.
    pub fn coset_shift(&self) -> Scalar {
        self.raw.coset_shift
    }

    /// The limbs of α in G1.
    pub fn alpha_g1(&self) -> &'host [u64] {
        self.point(self.raw.alpha_g1, Query::A)
    }

    /// The limbs of β in G1.
    pub fn beta_g1(&self) -> &'host [u64] {
        self.point(self.raw.beta_g1, Query::BG1)
    }

    /// The limbs of β in G2.
    pub fn beta_g2(&self) -> &'host [u64] {
        self.point(self.raw.beta_g2, Query::BG2)
    }

    /// The limbs of δ in G1.
    pub fn delta_g1(&self) -> &'host [u64] {
        self.point(self.raw.delta_g1, Query::BG1)
    }

    /// The limbs of δ in G2.
    pub fn delta_g2(&self) -> &'host [u64] {
        self.point(self.raw.delta_g2, Query::BG2)
    }

    fn point(&self, limbs: *const u64, like: Query) -> &'host [u64] {
        // SAFETY: each caller passes one of the key's single points, with a query of the same group.
        unsafe { slice(limbs, self.point_limbs(like) as u64) }
    }

    /// The dictionary of coefficients that the matrices index.
    pub fn coefficients(&self) -> &'host [Scalar] {
        // SAFETY: the contract gives the pointer this length.
        unsafe { slice(self.raw.coefficients, self.raw.coefficient_count) }
    }

    /// Matrices A and B.
    pub fn matrices(&self) -> [Matrix<'host>; 2] {
        // SAFETY: the contract gives both matrices this many rows.
        [&self.raw.a, &self.raw.b].map(|raw| unsafe { Matrix::from_abi(raw, self.raw.rows) })
    }

    fn wire_set(&self, query: Query) -> Option<abi::WireSet> {
        match query {
            Query::H => None,
            Query::L => Some(self.raw.l_wires),
            Query::A => Some(self.raw.a_wires),
            Query::BG1 | Query::BG2 => Some(self.raw.b_wires),
        }
    }

    /// The wires that have a point in a query. H belongs to no wires, so its set is empty.
    pub fn query_wires(&self, query: Query) -> Bitmap<'host> {
        // SAFETY: the contract gives each set one bit for each wire.
        let words = |set: abi::WireSet| unsafe { slice(set.bitmap, self.raw.wires.div_ceil(64)) };
        Bitmap::new(self.wire_set(query).map_or(&[], words))
    }

    /// The number of points in a query.
    pub fn query_len(&self, query: Query) -> usize {
        let quotient = self.domain() - usize::from(self.raw.quotient_form == abi::QUOTIENT_MONOMIAL);
        self.wire_set(query).map_or(quotient, |set| set.count as usize)
    }

    /// The limbs of each point of a query.
    pub fn point_limbs(&self, query: Query) -> usize {
        self.field_limbs * if query == Query::BG2 { 4 } else { 2 }
    }

    /// Has the host decode points into `out`, from point `first` on.
    ///
    /// # Panics
    /// When `out` does not hold a whole number of points, or reaches past the query's end.
    pub fn read_points(&self, query: Query, first: usize, out: &mut [u64]) -> Result<()> {
        self.read_with(self.raw.read_points, query, first, out)
    }

    /// Whether the host has a query as [`extension::EncodedPoints`].
    pub fn has_encoded_points(&self, query: Query) -> bool {
        // SAFETY: the function takes the key's context.
        self.encoded_points()
            .is_some_and(|table| unsafe { (table.has)(self.raw.context, query as QueryId) } != 0)
    }

    /// As [`Key::read_points`], for a query that the host has encoded. The points are neither decoded nor checked.
    pub fn read_encoded_points(&self, query: Query, first: usize, out: &mut [u64]) -> Result<()> {
        let table = self.encoded_points().ok_or_else(|| Error::failed("the host has no encoded points"))?;
        self.read_with(table.read, query, first, out)
    }

    fn encoded_points(&self) -> Option<&'host extension::EncodedPoints> {
        // SAFETY: this name means this type, which lives as long as the key.
        unsafe {
            let table = (self.raw.extension)(self.raw.context, extension::ENCODED_POINTS.as_ptr());
            table.cast::<extension::EncodedPoints>().as_ref()
        }
    }

    fn read_with(&self, read: ReadPoints, query: Query, first: usize, out: &mut [u64]) -> Result<()> {
        let count = out.len() / self.point_limbs(query);
        assert_eq!(count * self.point_limbs(query), out.len(), "the buffer ends inside a point");
        assert!(first.saturating_add(count) <= self.query_len(query), "the range ends past the query");
        let (raw, id, mut message) = (self.raw, query as QueryId, Message::default());
        // SAFETY: `out` has room for `count` points, and the range is inside the query.
        let status =
            unsafe { read(raw.context, id, first as u64, count as u64, out.as_mut_ptr(), &mut message) };
        Error::check(status, &message)
    }

    /// A whole query.
    ///
    /// # Panics
    /// When `P` is not the query's group.
    pub fn points<P: Point>(&self, query: Query) -> Result<Vec<P>> {
        const CHUNK: usize = 1 << 16;
        assert_eq!(P::LIMBS, self.point_limbs(query), "the query is in another group");
        let count = self.query_len(query);
        let mut points: Vec<P> = Vec::new();
        let no_room = |_| Error::out_of_memory(format!("no room for the {count} points of {query:?}"));
        points.try_reserve_exact(count).map_err(no_room)?;
        let mut buffer = vec![0; count.min(CHUNK) * P::LIMBS];
        for first in (0..count).step_by(CHUNK) {
            let limbs = &mut buffer[..(count - first).min(CHUNK) * P::LIMBS];
            self.read_points(query, first, limbs)?;
            points.extend(limbs.chunks_exact(P::LIMBS).map(P::from_limbs));
        }
        Ok(points)
    }

    /// a = Aw, b = Bw and c = a∘b, each padded to the domain, computed on the current rayon pool.
    /// `values` comes from [`Witness::expand`](crate::Witness::expand).
    pub fn evaluate<F: ScalarField>(&self, values: &[F]) -> Result<[Vec<F>; 3]> {
        let dictionary: Vec<F> = self.coefficients().par_iter().map(F::from_scalar).collect::<Result<_>>()?;
        let [a, b]: [Vec<F>; 2] = self.matrices().map(|matrix| {
            let value =
                |row| if row < matrix.rows() { matrix.row_value(row, &dictionary, values) } else { F::ZERO };
            (0..self.domain()).into_par_iter().map(value).collect()
        });
        let c = a.par_iter().zip(&b).map(|(a, b)| *a * b).collect();
        Ok([a, b, c])
    }
}
