//! Number-theoretic transforms on the current rayon pool.
//!
//! Values are always in natural order and coefficients in bit-reversed order, so no transform permutes.
//! Each recurses on halves, which keeps its small levels inside the cache.

use crate::field::Ring;
use proofrack_plugin_api::curve::ScalarField;
use rayon::prelude::*;
use std::iter::successors;

/// The most elements that are left to one thread: some 100 µs of work, to repay the cost of a task.
const TASK_LEN: usize = 1 << 10;

/// Replaces item i with Σⱼ `items[j]`·`root`ⁱʲ, on the current rayon pool. Both orders are natural, and
/// nothing is scaled: the inverse root undoes it, but for a factor of the length.
///
/// `root` must have the order of the length.
///
/// # Panics
/// When the length is not a power of two.
pub fn ntt<F: ScalarField>(items: &mut [F], root: F) {
    let size = items.len();
    assert!(size.is_power_of_two(), "a transform's length must be a power of two");
    if size > 1 {
        let mut reversed: Vec<F> = (0..size).into_par_iter().map(|at| items[position(at, size)]).collect();
        Domain::new(size.ilog2(), F::ONE, root).evaluate(&mut reversed);
        items.copy_from_slice(&reversed);
    }
}

/// The powers of ω, a root of unity of order n.
pub(crate) struct Domain<F> {
    /// Level k has the powers 0 to 2ᵏ, inclusive, of the root of order 2ᵏ⁺¹. The last is −1.
    twiddles: Vec<Vec<F>>,
}

impl<F: Ring> Domain<F> {
    pub(crate) fn new(log_size: u32, one: F, root: F) -> Self {
        let roots: Vec<F> = squares(root).take(log_size as usize).collect();
        let mut twiddles: Vec<Vec<F>> = Vec::new();
        for (level, root) in roots.into_iter().rev().enumerate() {
            // The even powers are the level below.
            let below = twiddles.last().map_or(std::slice::from_ref(&one), |below| below);
            let power =
                |index: usize| if index % 2 == 1 { below[index / 2] * root } else { below[index / 2] };
            let powers = (0..(1 << level) + 1).into_par_iter().with_min_len(TASK_LEN).map(power).collect();
            twiddles.push(powers);
        }
        Self { twiddles }
    }

    /// Turns the coefficients of p into p(ω⁰), p(ω¹), …
    pub(crate) fn evaluate(&self, items: &mut [F]) {
        let Some((low, high)) = halves(items) else { return };
        join(low.len(), || self.evaluate(low), || self.evaluate(high));
        self.merge(low, high);
    }

    /// Turns p(ω⁰), p(ω¹), … into the coefficients of n·p.
    pub(crate) fn interpolate(&self, items: &mut [F]) {
        let Some((low, high)) = halves(items) else { return };
        self.split(low, high);
        join(low.len(), || self.interpolate(low), || self.interpolate(high));
    }

    /// Turns p(ω⁰), p(ω¹), … into the coefficients of n·`factor`·p(s·x), given the [`squares`] of s.
    pub(crate) fn interpolate_shifted(&self, items: &mut [F], factor: F, shifts: &[F]) {
        let Some((low, high)) = halves(items) else { return items[0] = items[0] * factor };
        self.split(low, high);
        join(
            low.len(),
            || self.interpolate_shifted(low, factor, &shifts[1..]),
            || self.interpolate_shifted(high, factor * shifts[0], &shifts[1..]),
        );
    }

    /// Turns each p(ωⁱ) into n·`factor`·p(s·ωⁱ), given the [`squares`] of s. It is the two transforms
    /// in one recursion, so that each part of the items enters the cache once.
    pub(crate) fn evaluate_on_coset(&self, items: &mut [F], factor: F, shifts: &[F]) {
        let Some((low, high)) = halves(items) else { return items[0] = items[0] * factor };
        self.split(low, high);
        join(
            low.len(),
            || self.evaluate_on_coset(low, factor, &shifts[1..]),
            || self.evaluate_on_coset(high, factor * shifts[0], &shifts[1..]),
        );
        self.merge(low, high);
    }

    /// Multiplies coefficient k of n·p by `first` + k·s, given s, 2s, 4s, … It takes and leaves values.
    pub(crate) fn weigh_by_degree(&self, items: &mut [F], first: F, steps: &[F]) {
        let Some((low, high)) = halves(items) else { return items[0] = items[0] * first };
        self.split(low, high);
        join(
            low.len(),
            || self.weigh_by_degree(low, first, &steps[1..]),
            || self.weigh_by_degree(high, first + steps[0], &steps[1..]),
        );
        self.merge(low, high);
    }

    /// From the values of the even and the odd part of a polynomial, to its own.
    #[inline(always)]
    fn merge(&self, low: &mut [F], high: &mut [F]) {
        let twiddles = &self.twiddles[low.len().ilog2() as usize];
        butterflies(low, high, |index, low, high| {
            let odd = *high * twiddles[index];
            (*low, *high) = (*low + odd, *low - odd);
        });
    }

