use super::*;
use crate::curves::CurveFields;
use crate::point::Xyzz;
use group::prime::PrimeCurveAffine;
use proofrack_plugin_api::curve::{Bls12, Bn254, Curve, Point};
use rand::{Rng, SeedableRng, rngs::StdRng};

/// So few points that every kind of pair comes in every lane: equal, opposite, and with infinity on either side.
fn runs_have_the_naive_sums<F: Packable>(generator: impl Point) {
    let unit = Xyzz::from(Affine::<F>::from_limbs(&generator.to_limbs()));
    let points: Vec<_> = [0, 1, 2, 3, 100]
        .map(|log| (0..log).fold(Xyzz::INFINITY, |sum, _| sum.add(&unit)).to_affine())
        .into();
    let mut rng = StdRng::seed_from_u64(1);
    let many: Vec<u32> = (0..300).map(|_| rng.gen_range(0..12)).collect();
    for lengths in [&[][..], &[0], &[1, 0, 2], &[3; 9], &many, &[1, 7000, 0, 5]] {
        let entries: Vec<_> =
            (0..lengths.iter().sum()).map(|_: u32| signed(rng.gen_range(0..5), rng.r#gen())).collect();
        let mut addends = entries.iter().map(|&entry| points[index_of(entry)].negate_if(entry >> 31 == 1));
        let sum = |&length: &u32| {
            addends.by_ref().take(length as usize).fold(Xyzz::INFINITY, |sum, point| sum.add(&point.into()))
        };
        let expected: Vec<_> = lengths.iter().map(sum).map(Xyzz::to_affine).collect();
        for lanes in Lanes::both() {
            let mut stored = points.clone();
            lanes.encode_all(&mut stored);
            let mut found = sum_runs(lanes, &stored, &entries, lengths, |sums| sums.to_vec());
            lanes.decode_all(&mut found);
            assert_eq!(found, expected, "{lanes:?}, {} runs", lengths.len());
        }
    }
}

#[test]
fn runs_of_every_length_have_the_naive_sums_in_every_group() {
    runs_have_the_naive_sums::<<Bls12 as CurveFields>::G1>(<Bls12 as Curve>::G1::generator());
    runs_have_the_naive_sums::<<Bls12 as CurveFields>::G2>(<Bls12 as Curve>::G2::generator());
    runs_have_the_naive_sums::<<Bn254 as CurveFields>::G1>(<Bn254 as Curve>::G1::generator());
    runs_have_the_naive_sums::<<Bn254 as CurveFields>::G2>(<Bn254 as Curve>::G2::generator());
}
