//! The sizes of a preparation: its memory, its batches and its work. Nothing here touches a device.

use super::transform::transform_jobs;
use crate::gpu::SCALAR_BYTES;
use crate::quotient::{Domain, TwiddleTable};
use crate::wires::WireSet;

/// An H100 takes a sixth of a second for this many multiplications, and the end of their launch wastes under 1%.
pub const MAX_BATCH: usize = 1 << 22;
/// The size of a `Job` in `prepare/multiply.cuh`.
pub const JOB_BYTES: usize = 48;
/// The field elements in a `Multiples` there.
const MULTIPLES_ELEMENTS: usize = 45;
/// A term's row, its coefficient and its `SortedTerm`.
const TERM_BYTES: usize = 16;
/// The tables of squares, and counters.
const SMALL_BYTES: usize = 16 << 10;

/// What a preparation's memory and time depend on.
#[derive(Clone, Copy)]
pub struct Sizes {
    pub log_domain: u32,
    pub wires: usize,
    /// Of matrices B and C.
    pub terms: [usize; 2],
    /// The length of the longer dictionary.
    pub coefficients: usize,
    /// The size of an element of the base field.
    pub field_bytes: usize,
    pub scalar_bits: u32,
    pub is_monomial: bool,
    /// How many threads of `multiply_points` the device runs at once.
    pub wave_threads: usize,
    /// A multiple of 64.
    pub max_batch: usize,
}

impl Sizes {
    pub fn domain(&self) -> usize {
        1 << self.log_domain
    }

    /// The most jobs, terms or points that one launch takes. It is a multiple of 64.
    pub fn batch(&self) -> usize {
        let [b, c] = self.terms;
        self.domain().max(self.wires).max(b).max(c).next_multiple_of(64).min(self.max_batch)
    }

    /// The memory of that many points in Jacobian coordinates.
    pub fn jacobian_bytes(&self, points: usize) -> usize {
        3 * self.field_bytes * points
    }

    /// The memory of a batch of affine points.
    pub fn affine_batch_bytes(&self) -> usize {
        2 * self.field_bytes * self.batch()
    }

    /// The memory of the multiples of each thread's point.
    pub fn multiples_bytes(&self) -> usize {
        MULTIPLES_ELEMENTS * self.field_bytes * self.wave_threads
    }

    /// The least device memory: two vectors of points, of which one also holds L, and what the steps add to them.
    pub fn min_bytes(&self) -> u64 {
        let vectors = self.jacobian_bytes(self.domain() + self.domain().max(self.wires));
        let multiplier = JOB_BYTES * self.batch() + self.multiples_bytes();
        let domain = Domain { log_size: self.log_domain, has_coset: false };
        let constants = SCALAR_BYTES * self.domain() + TwiddleTable::Short.bytes(domain, self.scalar_bits);
        let columns =
            self.jacobian_bytes(self.batch()) + TERM_BYTES * self.batch() + SCALAR_BYTES * self.coefficients;
        let transfer = self.affine_batch_bytes() + WireSet::bytes(self.wires);
        (vectors + multiplier + (constants + transfer).max(columns) + SMALL_BYTES) as u64
    }

    /// All multiplications of a point, where the monomial basis is made that many times.
    pub fn jobs(&self, monomial_bases: usize) -> usize {
        let transform = transform_jobs(self.log_domain);
        let from_coset = if self.is_monomial { 0 } else { monomial_bases * (transform + self.domain()) };
        from_coset + 4 * (transform + self.domain()) + self.terms.iter().sum::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn porep_needs_under_42_gib_and_has_room_for_a_third_vector_on_an_h100() {
        let porep = Sizes {
            log_domain: 27,
            wires: 130_170_221,
            terms: [130_300_000, 400_000_000],
            coefficients: 2131,
            field_bytes: 48,
            scalar_bits: 255,
            is_monomial: true,
            wave_threads: 132 * 384,
            max_batch: MAX_BATCH,
        };
        assert!((40 << 30..42 << 30).contains(&porep.min_bytes()));
        assert!(porep.min_bytes() + porep.jacobian_bytes(porep.domain()) as u64 <= 60 << 30);
    }
}
