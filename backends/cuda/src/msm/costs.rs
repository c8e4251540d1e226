//! The constants of the cost model: nanoseconds of a whole H100. Other cards scale them all about alike.
//!
//! They are fitted to the phases that `proofrack bench` prints with the option `overlap = false`.

use proofrack_plugin_api::abi::{CURVE_BLS12_381, CurveId};

/// Counting and placing one entry.
pub const SORT_NS: f64 = 0.02;

/// The costs of one group.
#[derive(Clone, Copy, Debug)]
pub struct Costs {
    /// Adding one entry to its bucket in XYZZ form.
    pub add: f64,
    /// The same in affine form, without the inversion.
    pub affine_add: f64,
    /// One thread's share of an inversion.
    pub invert: f64,
    /// Merging one more partial sum into its bucket.
    pub merge: f64,
    /// Taking one bucket through the reduction.
    pub bucket: f64,
    /// Doubling one point for a table, with its share of the conversion to affine coordinates.
    pub double: f64,
}

impl Costs {
    /// The costs of a curve's G1 or G2.
    pub fn of(curve: CurveId, in_g2: bool) -> Self {
        let [add, affine_add, invert, merge, bucket, double] = match (curve == CURVE_BLS12_381, in_g2) {
            (true, false) => [0.31, 0.23, 0.8, 0.5, 1.4, 0.28],
            (true, true) => [1.0, 0.56, 1.0, 1.4, 4.6, 0.9],
            (false, false) => [0.14, 0.15, 0.28, 0.25, 0.7, 0.12],
            (false, true) => [0.49, 0.3, 0.4, 0.66, 2.1, 0.39],
        };
        Self { add, affine_add, invert, merge, bucket, double }
    }
}
