//! The circuits, keys and witnesses that have known answers.

use super::VectorSpec;
use crate::Scope;
use crate::oracle::{Basis, Instance, PointPattern, QueryWires, mixed_values, random_row, seeded};
use proofrack_plugin_api::abi::{self, QuotientForm};
use proofrack_plugin_api::curve::ScalarField;
use proofrack_plugin_api::extension::QUOTIENT_PREPARED;
use rand::Rng;
use rand::rngs::StdRng;
use rayon::prelude::*;

/// Test vectors that look for one kind of mistake.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VectorSet {
    /// Random circuits, from one constraint up.
    Circuits,
    /// Each domain, with a monomial H query.
    Monomial,
    /// Each domain, with a coset-Lagrange H query.
    CosetLagrange,
    /// Each domain with a prepared H query, and circuits in which most of its scalars are zero.
    Prepared,
    /// Domains with a root of unity that is not the usual one.
    OtherRoots,
    /// Unusual rows and numbers of wires.
    Shapes,
    /// Queries with no points.
    EmptyQueries,
    /// Queries with points for more or fewer wires than the matrices use.
    QueryWires,
    /// Witnesses that are far from random.
    Witnesses,
    /// Many witnesses on one loaded key.
    Sequence,
    /// One point many times.
    RepeatedPoints,
    /// P and −P.
    OppositePoints,
    /// Partial sums that are equal or opposite.
    CollidingSums,
    /// Points at infinity.
    Infinity,
}

impl VectorSet {
    /// The set's vectors that fit a scope. They cycle through the quotient forms.
    pub fn specs<F: ScalarField>(self, scope: Scope, forms: &[QuotientForm]) -> Vec<VectorSpec<F>> {
        let sizes =
            |small: usize, large: usize| [small, large].into_iter().take(if scope.quick { 1 } else { 2 });
        let colliding = |points| sizes(201, 5_001).flat_map(move |wires| collisions(wires, points));
        let each_domain = |form| match forms.contains(&form) {
            true => domains(scope.max_log_domain, Basis { form, root_exponent: 1 }),
            false => Vec::new(),
        };
        let mut specs = match self {
            Self::Monomial => return each_domain(abi::QUOTIENT_MONOMIAL),
            Self::CosetLagrange => return each_domain(abi::QUOTIENT_COSET_LAGRANGE),
            Self::Prepared if !forms.contains(&QUOTIENT_PREPARED) => return Vec::new(),
            Self::Prepared => {
                return each_domain(QUOTIENT_PREPARED).into_iter().chain(zero_rows(scope)).collect();
            }
            Self::OtherRoots => other_roots(scope),
            Self::Circuits => circuits(scope),
            Self::Shapes => shapes(),
            Self::EmptyQueries => empty_queries(),
            Self::QueryWires => query_wires(),
            Self::Witnesses => sizes(300, 10_000).flat_map(skewed).collect(),
            Self::Sequence => vec![sequence()],
            Self::RepeatedPoints => colliding(PointPattern::Repeated).collect(),
            Self::OppositePoints => colliding(PointPattern::Opposite).collect(),
            Self::CollidingSums => colliding(PointPattern::FewMultiples).collect(),
            Self::Infinity => colliding(PointPattern::SomeInfinite)
                .chain(collisions(41, PointPattern::AllInfinite))
                .collect(),
        };
        specs.retain(|spec| spec.instance.domain() <= 1 << scope.max_log_domain);
        specs.iter_mut().zip(forms.iter().cycle()).for_each(|(spec, &form)| spec.basis.form = form);
        specs
    }
}

fn unconstrained<F: ScalarField>(inputs: usize, wires: usize) -> Instance<F> {
    Instance::new(inputs, mixed_values(wires - 1, &mut seeded(wires)))
}

fn constrained<F: ScalarField>(inputs: usize, wires: usize, constraints: usize) -> Instance<F> {
    unconstrained(inputs, wires).with_random_constraints(constraints, &mut seeded(constraints))
}

