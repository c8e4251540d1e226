//! Points of a curve y² = x³ + b of odd order, on which no point has y = 0.

use crate::field::Field;
use bytemuck::{Pod, Zeroable};

/// A point in the ABI's encoding.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub(crate) struct Affine<F> {
    pub(crate) x: F,
    pub(crate) y: F,
}

// SAFETY: two fields of one `Pod` type leave no padding.
unsafe impl<F: Field> Zeroable for Affine<F> {}
// SAFETY: as for `Zeroable`.
unsafe impl<F: Field> Pod for Affine<F> {}

impl<F: Field> Affine<F> {
    pub(crate) const INFINITY: Self = Self { x: F::ZERO, y: F::ZERO };

    /// Panics on a slice of the wrong length.
    pub(crate) fn from_limbs(limbs: &[u64]) -> Self {
        *bytemuck::from_bytes(bytemuck::cast_slice(limbs))
    }

    pub(crate) fn to_limbs(self) -> Vec<u64> {
        bytemuck::cast_slice(&[self]).into()
    }

    #[inline(always)]
    pub(crate) fn is_infinity(&self) -> bool {
        self.y.is_zero()
    }

    /// It suits a stored point too.
    #[inline(always)]
    pub(crate) fn negate_if(&self, negate: bool) -> Self {
        Self { x: self.x, y: self.y.reduced().negate_if(negate) }
    }
}

/// The point (x/zz, y/zzz), where zz³ = zzz². It adds without an inversion, so it serves the few
/// additions that cannot be batched. The formulas are Sutherland's, of 2008.
#[derive(Clone, Copy)]
pub(crate) struct Xyzz<F> {
    x: F,
    y: F,
    zz: F,
    zzz: F,
}

impl<F: Field> From<Affine<F>> for Xyzz<F> {
    fn from(point @ Affine { x, y }: Affine<F>) -> Self {
        if point.is_infinity() { Self::INFINITY } else { Self { x, y, zz: F::ONE, zzz: F::ONE } }
    }
}

impl<F: Field> Xyzz<F> {
    pub(crate) const INFINITY: Self = Self { x: F::ZERO, y: F::ZERO, zz: F::ZERO, zzz: F::ZERO };

    pub(crate) fn to_affine(self) -> Affine<F> {
        if self.zz.is_zero() {
            return Affine::INFINITY;
        }
        let over_zzz = self.zzz.inverse();
        Affine { x: self.x * (self.zz * over_zzz).square(), y: self.y * over_zzz }
    }

    pub(crate) fn add(&self, other: &Self) -> Self {
        if self.zz.is_zero() || other.zz.is_zero() {
            return if self.zz.is_zero() { *other } else { *self };
        }
        let (u, s) = (self.x * other.zz, self.y * other.zzz);
        let (run, rise) = (other.x * self.zz - u, other.y * self.zzz - s);
        if run.is_zero() {
            return if rise.is_zero() { self.double() } else { Self::INFINITY };
        }
        let run_squared = run.square();
        let (run_cubed, q) = (run * run_squared, u * run_squared);
        let x = rise.square() - run_cubed - q - q;
        let y = rise * (q - x) - s * run_cubed;
        Self { x, y, zz: self.zz * other.zz * run_squared, zzz: self.zzz * other.zzz * run_cubed }
    }

    fn double(&self) -> Self {
        let (run, x_squared) = (self.y + self.y, self.x.square());
        let (rise, run_squared) = (x_squared + x_squared + x_squared, run.square());
        let (run_cubed, q) = (run * run_squared, self.x * run_squared);
        let x = rise.square() - q - q;
        Self {
            x,
            y: rise * (q - x) - self.y * run_cubed,
            zz: self.zz * run_squared,
            zzz: self.zzz * run_cubed,
        }
    }

    /// The point times 2^`bits`.
    pub(crate) fn double_times(&self, bits: usize) -> Self {
        (0..bits).fold(*self, |point, _| point.double())
    }
}
