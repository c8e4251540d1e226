//! The form of an H query, and the roots of unity that go with it.

use proofrack_plugin_api::abi::{self, QuotientForm};
use proofrack_plugin_api::curve::ScalarField;

/// The form of a key's H query, and its domain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Basis {
    /// The form.
    pub form: QuotientForm,
    /// The domain's root of unity is the usual root to this odd power. The usual root is snarkjs' for
    /// the coset-Lagrange form, and otherwise bellperson's.
    pub root_exponent: u64,
}

impl Basis {
    /// The basis of a bellperson key.
    pub const BELLPERSON: Self = Self { form: abi::QUOTIENT_MONOMIAL, root_exponent: 1 };

    /// g, a root of unity of twice the domain's order. Its square is ω.
    pub(super) fn shift<F: ScalarField>(self, domain: usize) -> F {
        let top = if self.form == abi::QUOTIENT_COSET_LAGRANGE { snarkjs_root() } else { F::ROOT_OF_UNITY };
        top.pow_vartime([self.root_exponent << (F::S - 1 - domain.ilog2())])
    }
}

/// snarkjs' root of unity of the highest order: the least non-residue, to the power of the odd part of r − 1.
fn snarkjs_root<F: ScalarField>() -> F {
    let limbs = (-F::ONE).to_scalar().limbs;
    let shifted =
        |limb: usize| limbs[limb] >> F::S | limbs.get(limb + 1).map_or(0, |next| next << (64 - F::S));
    let odd_part: [u64; 4] = std::array::from_fn(shifted);
    let mut roots = (2..).map(|base| F::from(base).pow_vartime(odd_part));
    roots
        .find(|root| root.pow_vartime([1 << (F::S - 1)]) == -F::ONE)
        .expect("half of a field are non-residues")
}

#[cfg(test)]
mod tests {
    use super::*;
    use ff::PrimeField;
    use proofrack_plugin_api::curve::{Bn254, Curve};

    #[test]
    fn the_usual_root_of_a_zkey_is_five_to_the_odd_part() {
        let root = "19103219067921713944291392827692070036145651957329286315305642004821462161904";
        assert_eq!(Some(snarkjs_root()), <Bn254 as Curve>::Scalar::from_str_vartime(root));
    }
}
