//! The method of Gallant, Lambert and Vanstone, which halves the doublings of a scalar multiplication.

use crate::digits::bit_length;
use crate::field::{Field, Fp, Prime};
use proofrack_plugin_api::Scalar;

/// On G1, λ·(x, y) = (β·x, y), where λ and β are cube roots of 1.
pub(crate) struct Endomorphism<F, M> {
    pub(crate) beta: F,
    pub(crate) lambda: Fp<M, 4>,
    /// Two short vectors (a, b) with a + b·λ = 0 span the ways to write 0. These are |b₁| and |b₂|.
    pub(crate) basis: [u128; 2],
    /// ⌊2²⁵⁶·|b₂|/r⌋ and ⌊2²⁵⁶·|b₁|/r⌋.
    pub(crate) quotients: [[u64; 3]; 2],
}

/// An integer of either sign.
#[derive(Clone, Copy)]
pub(super) struct Signed {
    pub(super) magnitude: Scalar,
    pub(super) negative: bool,
}

impl Signed {
    /// The shorter of x and x − r.
    fn new<M: Prime<4>>(value: Fp<M, 4>) -> Self {
        let (plus, minus) = (value.to_plain(), (Fp::ZERO - value).to_plain());
        let negative = bit_length(&minus) < bit_length(&plus);
        Self { magnitude: if negative { minus } else { plus }, negative }
    }
}

impl<F, M: Prime<4>> Endomorphism<F, M> {
    /// k₁ and k₂, of about 128 bits, with k = k₁ + k₂·λ. If k or −k is short, k₂ is 0.
    pub(super) fn split(&self, k: Fp<M, 4>) -> [Signed; 2] {
        let whole = Signed::new(k);
        let [first, second] = [0, 1].map(|index| {
            let steps = high_product(&whole.magnitude, &self.quotients[index]);
            let step = Scalar { limbs: [self.basis[index] as u64, (self.basis[index] >> 64) as u64, 0, 0] };
            Fp::from_plain(&steps) * Fp::from_plain(&step)
        });
        let k2 = (first - second).negate_if(whole.negative);
        [k - k2 * self.lambda, k2].map(Signed::new)
    }
}

/// ⌊left·right / 2²⁵⁶⌋
fn high_product(left: &Scalar, right: &[u64; 3]) -> Scalar {
    let mut product = [0; 7];
    for (shift, &factor) in right.iter().enumerate() {
        let mut carry = 0;
        for (sum, &limb) in product[shift..].iter_mut().zip(&left.limbs) {
            let wide = u128::from(limb) * u128::from(factor) + u128::from(*sum) + u128::from(carry);
            (*sum, carry) = (wide as u64, (wide >> 64) as u64);
        }
        product[shift + 4] = carry;
    }
    Scalar { limbs: [product[4], product[5], product[6], 0] }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::curves::CurveFields;
    use proofrack_plugin_api::curve::{Bls12, Bn254};

    fn splits<C: CurveFields>() {
        let value = |half: Signed| Fp::from_plain(&half.magnitude).negate_if(half.negative);
        let powers = (0..600).map(|exponent| Fp::from_integer(7).power(&[exponent]));
        for k in powers.chain([Fp::ZERO]).flat_map(|k| [k, Fp::ZERO - k]) {
            let [k1, k2] = C::ENDOMORPHISM.split(k);
            assert_eq!(value(k1) + value(k2) * C::ENDOMORPHISM.lambda, k);
            assert!(bit_length(&k1.magnitude).max(bit_length(&k2.magnitude)) <= 129, "{k:?}");
            assert!(bit_length(&Signed::new(k).magnitude) > 120 || value(k2).is_zero());
        }
    }

    #[test]
    fn the_halves_of_a_scalar_are_short_and_add_up_to_it() {
        splits::<Bls12>();
        splits::<Bn254>();
    }
}
