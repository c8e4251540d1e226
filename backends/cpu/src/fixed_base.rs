//! Many multiples of one point, from a table with a row for each window.

use crate::CheckStop;
use crate::batch_add::{Addends, Pair, add, signed, sum_runs};
use crate::curves::in_group;
use crate::digits::{self, Window};
use crate::packed::{Lanes, Packable};
use crate::point::{Affine, Xyzz};
use proofrack_plugin_api::{FixedBase, Result, Scalar};
use rayon::prelude::*;

/// The table of a wider window (50 MB in G1, at this width) costs more in cache misses than it saves.
const MAX_WIDTH: usize = 16;

/// A few milliseconds of work: the multiples of one task, between two checks for a stop.
const TASK: usize = 1024;

/// What a row of the table costs beyond its entries, in additions: the inversions of its doublings.
const ROW_COST: usize = 100;

pub(crate) fn run(lanes: Lanes, task: FixedBase<'_>, stop: CheckStop<'_>) -> Result<()> {
    in_group!(task.curve, task.in_g2, F => {
        multiply::<F>(lanes, Affine::from_limbs(task.base), task.scalars, bytemuck::cast_slice_mut(task.out), stop)
    })
}

fn multiply<F: Packable>(
    lanes: Lanes,
    base: Affine<F>,
    scalars: &[Scalar],
    out: &mut [Affine<F>],
    stop: CheckStop<'_>,
) -> Result<()> {
    let bits = scalars.par_iter().map(digits::bit_length).max().unwrap_or(0);
    let windows =
        digits::cheapest_windows(bits, MAX_WIDTH, |window| scalars.len() + window.buckets() + ROW_COST);
    let row_length = 1 + windows.iter().map(|window| window.buckets()).max().unwrap_or(0);
    let table = table(lanes, base, &windows, row_length);
    scalars.par_chunks(TASK).zip(out.par_chunks_mut(TASK)).try_for_each(|(scalars, out)| {
        stop()?;
        let mut entries = Vec::with_capacity(scalars.len() * windows.len());
        for scalar in scalars {
            let digits = windows.iter().map(|window| window.digit(scalar)).enumerate();
            entries.extend(
                digits
                    .map(|(row, digit)| signed(row * row_length + digit.unsigned_abs() as usize, digit < 0)),
            );
        }
        let lengths = vec![windows.len() as u32; scalars.len()];
        sum_runs(lanes, &table, &entries, &lengths, |sums| out.copy_from_slice(sums));
        lanes.decode_all(out);
        Ok(())
    })
}

/// Entry k of a window's row is k·2^`start` times the base, stored for the lanes.
fn table<F: Packable>(
    lanes: Lanes,
    base: Affine<F>,
    windows: &[Window],
    row_length: usize,
) -> Vec<Affine<F>> {
    let step =
        |unit: &mut Xyzz<F>, window: &Window| Some(std::mem::replace(unit, unit.double_times(window.width)));
    let units: Vec<_> = windows.iter().scan(Xyzz::from(base), step).collect();
    let mut table = vec![Affine::INFINITY; windows.len() * row_length];
    table.par_chunks_mut(row_length).zip(windows).zip(units).for_each(|((row, window), unit)| {
        row[1] = lanes.encode(unit.to_affine());
        for known in (0..window.width - 1).map(|doublings| 1 << doublings) {
            let pairs: Vec<_> = (1..=known).map(|k| Pair::new(known, k, known + k)).collect();
            add(lanes, [Addends::Sums; 2], &pairs, row);
        }
    });
    table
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
        let expected: Vec<_> = values.iter().flat_map(|k| (base * k).to_affine().to_limbs()).collect();
        for lanes in Lanes::both() {
            let mut out = vec![1; scalars.len() * P::LIMBS];
            let task = FixedBase {
                curve: P::CURVE,
                in_g2,
                base: &base.to_limbs(),
                scalars: &scalars,
                out: &mut out,
            };
            run(lanes, task, &|| Ok(())).unwrap();
            assert_eq!(out, expected, "{lanes:?}");
        }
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