fn circuits<F: ScalarField>(scope: Scope) -> Vec<VectorSpec<F>> {
    let tiny = (1..=12).map(|constraints| (1 + (constraints - 1) % 3, constraints));
    // These just fill a domain, or just overflow it.
    let edges = [(2, 30), (2, 31), (1, 127), (1, 128), (3, 509), (3, 510)];
    let large = [(5, 3_000), (9, 20_000)].into_iter().filter(|_| !scope.quick);
    let spec = |(inputs, constraints)| {
        let instance = Instance::random(inputs, constraints, &mut seeded(constraints));
        VectorSpec::new(format_args!("{constraints} constraints, {inputs} inputs"), instance)
    };
    tiny.chain(edges).chain(large).map(spec).collect()
}

/// Few wires, so that the time goes to the quotient.
fn full_domain<F: ScalarField>(log_domain: u32, basis: Basis) -> VectorSpec<F> {
    let instance = constrained(1, 21, (1 << log_domain) - 1);
    VectorSpec { basis, ..VectorSpec::new(format_args!("a domain of 2^{log_domain}"), instance) }
}

fn domains<F: ScalarField>(max_log_domain: u32, basis: Basis) -> Vec<VectorSpec<F>> {
    (1..=max_log_domain).into_par_iter().map(|log_domain| full_domain(log_domain, basis)).collect()
}

/// Rows that say "x is a bit", in just over half of a domain. The scalar of each is zero where x is.
fn zero_rows<F: ScalarField>(scope: Scope) -> [VectorSpec<F>; 3] {
    let rows = (1 << scope.max_log_domain.min(14)) / 2 * 11 / 10;
    [("no", 0.0), ("few", 0.02), ("half of the", 0.5)].map(|(name, share)| {
        let rng = &mut seeded(rows);
        let mut instance = Instance::new(1, (0..rows).map(|_| F::from(rng.gen_bool(share).into())).collect());
        (1..=rows).for_each(|bit| instance.constrain(vec![(0, F::ONE), (bit, -F::ONE)], vec![(bit, F::ONE)]));
        let basis = Basis { form: QUOTIENT_PREPARED, root_exponent: 1 };
        VectorSpec { basis, ..VectorSpec::new(format_args!("{rows} bits, with {name} bits set"), instance) }
    })
}

/// The 11th power of a root of unity of order 4 or more is a different root of the same order.
fn other_roots<F: ScalarField>(scope: Scope) -> Vec<VectorSpec<F>> {
    let sizes = [1, 2, 3, 4, 7, 8, 10, 11, 13, 14].into_iter().filter(|&size| size <= scope.max_log_domain);
    sizes
        .map(|log_domain| full_domain(log_domain, Basis { root_exponent: 11, ..Basis::BELLPERSON }))
        .collect()
}

fn shapes<F: ScalarField>() -> Vec<VectorSpec<F>> {
    let (mut long, mut redundant, rng) = (unconstrained(2, 1_100), constrained(2, 9, 6), &mut seeded(1));
    for (a, b) in [(1_100, 1), (0, 0), (31, 32), (33, 0), (0, 64), (1, 1), (257, 1_025), (2, 129)] {
        long.constrain(random_row(a, 1_100, rng), random_row(b, 1_100, rng));
    }
    let every_wire: Vec<_> = random_row(9, 9, rng);
    redundant.constrain(every_wire.repeat(2), [every_wire.repeat(3), vec![(0, F::ZERO)]].concat());
    // Wires may end anywhere in a word of a bitmap.
    let ends = [(1, 63), (1, 64), (1, 65), (64, 128), (65, 129), (130, 140)].map(|(inputs, wires)| {
        VectorSpec::new(format_args!("{inputs} inputs, {wires} wires"), constrained(inputs, wires, 60))
    });
    let others = [
        VectorSpec::new("empty and very long rows", long),
        VectorSpec::new("a wire twice in a row, and a coefficient of 0", redundant),
        VectorSpec::new("mostly unused wires", constrained(3, 700, 4)),
        VectorSpec::new("far more rows than wires", constrained(2, 4, 400)),
    ];
    ends.into_iter().chain(others).collect()
}

