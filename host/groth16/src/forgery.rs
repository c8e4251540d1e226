//! Finds the verifying keys for which anyone can forge proofs.
//!
//! A proof is valid when e(A, B) = e(α, β)·e(X, γ)·e(C, δ), where X comes from the public inputs. If a ratio of two of
//! β, γ and δ is known, their pairings merge into one: with δ = k·γ, (α, β, −X/k) is valid for any inputs. If δ is a
//! known multiple of the generator, C can take up what a false witness leaves over. snarkjs starts β, γ and δ at the
//! generator. Phase 1 of its ceremony moves β, phase 2 moves δ, and γ stays where it is, which is sound.

use crate::VerifyingKey;
use crate::curve::Pairing;
use group::Curve as _;
use group::prime::PrimeCurveAffine;
use proofrack_plugin_api::curve::Point;
use std::collections::HashSet;

/// Baby-step giant-step takes this many steps of each kind, and so finds the multiples up to its square.
const STEPS: usize = 32;

/// The largest numerator and denominator of a ratio that is tried.
const MAX_RATIO_TERM: usize = 8;

/// Why anyone can forge proofs for a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Forgeable {
    /// δ is in a simple ratio to γ or to the generator.
    #[error(
        "anyone can forge proofs, because delta is gamma, the generator or a simple multiple of one: \
         the key needs a contribution, as from `snarkjs zkey contribute`"
    )]
    Delta,
    /// β is in a simple ratio to γ or to δ.
    #[error(
        "anyone can forge proofs, because beta is gamma, delta or a simple multiple of one: \
         make the key from powers of tau that have had a contribution"
    )]
    Beta,
}

impl Forgeable {
    pub(crate) fn find<C: Pairing>(key: &VerifyingKey) -> Option<Self> {
        let [beta, gamma, delta] =
            [&key.beta_g2, &key.gamma_g2, &key.delta_g2].map(|it| C::G2::from_limbs(it));
        let [betas, gammas, deltas] =
            [beta, gamma, delta].map(|point| progression(point, point, MAX_RATIO_TERM));
        let generator = C::G2::generator();
        let delta_is_known = !gammas.is_disjoint(&deltas)
            || is_small_multiple(delta, gamma)
            || is_small_multiple(gamma, delta)
            || gamma != generator && is_small_multiple(delta, generator);
        let beta_is_known = !betas.is_disjoint(&gammas) || !betas.is_disjoint(&deltas);
        beta_is_known.then_some(Self::Beta).or(delta_is_known.then_some(Self::Delta))
    }
}

/// Whether `point` = k·`base` for some |k| ≤ `STEPS`², which is when `point` + j·`base` = ±i·`STEPS`·`base`.
fn is_small_multiple<P: Point>(point: P, base: P) -> bool {
    let stride = (1..STEPS).fold(base.to_curve(), |sum, _| sum + base).to_affine();
    !progression(point, base, STEPS).is_disjoint(&progression(P::identity(), stride, STEPS + 1))
}

/// The x coordinates of `first` + i·`step`, for i below `count`. A point and its opposite have the same.
fn progression<P: Point>(first: P, step: P, count: usize) -> HashSet<Vec<u64>> {
    let sums =
        Vec::from_iter(std::iter::successors(Some(first.to_curve()), |sum| Some(*sum + step)).take(count));
    let mut points = vec![P::identity(); count];
    P::Curve::batch_normalize(&sums, &mut points);
    points.iter().map(|point| point.to_limbs()[..P::LIMBS / 2].into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{CurveKind, on_curve};
    use ff::Field;
    use rand::rngs::OsRng;

    fn key<C: Pairing>(secrets: [C::Scalar; 3]) -> VerifyingKey {
        let [beta_g2, gamma_g2, delta_g2] =
            secrets.map(|secret| (C::G2::generator() * secret).to_affine().to_limbs());
        VerifyingKey { curve: C::KIND, alpha_g1: Vec::new(), beta_g2, gamma_g2, delta_g2, ic: Vec::new() }
    }

    #[test]
    fn simple_ratios_are_found_and_a_ceremonys_key_passes() {
        fn claim<C: Pairing>() {
            let [beta, gamma, delta] = [(); 3].map(|()| C::Scalar::random(OsRng));
            let (found, number) = (|secrets| key::<C>(secrets).forgeable(), C::Scalar::from);
            assert_eq!([found([beta, gamma, delta]), found([beta, number(1), delta])], [None, None]);
            for k in [1, 2, 31, 32, 33, 1000, 1024].map(number).into_iter().flat_map(|k| [k, -k]) {
                for [gamma, delta] in [[gamma, k * gamma], [k * delta, delta], [gamma, k], [number(1), k]] {
                    assert_eq!(found([beta, gamma, delta]), Some(Forgeable::Delta), "{k:?}");
                }
            }
            assert_eq!(found([beta, number(2) * gamma, -number(7) * gamma]), Some(Forgeable::Delta));
            for beta in [gamma, -gamma, number(3) * delta] {
                assert_eq!(found([beta, gamma, delta]), Some(Forgeable::Beta));
            }
        }
        CurveKind::ALL.into_iter().for_each(|curve| on_curve!(curve, C => claim::<C>()));
    }
}
