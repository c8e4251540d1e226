//! Linear maps on vectors of G1 points, on the current rayon pool.

use super::multiplier::{BATCH, Multiplier};
use super::{Fr, Points};
use crate::CheckStop;
use crate::batch_add::{Addends, Pair, add, signed};
use crate::curves::CurveFields;
use crate::field::{Field, Fp};
use crate::mapped_array::MappedArray;
use crate::ntt::position;
use crate::packed::Lanes;
use crate::point::Affine;
use proofrack_plugin_api::Result;
use rayon::prelude::*;
use std::iter::successors;

/// Below this many points, a task's inversions cost more than another thread saves.
const MIN_TASK: usize = 64;

/// The operations, for one domain. Every vector is in natural order.
pub(super) struct PointVectors<'a, C: CurveFields> {
    lanes: Lanes,
    /// ω⁰, ω¹, … ωⁿ⁻¹
    powers: Vec<Fr<C>>,
    stop: CheckStop<'a>,
    after_pass: &'a (dyn Fn() + Sync),
}

/// Works on the part of a vector that starts at some index.
type Work<'a, C> = dyn Fn(&mut Multiplier<C>, usize, &mut [Affine<<C as CurveFields>::G1>]) + Sync + 'a;

impl<'a, C: CurveFields> PointVectors<'a, C> {
    pub(super) fn new(
        lanes: Lanes,
        size: usize,
        root: Fr<C>,
        stop: CheckStop<'a>,
        after_pass: &'a (dyn Fn() + Sync),
    ) -> Self {
        let powers = successors(Some(Fp::ONE), |&power| Some(power * root)).take(size).collect();
        Self { lanes, powers, stop, after_pass }
    }

    /// Multiplies point i by `factor(i)`.
    pub(super) fn times(
        &self,
        mut points: Points<C>,
        factor: impl Fn(usize) -> Fr<C> + Sync,
    ) -> Result<Points<C>> {
        self.pass(&mut points, BATCH, &|multiplier, first, part| {
            multiplier.multiply(part, &|index| factor(first + index));
        })?;
        Ok(points)
    }

    pub(super) fn sum(&self, mut left: Points<C>, right: &Points<C>) -> Result<Points<C>> {
        self.pass(&mut left, BATCH, &|_, first, part| {
            let pairs: Vec<_> = (0..part.len()).map(|at| Pair::new(at, at, at)).collect();
            add(self.lanes, [Addends::Sums, Addends::In(&right[first..])], &pairs, part);
        })?;
        Ok(left)
    }

    /// Replaces point i with Σⱼ ωⁱʲ·`points[j]`.
    ///
    /// This is Pease's transform. Each level reads points i and i + n/2, and writes 2i and 2i + 1 of a second
    /// vector, so its butterflies make batches of one shape whatever the level.
    pub(super) fn forward(&self, mut points: Points<C>) -> Result<Points<C>> {
        let size = points.len();
        let mut next: Points<C> = MappedArray::zeros(size, "a transform of points")?;
        for level in 0..size.ilog2() {
            self.pass(&mut next, 2 * BATCH, &|multiplier, first, part| {
                let (first, count) = (first / 2, part.len() / 2);
                let butterflies = (0..count).flat_map(|at| {
                    let (low, high) = (first + at, first + at + size / 2);
                    [
                        Pair::new(low, high, at),
                        Pair { right: signed(high, true), ..Pair::new(low, 0, count + at) },
                    ]
                });
                let mut results = vec![Affine::INFINITY; part.len()];
                add(self.lanes, [Addends::In(&points); 2], &butterflies.collect::<Vec<_>>(), &mut results);
                multiplier.multiply(&mut results[count..], &|at| self.powers[(first + at) >> level << level]);
                part.iter_mut().enumerate().for_each(|(at, point)| *point = results[at % 2 * count + at / 2]);
            })?;
            std::mem::swap(&mut points, &mut next);
        }
        next.par_iter_mut().enumerate().for_each(|(index, point)| *point = points[position(index, size)]);
        Ok(next)
    }

    /// As [`PointVectors::forward`], with 1/ω. Its item i is that one's item −i.
    pub(super) fn backward(&self, points: Points<C>) -> Result<Points<C>> {
        let mut points = self.forward(points)?;
        points[1..].reverse();
        Ok(points)
    }