fn empty_queries<F: ScalarField>() -> Vec<VectorSpec<F>> {
    let (mut no_b, mut no_terms) = (unconstrained(2, 9), unconstrained(1, 3));
    no_b.constrain(random_row(5, 9, &mut seeded(1)), vec![]);
    no_terms.constrain(vec![], vec![]);
    let none = Some(QueryWires { l: vec![], a: vec![], b: vec![] });
    vec![
        VectorSpec::new("no private wires", constrained(4, 4, 5)),
        VectorSpec::new("only the constant", constrained(1, 1, 1)),
        VectorSpec::new("no terms in B", no_b),
        VectorSpec::new("no terms at all", no_terms),
        VectorSpec { wires: none, ..VectorSpec::new("no points but those of H", constrained(2, 9, 5)) },
    ]
}

fn query_wires<F: ScalarField>() -> Vec<VectorSpec<F>> {
    let (inputs, wires, rng) = (3, 200, &mut seeded(1));
    let mut spec = |name, share| {
        let [l, a, b] = [inputs, 0, 0].map(|first| (first..wires).filter(|_| rng.gen_bool(share)).collect());
        VectorSpec {
            wires: Some(QueryWires { l, a, b }),
            ..VectorSpec::new(name, constrained(inputs, wires, 40))
        }
    };
    vec![spec("a point for half of the wires", 0.5), spec("a point for every wire", 1.0)]
}

/// A distribution of witness values, with its name.
type Skew<F> = (&'static str, fn(&mut StdRng) -> F);

fn skews<F: ScalarField>() -> [Skew<F>; 9] {
    [
        ("all zero", |_| F::ZERO),
        ("all one", |_| F::ONE),
        ("all bits", |rng| F::from(rng.gen_range(0..2))),
        ("all equal", |_| F::ROOT_OF_UNITY),
        ("all -1", |_| -F::ONE),
        ("all small", |rng| F::from(rng.gen_range(2..256))),
        ("one huge bucket", |rng| if rng.gen_ratio(9, 10) { F::DELTA } else { F::random(rng) }),
        // These sit on each side of the point at which a signed digit borrows, whatever the window.
        ("powers of two", |rng| F::from(2).pow_vartime([rng.gen_range(1..F::NUM_BITS.into())])),
        ("runs of ones", |rng| F::from(2).pow_vartime([rng.gen_range(2..F::NUM_BITS.into())]) - F::ONE),
    ]
}

fn skewed<F: ScalarField>(wires: usize) -> [VectorSpec<F>; 9] {
    skews().map(|(name, value)| {
        let rng = &mut seeded(wires);
        let values = (1..wires).map(|_| value(rng)).collect();
        let mut instance = Instance::new(2, values).with_random_constraints(50, rng);
        instance.constrain(random_row(wires * 3 / 4, wires, rng), random_row(wires / 2, wires, rng));
        VectorSpec::new(format_args!("{wires} wires, {name}"), instance)
    })
}

/// Full-width witnesses alternate with skewed ones, to expose buffers that a backend fails to clear between proofs.
fn sequence<F: ScalarField>() -> VectorSpec<F> {
    let rng = &mut seeded(1);
    let instance = Instance::random(2, 120, rng);
    let count = instance.values.len() - 1;
    let pair = |(_, value): &Skew<F>| [(0..count).map(|_| value(rng)).collect(), mixed_values(count, rng)];
    let later_values = skews()[..5].iter().flat_map(pair).collect();
    VectorSpec { later_values, ..VectorSpec::new("skewed and full witnesses in turn", instance) }
}

/// Equal values put all of a query's points in one bucket, or in the sum of the wires that are 1.
fn collisions<F: ScalarField>(wires: usize, points: PointPattern) -> [VectorSpec<F>; 3] {
    let rng = &mut seeded(wires);
    let witnesses = [
        ("all one", vec![F::ONE; wires - 1]),
        ("all equal", vec![F::DELTA; wires - 1]),
        ("mixed", mixed_values(wires - 1, rng)),
    ];
    let only = if points == PointPattern::AllInfinite { "only infinity, " } else { "" };
    witnesses.map(|(name, values)| {
        let mut instance = Instance::new(1, values).with_random_constraints(wires / 4, rng);
        instance.constrain(random_row(wires, wires, rng), random_row(wires, wires, rng));
        VectorSpec { points, ..VectorSpec::new(format_args!("{only}{wires} wires, {name}"), instance) }
    })
}