    /// The inverse of [`Domain::merge`], but for a factor of 2.
    #[inline(always)]
    fn split(&self, low: &mut [F], high: &mut [F]) {
        let (twiddles, half) = (&self.twiddles[low.len().ilog2() as usize], low.len());
        // ω⁻ⁱ = −ω^(half − i), so one table serves both directions.
        butterflies(low, high, |index, low, high| {
            (*low, *high) = (*low + *high, (*high - *low) * twiddles[half - index]);
        });
    }
}

/// s, s², s⁴, …
pub(crate) fn squares<F: Ring>(first: F) -> impl Iterator<Item = F> {
    successors(Some(first), |&power| Some(power * power))
}

/// `None` for one item, which is its own transform.
fn halves<F>(items: &mut [F]) -> Option<(&mut [F], &mut [F])> {
    (items.len() > 1).then(|| items.split_at_mut(items.len() / 2))
}

/// Where coefficient `degree` is, among `size` of them. `size` is at least 2.
pub(crate) fn position(degree: usize, size: usize) -> usize {
    degree.reverse_bits() >> (usize::BITS - size.ilog2())
}

#[inline(always)]
fn join(size: usize, first: impl FnOnce() + Send, second: impl FnOnce() + Send) {
    if size < TASK_LEN {
        first();
        second();
    } else {
        rayon::join(first, second);
    }
}

/// Runs a butterfly on each pair but the first, whose twiddle is 1 in both directions.
#[inline(always)]
fn butterflies<F: Ring>(low: &mut [F], high: &mut [F], butterfly: impl Fn(usize, &mut F, &mut F) + Sync) {
    (low[0], high[0]) = (low[0] + high[0], low[0] - high[0]);
    let (low, high) = (&mut low[1..], &mut high[1..]);
    let run = |(part, (low, high)): (usize, (&mut [F], &mut [F]))| {
        for (index, (low, high)) in (1 + part * TASK_LEN..).zip(low.iter_mut().zip(high)) {
            butterfly(index, low, high);
        }
    };
    match low.len() {
        0 => {}
        1..=TASK_LEN => run((0, (low, high))),
        _ => low.par_chunks_mut(TASK_LEN).zip(high.par_chunks_mut(TASK_LEN)).enumerate().for_each(run),
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use blstrs::Scalar as Fr;
    use ff::{Field, PrimeField};
    use rand::{SeedableRng, rngs::StdRng};

    pub(crate) fn root(log_size: u32) -> Fr {
        Fr::ROOT_OF_UNITY.pow_vartime([1 << (Fr::S - log_size)])
    }

    pub(crate) fn random(count: usize, seed: u64) -> Vec<Fr> {
        let mut rng = StdRng::seed_from_u64(seed);
        (0..count).map(|_| Fr::random(&mut rng)).collect()
    }

    pub(crate) fn horner(coefficients: &[Fr], x: Fr) -> Fr {
        coefficients.iter().rfold(Fr::ZERO, |higher, coefficient| higher * x + coefficient)
    }

    #[test]
    fn the_public_transform_keeps_natural_order() {
        for log_size in [0, 1, 5] {
            let (polynomial, root) = (random(1 << log_size, 2), root(log_size));
            let mut items = polynomial.clone();
            ntt(&mut items, root);
            assert!((0..).zip(items).all(|(i, item)| item == horner(&polynomial, root.pow_vartime([i]))));
        }
    }

    #[test]
    fn transforms_agree_with_horners_rule_on_a_coset() {
        for log_size in [1, 2, 3, 6, 13] {
            let (size, domain) = (1 << log_size, Domain::new(log_size, Fr::ONE, root(log_size)));
            let (polynomial, factor, shift) = (random(size, 1), Fr::from(3), Fr::from(7));
            let (shifts, n): (Vec<_>, _) = (squares(shift).take(13).collect(), Fr::from(size as u64));
            let coefficients: Vec<_> = (0..size).map(|index| polynomial[position(index, size)]).collect();
            let mut values = coefficients.clone();
            domain.evaluate(&mut values);
            let [mut back, mut in_one, mut in_two] = [(); 3].map(|()| values.clone());
            domain.interpolate(&mut back);
            domain.evaluate_on_coset(&mut in_one, factor, &shifts);
            domain.interpolate_shifted(&mut in_two, factor, &shifts);
            domain.evaluate(&mut in_two);
            assert!(
                in_one == in_two && back.into_iter().eq(coefficients.iter().map(|k| k * n)),
                "2^{log_size}"
            );
            for index in (0..size).step_by(size / 100 + 1) {
                let x = root(log_size).pow_vartime([index as u64]);
                assert_eq!(values[index], horner(&polynomial, x), "2^{log_size}, value {index}");
                assert_eq!(in_one[index], n * factor * horner(&polynomial, shift * x));
            }
        }
    }
}
