//! Integers of N limbs, least significant first.

/// The sum, modulo 2^(64·N).
#[inline(always)]
pub(super) fn add<const N: usize>(left: &[u64; N], right: &[u64; N]) -> [u64; N] {
    let (mut sum, mut carry) = ([0; N], 0);
    for limb in 0..N {
        carry = chain::add(carry, left[limb], right[limb], &mut sum[limb]);
    }
    sum
}

/// The difference, modulo 2^(64·N), and whether it is negative.
#[inline(always)]
pub(super) fn subtract<const N: usize>(left: &[u64; N], right: &[u64; N]) -> ([u64; N], bool) {
    let (mut difference, mut borrow) = ([0; N], 0);
    for limb in 0..N {
        borrow = chain::subtract(borrow, left[limb], right[limb], &mut difference[limb]);
    }
    (difference, borrow != 0)
}

/// The difference, plus `modulus` if it is negative.
#[inline(always)]
pub(super) fn subtract_modulo<const N: usize>(
    left: &[u64; N],
    right: &[u64; N],
    modulus: &[u64; N],
) -> [u64; N] {
    let (difference, negative) = subtract(left, right);
    add(&difference, &keep_if(modulus, negative))
}

#[inline(always)]
pub(super) fn keep_if<const N: usize>(value: &[u64; N], keep: bool) -> [u64; N] {
    let (mut kept, mask) = (*value, chain::mask(keep));
    for limb in &mut kept {
        *limb &= mask;
    }
    kept
}

/// `value`·2^`bits` mod `modulus`, for constants. The modulus's top bit must be clear.
pub(crate) const fn shift_modulo<const N: usize>(
    mut value: [u64; N],
    mut bits: usize,
    modulus: &[u64; N],
) -> [u64; N] {
    while bits > 0 {
        let (mut less, mut limb, mut carry, mut borrow) = ([0; N], 0, 0, 0);
        while limb < N {
            (value[limb], carry) = (value[limb] << 1 | carry, value[limb] >> 63);
            let difference = value[limb] as i128 - modulus[limb] as i128 + borrow;
            (less[limb], borrow) = (difference as u64, difference >> 64);
            limb += 1;
        }
        (value, bits) = (if borrow == 0 { less } else { value }, bits - 1);
    }
    value
}

/// The compiler keeps a carry in its flag only through these intrinsics.
#[cfg(target_arch = "x86_64")]
#[allow(unused_unsafe, reason = "older compilers count the intrinsics as unsafe")]
mod chain {
    use std::arch::asm;
    use std::arch::x86_64::{_addcarry_u64, _subborrow_u64};

    #[inline(always)]
    pub(super) fn add(carry: u8, left: u64, right: u64, sum: &mut u64) -> u8 {
        // SAFETY: every x86-64 processor has the instruction.
        unsafe { _addcarry_u64(carry, left, right, sum) }
    }

    #[inline(always)]
    pub(super) fn subtract(borrow: u8, left: u64, right: u64, difference: &mut u64) -> u8 {
        // SAFETY: every x86-64 processor has the instruction.
        unsafe { _subborrow_u64(borrow, left, right, difference) }
    }

    /// All ones or all zeros. The value is hidden from the compiler, which would otherwise emit an unpredictable branch.
    #[inline(always)]
    pub(super) fn mask(set: bool) -> u64 {
        let mut mask = u64::from(set).wrapping_neg();
        // SAFETY: there is no instruction.
        unsafe { asm!("/* {0} */", inout(reg) mask, options(pure, nomem, nostack, preserves_flags)) };
        mask
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod chain {
    #[inline(always)]
    pub(super) fn add(carry: u8, left: u64, right: u64, sum: &mut u64) -> u8 {
        let wide = u128::from(left) + u128::from(right) + u128::from(carry);
        *sum = wide as u64;
        (wide >> 64) as u8
    }

    #[inline(always)]
    pub(super) fn subtract(borrow: u8, left: u64, right: u64, difference: &mut u64) -> u8 {
        let wide = u128::from(left).wrapping_sub(u128::from(right) + u128::from(borrow));
        *difference = wide as u64;
        (wide >> 127) as u8
    }

    #[inline(always)]
    pub(super) fn mask(set: bool) -> u64 {
        u64::from(set).wrapping_neg()
    }
}
