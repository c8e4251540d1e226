//! The oracle against bellperson, on each of its recipes that bellperson can prove.

use blstrs::{Bls12, Scalar as Fr};
use ff::Field;
use proofrack_backend_tests::Reference;
use proofrack_conform::{Family, Recipe, Scope};
use proofrack_plugin_api::abi::QUOTIENT_MONOMIAL;

/// bellperson has its own choice of wires, and a coefficient of 0 may change that choice.
fn suits_bellperson(recipe: &Recipe<Fr>) -> bool {
    let mut terms = recipe.instance.constraints.iter().flatten().flatten();
    recipe.wires.is_none() && terms.all(|(_, coefficient)| *coefficient != Fr::ZERO)
}

fn check(scope: Scope) {
    use Family::*;
    // It refuses infinity in a key, and knows one form and one root of unity.
    for family in
        [Circuits, Monomial, Shapes, EmptyQueries, Witnesses, RepeatedPoints, OppositePoints, CollidingSums]
    {
        let mut recipes = family.recipes(scope, &[QUOTIENT_MONOMIAL]);
        recipes.retain(suits_bellperson);
        assert!(recipes.len() >= 3, "{family:?}");
        for recipe in recipes {
            let key = recipe.key::<Bls12>();
            let theirs = Reference::of(&key.key).proof(&recipe.instance);
            assert!(key.oracle_proof(&recipe.instance) == theirs, "{family:?}: {}", recipe.name);
        }
    }
}

#[test]
fn the_oracle_gives_bellpersons_proof() {
    check(Scope::QUICK);
}

#[test]
#[cfg_attr(not(slow_tests), ignore = "slow")]
fn it_does_so_for_large_keys_too() {
    check(Scope { quick: false, max_log_domain: 16 });
}
