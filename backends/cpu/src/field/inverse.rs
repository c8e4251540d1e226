//! Inversion by Bernstein and Yang's division steps, in variable time.
//!
//! Every batch of additions waits for one inversion. The curve libraries' take about twice as long as this.

use super::{Fp, Prime, minus_inverse};

/// The steps that are decided from one word, and the bits of a digit.
const BITS: usize = 62;
const LOW: i64 = (1 << BITS) - 1;

/// An integer in N + 1 digits, of which the last has the sign. N is at most 6.
type Digits = [i64; 7];

/// Zero for zero.
pub(super) fn inverse<M: Prime<N>, const N: usize>(value: &Fp<M, N>) -> Fp<M, N> {
    let (p, clearing) = const { (digits(&M::P), minus_inverse(M::P[0]) as i64) };
    // Euclid's algorithm takes (f, g) to (±1, 0). All along, d·value = f·R² and e·value = g·R², modulo p.
    let (mut f, mut g, mut d, mut e) =
        (p, digits(&value.0), [0; 7], const { digits(&Fp::<M, N>::radix().0) });
    let mut eta = -1;
    while g != [0; 7] {
        let rows = steps(&mut eta, f[0], g[0]);
        [f, g] = rows.map(|[u, v]| shifted_sum::<N, 2>([(u, &f), (v, &g)]));
        [d, e] = rows.map(|[u, v]| {
            // As in Montgomery's reduction, a multiple of p makes the division exact.
            let lowest = u.wrapping_mul(d[0]).wrapping_add(v.wrapping_mul(e[0]));
            shifted_sum::<N, 3>([(u, &d), (v, &e), (lowest.wrapping_mul(clearing) & LOW, &p)])
        });
    }
    // Each round may have added p to the size of d.
    d = plus::<N>(&[0; 7], f[N].signum() | 1, &d);
    while d[N] >= 0 {
        d = plus::<N>(&d, -1, &p);
    }
    while d[N] < 0 {
        d = plus::<N>(&d, 1, &p);
    }
    let word = |index: usize| (d[index] as u64) >> (2 * index) | (d[index + 1] as u64) << (BITS - 2 * index);
    Fp::from_limbs(std::array::from_fn(word))
}

const fn digits<const N: usize>(words: &[u64; N]) -> Digits {
    let (mut digits, mut index) = ([0; 7], 0);
    while index < N {
        digits[index] |= (words[index] << (2 * index)) as i64 & LOW;
        digits[index + 1] = (words[index] >> (BITS - 2 * index)) as i64;
        index += 1;
    }
    digits
}

/// The matrix that takes (f, g) to 2⁶² times what 62 steps make of them. `eta` decides when the two change places.
#[inline(always)]
fn steps(eta: &mut i64, mut f: i64, mut g: i64) -> [[i64; 2]; 2] {
    let ([mut u, mut v], [mut q, mut r], mut left) = ([1i64, 0], [0i64, 1], BITS as i64);
    loop {
        let zeros = i64::from((g | -1 << left).trailing_zeros());
        (g, u, v, *eta, left) = (g >> zeros, u << zeros, v << zeros, *eta - zeros, left - zeros);
        if left == 0 {
            return [[u, v], [q, r]];
        }
        if *eta < 0 {
            (*eta, f, g, u, v, q, r) = (-*eta, g, f.wrapping_neg(), q, r, -u, -v);
        }
        // A multiple of f clears up to six bits of g at once: −1/f is f·(f² − 2), modulo 64.
        let mask = (1 << (*eta + 1).min(left).min(6)) - 1;
        let multiple = g.wrapping_mul(f).wrapping_mul(f.wrapping_mul(f).wrapping_sub(2)) & mask;
        (g, q, r) = (g.wrapping_add(f.wrapping_mul(multiple)), q + u * multiple, r + v * multiple);
    }
}

/// Σ factor·integer / 2⁶², where the division is exact.
#[inline(always)]
fn shifted_sum<const N: usize, const TERMS: usize>(terms: [(i64, &Digits); TERMS]) -> Digits {
    let column = |index: usize| {
        terms.iter().fold(0i128, |sum, (factor, digits)| {
            sum.wrapping_add(i128::from(*factor) * i128::from(digits[index]))
        })
    };
    let (mut sum, mut carry) = ([0; 7], column(0) >> BITS);
    for (index, digit) in sum[..N].iter_mut().enumerate() {
        carry += column(index + 1);
        (*digit, carry) = (carry as i64 & LOW, carry >> BITS);
    }
    sum[N] = carry as i64;
    sum
}

/// `left` + `sign`·`right`
fn plus<const N: usize>(left: &Digits, sign: i64, right: &Digits) -> Digits {
    let mut sum: Digits = std::array::from_fn(|index| left[index] + sign * right[index]);
    for index in 0..N {
        (sum[index], sum[index + 1]) = (sum[index] & LOW, sum[index + 1] + (sum[index] >> BITS));
    }
    sum
}
