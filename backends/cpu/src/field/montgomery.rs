//! Montgomery's product for a prime of four limbs, with ADX on a processor that has it.
//!
//! For each limb of one factor, a step adds that multiple of the other, then the multiple of p that
//! clears the lowest limb, and drops that limb. With p below 2²⁵⁵ the sum fits five limbs, and ends
//! below 2p.

use super::{Fp, Prime, limbs};

/// −1/p mod 2⁶⁴. Each step of Newton's method doubles the bits that are right.
pub(crate) const fn minus_inverse(p: u64) -> u64 {
    let mut inverse = 1u64;
    while p.wrapping_mul(inverse) != 1 {
        inverse = inverse.wrapping_mul(2u64.wrapping_sub(p.wrapping_mul(inverse)));
    }
    inverse.wrapping_neg()
}

#[inline(always)]
pub(crate) fn product_256<M: Prime<4>>(left: &Fp<M, 4>, right: &Fp<M, 4>) -> Fp<M, 4> {
    let (p, inverse) = (&M::P, const { minus_inverse(M::P[0]) });
    let sum =
        with_adx(&left.0, &right.0, p, inverse).unwrap_or_else(|| portable(&left.0, &right.0, p, inverse));
    Fp::from_limbs(limbs::subtract_modulo(&sum, p, p))
}

/// The sum of the products, divided by 2⁶⁴. It goes column by column, and the one step of reduction beyond the usual
/// four leaves a sum of any length below 2p.
#[inline(never)]
pub(crate) fn sum_of_products<M: Prime<4>>(left: &[Fp<M, 4>], right: &[Fp<M, 4>]) -> Fp<M, 4> {
    #[inline(always)]
    fn add(sum: &mut [u64; 3], left: u64, right: u64) {
        let product = u128::from(left) * u128::from(right);
        *sum = limbs::add(sum, &[product as u64, (product >> 64) as u64, 0]);
    }

    let (mut sum, mut clearing, mut result) = ([0; 3], [0; 5], [0; 4]);
    macro_rules! columns {
        ($($column:literal)*) => { $(
            let column: usize = $column;
            for (left, right) in left.iter().zip(right) {
                (column.saturating_sub(3)..4.min(column + 1)).for_each(|i| add(&mut sum, left.0[i], right.0[column - i]));
            }
            (column.saturating_sub(3)..5.min(column)).for_each(|i| add(&mut sum, clearing[i], M::P[column - i]));
            match column.checked_sub(5) {
                None => {
                    clearing[column] = sum[0].wrapping_mul(const { minus_inverse(M::P[0]) });
                    add(&mut sum, clearing[column], M::P[0]);
                }
                Some(limb) => result[limb] = sum[0],
            }
            sum = [sum[1], sum[2], 0];
        )* };
    }
    columns!(0 1 2 3 4 5 6 7);
    result[3] = sum[0];
    Fp::from_limbs(limbs::subtract_modulo(&result, &M::P, &M::P))
}

/// Not inlined on x86-64, where nearly every processor has ADX, so that the hot loops stay small.
#[cfg_attr(target_arch = "x86_64", cold, inline(never))]
#[cfg_attr(not(target_arch = "x86_64"), inline(always))]
pub(super) fn portable(left: &[u64; 4], right: &[u64; 4], p: &[u64; 4], inverse: u64) -> [u64; 4] {
    let add_multiple = |sum: &mut [u64; 5], row: &[u64; 4], factor: u64| {
        let mut carry = 0;
        for (sum, &limb) in sum.iter_mut().zip(row) {
            let wide = u128::from(limb) * u128::from(factor) + u128::from(*sum) + u128::from(carry);
            (*sum, carry) = (wide as u64, (wide >> 64) as u64);
        }
        sum[4] += carry;
    };
    right.iter().fold([0; 4], |[t0, t1, t2, t3], &factor| {
        let mut sum = [t0, t1, t2, t3, 0];
        add_multiple(&mut sum, left, factor);
        let clearing = sum[0].wrapping_mul(inverse);
        add_multiple(&mut sum, p, clearing);
        [sum[1], sum[2], sum[3], sum[4]]
    })
}

#[cfg(not(target_arch = "x86_64"))]
pub(super) fn with_adx(_: &[u64; 4], _: &[u64; 4], _: &[u64; 4], _: u64) -> Option<[u64; 4]> {
    None
}

/// The steps of `portable`, with the low and the high halves of the products on two carry chains at once.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(super) fn with_adx(left: &[u64; 4], right: &[u64; 4], p: &[u64; 4], inverse: u64) -> Option<[u64; 4]> {
    /// Adds rdx times the limbs at `$row`.
    #[rustfmt::skip]
    macro_rules! add_multiple {
        ($row:literal, $t0:literal, $t1:literal, $t2:literal, $t3:literal, $t4:literal) => { concat!(
            "xor {low:e}, {low:e}\n",
            "mulx {high}, {low}, [", $row, "]\n      adox ", $t0, ", {low}\n adcx ", $t1, ", {high}\n",
            "mulx {high}, {low}, [", $row, " + 8]\n  adox ", $t1, ", {low}\n adcx ", $t2, ", {high}\n",
            "mulx {high}, {low}, [", $row, " + 16]\n adox ", $t2, ", {low}\n adcx ", $t3, ", {high}\n",
            "mulx {high}, {low}, [", $row, " + 24]\n adox ", $t3, ", {low}\n adcx ", $t4, ", {high}\n",
            "mov {low:e}, 0\n adox ", $t4, ", {low}\n",
        ) };
    }
    /// Leaves `$t0` zero, which makes it the top limb of the next step.
    #[rustfmt::skip]
    macro_rules! step {
        ($offset:literal, $t0:literal, $($higher:literal),*) => { concat!(
            "mov rdx, [{right} + ", $offset, "]\n",
            add_multiple!("{left}", $t0, $($higher),*),
            "mov rdx, ", $t0, "\n imul rdx, {inverse}\n",
            add_multiple!("{p}", $t0, $($higher),*),
        ) };
    }

    if !(is_x86_feature_detected!("adx") && is_x86_feature_detected!("bmi2")) {
        return None;
    }
    let [mut t0, mut t1, mut t2, mut t4] = [0u64; 4];
    // SAFETY: the processor has these instructions. They read four limbs behind each of the three
    // references, and write only the registers that are declared.
    unsafe {
        std::arch::asm!(
            step!(0, "{t0}", "{t1}", "{t2}", "{t3}", "{t4}"),
            step!(8, "{t1}", "{t2}", "{t3}", "{t4}", "{t0}"),
            step!(16, "{t2}", "{t3}", "{t4}", "{t0}", "{t1}"),
            step!(24, "{t3}", "{t4}", "{t0}", "{t1}", "{t2}"),
            left = in(reg) left, right = in(reg) right, p = in(reg) p, inverse = in(reg) inverse,
            t0 = inout(reg) t0, t1 = inout(reg) t1, t2 = inout(reg) t2, t3 = inout(reg) 0u64 => _,
            t4 = inout(reg) t4, low = out(reg) _, high = out(reg) _, out("rdx") _,
            options(pure, readonly, nostack),
        );
    }
    Some([t4, t0, t1, t2])
}
