//! A safe view of the host's request to prepare a key.

use crate::abi::{Message, QueryId, Scalar};
use crate::export::slice;
use crate::{Error, Key, Matrix, Query, Result, extension};

/// A key to prepare, and where its new queries go; see [`extension::Preparation`] for the maths.
#[derive(Clone, Copy)]
pub struct Preparation<'host> {
    raw: &'host extension::Preparation,
    key: Key<'host>,
}

// SAFETY: the contract of `extension::Preparation` makes all that it reaches immutable and thread-safe.
unsafe impl Send for Preparation<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Preparation<'_> {}

impl<'host> Preparation<'host> {
    /// Views a request that came across the boundary, unless its key is not one that can be prepared.
    ///
    /// # Safety
    /// `raw` must keep the contract of [`extension::Preparation`] for `'host`.
    pub unsafe fn from_abi(raw: &'host extension::Preparation) -> Result<Self> {
        // SAFETY: the caller's promise covers the key.
        let key = unsafe { Key::from_abi(&*raw.key) }?;
        if key.quotient_form() == extension::QUOTIENT_PREPARED {
            return Err(Error::bad_input("the key is prepared already"));
        }
        Ok(Self { raw, key })
    }

    /// The key, in one of the core's forms.
    pub fn key(&self) -> Key<'host> {
        self.key
    }

    /// Matrix C, which indexes [`Preparation::coefficients`].
    pub fn matrix_c(&self) -> Matrix<'host> {
        // SAFETY: the contract gives C as many rows as the key.
        unsafe { Matrix::from_abi(&self.raw.c, self.key.as_abi().rows) }
    }

    /// The dictionary of C's coefficients.
    pub fn coefficients(&self) -> &'host [Scalar] {
        // SAFETY: the contract gives the pointer this length.
        unsafe { slice(self.raw.coefficients, self.raw.coefficient_count) }
    }

    /// Hands over points of the new H or L, from point `first` on.
    ///
    /// # Panics
    /// When `limbs` does not hold a whole number of G1 points.
    pub fn write_points(&self, query: Query, first: usize, limbs: &[u64]) -> Result<()> {
        let count = limbs.len() / self.key.point_limbs(Query::H);
        assert_eq!(count * self.key.point_limbs(Query::H), limbs.len(), "the buffer ends inside a point");
        let (raw, id, mut message) = (self.raw, query as QueryId, Message::default());
        // SAFETY: `limbs` holds `count` points, and the host checks the range.
        let status = unsafe {
            (raw.write_points)(raw.context, id, first as u64, count as u64, limbs.as_ptr(), &mut message)
        };
        Error::check(status, &message)
    }

    /// Reports the share of the work that is done, from 0 to 1.
    pub fn progress(&self, share: f64) {
        // SAFETY: the function and its context are valid for the call.
        unsafe { (self.raw.progress)(self.raw.context, share) }
    }
}
