use super::*;
use crate::curves::CurveFields;
use blstrs::{G1Affine, Scalar as Fr};
use ff::Field as _;
use group::{Curve as _, Group, prime::PrimeCurveAffine};
use proofrack_plugin_api::curve::{Bls12, Bn254, Curve, ScalarField};
use rand::{Rng, SeedableRng, rngs::StdRng};

const GO_ON: CheckStop<'static> = &|| Ok(());

/// Points with known logarithms, so that the naive sum is one in the field, and one multiplication.
struct Case<P: Point> {
    points: Vec<P>,
    scalars: Vec<Scalar>,
    expected: P::Curve,
}

impl<P: Point<Scalar: ScalarField>> Case<P> {
    /// With few distinct points, buckets see doublings, cancellations and infinity.
    fn new(count: usize, distinct: usize, scalar: impl Fn(&mut StdRng) -> P::Scalar) -> Self {
        let mut rng = StdRng::seed_from_u64(count as u64);
        let step =
            |(log, point): &(P::Scalar, P::Curve)| Some((*log + P::Scalar::ONE, *point + P::generator()));
        let pool = std::iter::successors(Some((P::Scalar::ZERO, P::Curve::identity())), step).take(distinct);
        let pool: Vec<_> =
            pool.map(|(log, point)| (log, point.to_affine())).flat_map(|(k, p)| [(k, p), (-k, -p)]).collect();
        let terms: Vec<_> =
            (0..count).map(|_| (pool[rng.gen_range(0..pool.len())], scalar(&mut rng))).collect();
        Self {
            points: terms.iter().map(|((_, point), _)| *point).collect(),
            scalars: terms.iter().map(|(_, scalar)| scalar.to_scalar()).collect(),
            expected: P::generator()
                * terms.iter().map(|((log, _), scalar)| *log * scalar).sum::<P::Scalar>(),
        }
    }

    #[track_caller]
    fn check(&self) {
        assert_eq!(msm(&self.points, &self.scalars, GO_ON), Ok(self.expected), "{} terms", self.points.len());
    }
}

fn matches_naive<P: Point<Scalar: ScalarField>>() {
    let edges = [P::Scalar::ZERO, P::Scalar::ONE, P::Scalar::from(2), -P::Scalar::ONE];
    for count in [0, 1, 2, 7, 300] {
        Case::<P>::new(count, 3, |rng| edges[rng.gen_range(0..4)]).check();
        Case::<P>::new(count, 3, |rng| P::Scalar::random(rng)).check();
    }
    Case::<P>::new(3000, 200, |rng| P::Scalar::random(rng)).check();
    Case::<P>::new(20_000, 2, |rng| P::Scalar::from(rng.gen_range(0..3))).check();
}

#[test]
fn the_sum_equals_the_naive_one_in_every_group() {
    matches_naive::<<Bls12 as Curve>::G1>();
    matches_naive::<<Bls12 as Curve>::G2>();
    matches_naive::<<Bn254 as Curve>::G1>();
    matches_naive::<<Bn254 as Curve>::G2>();
}

fn affine(points: &[G1Affine]) -> Vec<Affine<<Bls12 as CurveFields>::G1>> {
    points.iter().map(|point| Affine::from_limbs(&point.to_limbs())).collect()
}

#[test]
fn every_cut_into_windows_and_tasks_gives_the_same_sum() {
    let case = Case::<G1Affine>::new(500, 50, |rng| Fr::random(rng));
    let points = affine(&case.points);
    for (count, task) in [(256, 500), (100, 7), (29, 499), (23, 250), (13, 1000)] {
        let windows: Vec<_> = digits::windows(255, count).collect();
        let sum =
            Msm::new(&points, GO_ON).sum_windows(Terms::InOrder(&case.scalars), &windows, task).unwrap();
        assert_eq!(sum.to_affine().to_limbs(), case.expected.to_affine().to_limbs(), "{count} windows");
    }
}

#[test]
fn a_plain_sum_of_several_tasks_equals_the_naive_one() {
    let case = Case::<G1Affine>::new(3 * TASK.end(), 4, |_| Fr::ONE);
    let sum = Msm::new(&affine(&case.points), GO_ON).sum_points((0..case.points.len() as u32).collect());
    assert_eq!(G1Affine::from_limbs(&sum.unwrap().to_affine().to_limbs()).to_curve(), case.expected);
}

#[test]
fn windows_widen_with_the_terms() {
    let widest = |entries| plan(255, entries).iter().map(|window| window.width).max().unwrap();
    assert!([1, 1 << 8, 1 << 16, 1 << 20, 1 << 28].map(widest).is_sorted_by(|small, large| small < large));
    assert_eq!((plan(255, 1 << 18).len(), widest(1 << 28)), (16, MAX_WIDTH));
}

#[test]
fn a_sum_that_is_told_to_stop_does() {
    let (case, stopped) = (Case::<G1Affine>::new(9, 3, |rng| Fr::random(rng)), Error::failed("stop"));
    let stop = &|| Err(stopped.clone());
    assert_eq!(msm(&case.points, &case.scalars, stop), Err(stopped.clone()));
    assert_eq!(Msm::new(&affine(&case.points), stop).sum_points(vec![0]).err(), Some(stopped.clone()));
}