    /// Shares a vector among the threads, in parts of an even length of at most `longest`.
    fn pass(&self, points: &mut Points<C>, longest: usize, work: &Work<'_, C>) -> Result<()> {
        let task = (points.len() / rayon::current_num_threads()).clamp(MIN_TASK, longest).next_multiple_of(2);
        points.par_chunks_mut(task).enumerate().try_for_each_init(
            || Multiplier::new(self.lanes),
            |multiplier, (index, part)| (self.stop)().map(|()| work(multiplier, index * task, part)),
        )?;
        (self.after_pass)();
        Ok(())
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use ff::{Field as _, PrimeField};
    use group::{Curve as _, prime::PrimeCurveAffine};
    use proofrack_plugin_api::curve::{Bls12, Bn254, Curve, Point, ScalarField};
    use rand::{Rng, SeedableRng, rngs::StdRng};

    /// Scalars that are often zero, short, equal or opposite.
    pub(in crate::prepare) fn scalars<F: ScalarField>(count: usize, seed: u64) -> Vec<F> {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut draw = || {
            let choices = [F::from(rng.gen_range(0..3)), F::from(rng.gen_range(0..70)), F::random(&mut rng)];
            choices[rng.gen_range(0..3)] * if rng.r#gen() { F::ONE } else { -F::ONE }
        };
        (0..count).map(|_| draw()).collect()
    }

    /// The points with these logarithms.
    pub(in crate::prepare) fn points<C: Curve + CurveFields>(lanes: Lanes, logs: &[C::Scalar]) -> Points<C> {
        let mut points: Points<C> = MappedArray::zeros(logs.len(), "a test").unwrap();
        for (point, log) in points.iter_mut().zip(logs) {
            *point = Affine::from_limbs(&(<C as Curve>::G1::generator() * log).to_affine().to_limbs());
        }
        lanes.encode_all(&mut points);
        points
    }

    pub(in crate::prepare) fn assert_logs<C: Curve + CurveFields>(
        lanes: Lanes,
        mut found: Points<C>,
        logs: &[C::Scalar],
    ) {
        lanes.decode_all(&mut found);
        assert_eq!(*found, *points::<C>(Lanes::One, logs), "{lanes:?}");
    }

    fn maps_as_the_logarithms_do<C: Curve + CurveFields>(lanes: Lanes, log_size: u32) {
        let (size, own) = (1 << log_size, |value: C::Scalar| Fp::from_plain(&value.to_scalar()));
        let root = C::Scalar::ROOT_OF_UNITY.pow_vartime([1 << (C::Scalar::S - log_size)]);
        let vectors = PointVectors::<C>::new(lanes, size, own(root), &|| Ok(()), &|| ());
        let [logs, others] = [1, 2].map(|seed| scalars::<C::Scalar>(size, seed));
        let check = |found: Result<Points<C>>, log: &dyn Fn(usize) -> C::Scalar| {
            assert_logs::<C>(lanes, found.unwrap(), &(0..size).map(log).collect::<Vec<_>>());
        };
        let at = |x: C::Scalar| logs.iter().rfold(C::Scalar::ZERO, |higher, log| higher * x + log);

        check(vectors.times(points::<C>(lanes, &logs), |i| own(others[i])), &|i| logs[i] * others[i]);
        check(vectors.sum(points::<C>(lanes, &logs), &points::<C>(lanes, &others)), &|i| logs[i] + others[i]);
        check(vectors.forward(points::<C>(lanes, &logs)), &|i| at(root.pow_vartime([i as u64])));
        check(vectors.backward(points::<C>(lanes, &logs)), &|i| at(root.pow_vartime([(size - i) as u64])));
    }

    #[test]
    fn each_map_of_points_is_that_of_their_logarithms() {
        let [one, eight] = Lanes::both();
        for (lanes, log_size) in [(one, 1), (one, 7), (eight, 4)] {
            maps_as_the_logarithms_do::<Bls12>(lanes, log_size);
            maps_as_the_logarithms_do::<Bn254>(lanes, log_size);
        }
    }
}
