use super::*;
use crate::curves::CurveFields;
use blstrs::{G1Affine, Scalar as Fr};
use ff::Field as _;
use group::{Curve as _, Group};
use proofrack_plugin_api::curve::{Bls12, Bn254, Curve, ScalarField};
use rand::{Rng, SeedableRng, rngs::StdRng};

type Fq = <Bls12 as CurveFields>::G1;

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

    /// Runs an MSM over the points with one lane and with eight.
    fn check_with<F: Packable>(&self, sum: impl Fn(Msm<'_, F>) -> Result<Xyzz<F>>) {
        for lanes in Lanes::both() {
            let mut points: Vec<_> =
                self.points.iter().map(|point| Affine::from_limbs(&point.to_limbs())).collect();
            lanes.encode_all(&mut points);
            let found = sum(Msm::new(lanes, &points, GO_ON)).unwrap().to_affine().to_limbs();
            assert_eq!(found, self.expected.to_affine().to_limbs(), "{lanes:?}, {} terms", points.len());
        }
    }

    fn check<F: Packable>(&self) {
        self.check_with::<F>(|msm| msm.sum_terms(Terms::InOrder(&self.scalars)));
    }
}

fn matches_naive<P: Point<Scalar: ScalarField>, F: Packable>() {
    let edges = [P::Scalar::ZERO, P::Scalar::ONE, P::Scalar::from(2), -P::Scalar::ONE];
    for count in [0, 1, 2, 7, 300] {
        Case::<P>::new(count, 3, |rng| edges[rng.gen_range(0..4)]).check::<F>();
        Case::<P>::new(count, 3, |rng| P::Scalar::random(rng)).check::<F>();
    }
    Case::<P>::new(20_000, 2, |rng| P::Scalar::from(rng.gen_range(0..3))).check::<F>();
    let case = Case::<P>::new(1000, 200, |rng| P::Scalar::random(rng));
    case.check::<F>();
    assert_eq!(msm(&case.points, &case.scalars, GO_ON), Ok(case.expected));
}

#[test]
fn the_sum_equals_the_naive_one_in_every_group() {
    matches_naive::<<Bls12 as Curve>::G1, <Bls12 as CurveFields>::G1>();
    matches_naive::<<Bls12 as Curve>::G2, <Bls12 as CurveFields>::G2>();
    matches_naive::<<Bn254 as Curve>::G1, <Bn254 as CurveFields>::G1>();
    matches_naive::<<Bn254 as Curve>::G2, <Bn254 as CurveFields>::G2>();
}

#[test]
fn every_cut_into_windows_and_tasks_gives_the_same_sum() {
    let case = Case::<G1Affine>::new(150, 50, |rng| Fr::random(rng));
    for (count, task) in [(256, 150), (100, 7), (29, 149), (23, 75), (13, 1000)] {
        let windows: Vec<_> = digits::windows(255, count).collect();
        case.check_with::<Fq>(|msm| msm.sum_windows(Terms::InOrder(&case.scalars), &windows, task));
    }
}

#[test]
fn a_plain_sum_of_several_tasks_equals_the_naive_one() {
    let case = Case::<G1Affine>::new(MAX_TASK_BYTES / 30, 4, |_| Fr::ONE);
    case.check_with::<Fq>(|msm| msm.sum_points((0..case.points.len() as u32).collect()));
}

#[test]
fn windows_widen_with_the_terms() {
    let widest = |entries| plan(Lanes::One, 255, entries).iter().map(|window| window.width).max().unwrap();
    assert!([1, 1 << 8, 1 << 16, 1 << 20, 1 << 28].map(widest).is_sorted_by(|small, large| small < large));
    assert_eq!((plan(Lanes::One, 255, 1 << 18).len(), widest(1 << 28)), (16, MAX_WIDTH));
}

#[test]
fn a_sum_that_is_told_to_stop_does() {
    let (case, stopped) = (Case::<G1Affine>::new(9, 3, |rng| Fr::random(rng)), Error::failed("stop"));
    let stop = &|| Err(stopped.clone());
    assert_eq!(msm(&case.points, &case.scalars, stop), Err(stopped.clone()));
    assert_eq!(
        Msm::<Fq>::new(Lanes::One, &[Affine::INFINITY], stop).sum_points(vec![0]).err(),
        Some(stopped.clone())
    );
}
