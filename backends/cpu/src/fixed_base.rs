//! Many multiples of one point, from a table with a row for each window.

use crate::CheckStop;
use crate::batch_add::{BatchAdder, BucketPoint};
use crate::curves::in_group;
use crate::digits::{self, Window};
use crate::field::Field;
use crate::point::{Affine, Xyzz};
use proofrack_plugin_api::{FixedBase, Result, Scalar};
use rayon::prelude::*;

/// The table of a wider window (50 MB in G1, at this width) costs more in cache misses than it saves.
const MAX_WIDTH: usize = 16;

/// A few milliseconds of work: the multiples of one task, between two checks for a stop.
const TASK: usize = 1024;

/// What a row of the table costs beyond its entries, in additions: the inversions of its doublings.
const ROW_COST: usize = 100;

pub(crate) fn run(task: FixedBase<'_>, stop: CheckStop<'_>) -> Result<()> {
    in_group!(task.curve, task.in_g2, F => {
        multiply::<F>(Affine::from_limbs(task.base), task.scalars, bytemuck::cast_slice_mut(task.out), stop)
    })
}

fn multiply<F: Field>(
    base: Affine<F>,
    scalars: &[Scalar],
    out: &mut [Affine<F>],
    stop: CheckStop<'_>,
) -> Result<()> {
    let bits = scalars.par_iter().map(digits::bit_length).max().unwrap_or(0);
    let windows =
        digits::cheapest_windows(bits, MAX_WIDTH, |window| scalars.len() + window.buckets() + ROW_COST);
    let table = table(base, &windows);
    scalars.par_chunks(TASK).zip(out.par_chunks_mut(TASK)).try_for_each_init(
        BatchAdder::new,
        |adder, (scalars, out)| {
            stop()?;
            let addends = (0..).zip(scalars).flat_map(|(bucket, scalar)| {
                windows.iter().zip(&table).map(move |(window, row)| {
                    let digit = window.digit(scalar);
                    BucketPoint { bucket, point: row[digit.unsigned_abs() as usize].negate_if(digit < 0) }
                })
            });
            out.fill(Affine::INFINITY);
            adder.sum_buckets(addends, |sum| out[sum.bucket as usize] = sum.point);
            Ok(())
        },
    )
}

/// Entry k of a window's row is k·2^`start` times the base.
fn table<F: Field>(base: Affine<F>, windows: &[Window]) -> Vec<Vec<Affine<F>>> {
    let step =
        |unit: &mut Xyzz<F>, window: &Window| Some(std::mem::replace(unit, unit.double_times(window.width)));
    let units: Vec<_> = windows.iter().scan(Xyzz::from(base), step).collect();
    let row = |(window, unit): (&Window, Xyzz<F>)| {
        let (mut row, mut adder) = (vec![Affine::INFINITY; window.buckets() + 1], BatchAdder::new());
        row[1] = unit.to_affine();
        for known in (0..window.width - 1).map(|doublings| 1 << doublings) {
            // Entry known + k is the sum of entries known and k.
            let (old, new) = row[1..].split_at_mut(known);
            let pair = |(bucket, &point)| [point, old[known - 1]].map(|point| BucketPoint { bucket, point });
            adder.sum_buckets((0..).zip(&*old).flat_map(pair), |sum| new[sum.bucket as usize] = sum.point);
        }
        row
    };
    windows.par_iter().zip(units).map(row).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use ff::Field as _;
    use group::{Curve as _, prime::PrimeCurveAffine};
    use proofrack_plugin_api::curve::{Bls12, Bn254, Curve, Point, ScalarField};
    use rand::{SeedableRng, rngs::StdRng};

    fn matches_naive<P: Point<Scalar: ScalarField>>(base: P, in_g2: bool, count: usize) {
        let mut rng = StdRng::seed_from_u64(1);
        let edges = [P::Scalar::ZERO, P::Scalar::ONE, -P::Scalar::ONE];
        let values: Vec<_> = (0..count).map(|_| P::Scalar::random(&mut rng)).chain(edges).collect();
        let scalars: Vec<_> = values.iter().map(ScalarField::to_scalar).collect();
        let mut out = vec![1; scalars.len() * P::LIMBS];
        let task =
            FixedBase { curve: P::CURVE, in_g2, base: &base.to_limbs(), scalars: &scalars, out: &mut out };
        run(task, &|| Ok(())).unwrap();
        assert_eq!(out, values.iter().flat_map(|k| (base * k).to_affine().to_limbs()).collect::<Vec<_>>());
    }

    fn matches_naive_on<C: Curve>() {
        matches_naive(C::G1::generator(), false, TASK + 1);
        matches_naive(C::G1::identity(), false, 1);
        matches_naive(C::G2::generator(), true, 20);
    }

    #[test]
    fn multiples_equal_naive_multiplication() {
        matches_naive_on::<Bls12>();
        matches_naive_on::<Bn254>();
    }
}
