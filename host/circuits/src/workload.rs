//! The circuits that benchmarks prove.

mod dense;
mod sha256;

use crate::{R1cs, witness};
use bellperson::{Circuit, ConstraintSystem, SynthesisError};
use blstrs::Scalar as Fr;
use proofrack_groth16::{CurveKind, on_curve};
use proofrack_plugin_api::PackedWitness;
use proofrack_plugin_api::curve::Curve;
use std::fmt;
use std::str::FromStr;

/// Wires are numbered with 32 bits, and no machine holds the key of a larger domain.
const MAX_LOG_DOMAIN: u32 = 30;

/// In this many rows and this share of them, whole links of a chain still fill more than half of the domain.
const MIN_LOG_DOMAIN_TO_FILL_PARTLY: u32 = 20;
const MIN_PERCENT: usize = 55;

const INFALLIBLE: &str = "a workload has every value, and fewer than 2³² wires";

/// A circuit that nearly fills a domain of 2ᴷ rows, and a seed for its witness. It is parsed from:
///
/// - `sha256:K`, a chain of SHA-256 compressions, in which every private wire is a bit;
/// - `dense:K`, a chain of fifth powers, in which every private wire is a full-width scalar.
///
/// From K = 20 on, `sha256:K@P` and `dense:K@P` fill only P percent of the domain, from 55 up.
///
/// It is on BLS12-381 unless [`Workload::on`] chooses another curve. Its bellperson `Circuit` is always on BLS12-381.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Workload {
    shape: Shape,
    curve: CurveKind,
    log_domain: u32,
    percent: usize,
    seed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Shape {
    Sha256,
    Dense,
}

/// Text that names no [`Workload`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "`{0}` is not a workload: use sha256:{sha256} to sha256:{MAX_LOG_DOMAIN}, or dense:{dense} to dense:{MAX_LOG_DOMAIN}. \
     From {MIN_LOG_DOMAIN_TO_FILL_PARTLY} on, a suffix of @{MIN_PERCENT} to @100 fills that percentage of the domain",
    sha256 = sha256::MIN_LOG_DOMAIN,
    dense = dense::MIN_LOG_DOMAIN
)]
pub struct UnknownWorkload(String);

impl Workload {
    /// The seed of a workload that was just parsed.
    pub const DEFAULT_SEED: u64 = 7;

    /// The same circuit with another witness.
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The same shape of circuit over another curve's scalars.
    pub fn on(self, curve: CurveKind) -> Self {
        Self { curve, ..self }
    }

    /// The curve.
    pub fn curve(self) -> CurveKind {
        self.curve
    }

    /// K, log₂ of the domain's size.
    pub fn log_domain(self) -> u32 {
        self.log_domain
    }

    /// The rows that it may fill.
    fn rows(self) -> usize {
        (self.percent << self.log_domain) / 100
    }

    /// The matrices that [`record`](crate::record()) would give, built much faster by repeating rows.
    pub fn r1cs(self) -> R1cs {
        on_curve!(self.curve, C => match self.shape {
            Shape::Sha256 => sha256::Chain::sized_for(self).r1cs::<C>(),
            Shape::Dense => dense::Chain::sized_for(self).r1cs::<C>(),
        })
        .expect(INFALLIBLE)
    }

    /// The witness that [`synthesize`](crate::synthesize) would give, on the current rayon pool where that helps.
    pub fn witness(self) -> PackedWitness {
        on_curve!(self.curve, C => match self.shape {
            Shape::Sha256 => sha256::Chain::sized_for(self).witness::<<C as Curve>::Scalar>(),
            Shape::Dense => witness::generate::<<C as Curve>::Scalar, false>(dense::Chain::sized_for(self)),
        })
        .expect(INFALLIBLE)
    }
}

impl Circuit<Fr> for Workload {
    fn synthesize<CS: ConstraintSystem<Fr>>(self, cs: &mut CS) -> Result<(), SynthesisError> {
        match self.shape {
            Shape::Sha256 => sha256::Chain::sized_for(self).synthesize(cs),
            Shape::Dense => dense::Chain::sized_for(self).synthesize(cs),
        }
    }
}

impl FromStr for Workload {
    type Err = UnknownWorkload;

    fn from_str(text: &str) -> Result<Self, UnknownWorkload> {
        let (shape, smallest, size) = match text.split_once(':') {
            Some(("sha256", size)) => (Shape::Sha256, sha256::MIN_LOG_DOMAIN, size),
            Some(("dense", size)) => (Shape::Dense, dense::MIN_LOG_DOMAIN, size),
            _ => return Err(UnknownWorkload(text.into())),
        };
        let (smallest, (size, percent)) = match size.split_once('@') {
            Some(parts) => (MIN_LOG_DOMAIN_TO_FILL_PARTLY, parts),
            None => (smallest, (size, "100")),
        };
        let size = size.parse().ok().filter(|size| (smallest..=MAX_LOG_DOMAIN).contains(size));
        let percent = percent.parse().ok().filter(|percent| (MIN_PERCENT..=100).contains(percent));
        let (log_domain, percent) = size.zip(percent).ok_or_else(|| UnknownWorkload(text.into()))?;
        Ok(Self { shape, curve: CurveKind::Bls12_381, log_domain, percent, seed: Self::DEFAULT_SEED })
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.shape {
            Shape::Sha256 => write!(f, "sha256:{}", self.log_domain),
            Shape::Dense => write!(f, "dense:{}", self.log_domain),
        }?;
        if self.percent < 100 { write!(f, "@{}", self.percent) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{record, synthesize};
    use proofrack_plugin_api::curve::ScalarField;

    const SAMPLES: [&str; 6] = ["sha256:15", "sha256:16", "sha256:17", "dense:4", "dense:8", "dense:11"];

    fn samples() -> impl Iterator<Item = Workload> {
        SAMPLES.into_iter().map(|name| name.parse().unwrap())
    }

    #[test]
    fn the_short_cuts_equal_plain_synthesis() {
        for workload in samples() {
            assert!(workload.r1cs() == record(workload).unwrap(), "{workload}");
            assert!(workload.witness().view().iter().eq(synthesize(workload).unwrap().view().iter()));
        }
    }

    fn is_satisfied_by_each_seed<F: ScalarField>(workload: Workload) {
        let r1cs = workload.r1cs();
        let r1cs = r1cs.view();
        let dictionary: Vec<_> = r1cs.coefficients.iter().map(|k| F::from_scalar(k).unwrap()).collect();
        let witnesses = [1, 2].map(|seed| workload.with_seed(seed).witness().view().expand().unwrap());
        assert_ne!(witnesses[0][1], witnesses[1][1]);
        for (row, values) in (0..r1cs.constraints).flat_map(|row| witnesses.each_ref().map(|w| (row, w))) {
            let [a, b, c] = r1cs.matrices.map(|matrix| matrix.row_value(row, &dictionary, values));
            assert_eq!(a * b, c, "{workload}, row {row}");
        }
        assert_eq!((r1cs.constraints + r1cs.inputs).next_power_of_two(), 1 << workload.log_domain());
    }

    #[test]
    fn each_seed_gives_another_witness_that_satisfies_the_same_circuit() {
        for (workload, curve) in samples().flat_map(|workload| CurveKind::ALL.map(|curve| (workload, curve)))
        {
            on_curve!(curve, C => is_satisfied_by_each_seed::<<C as Curve>::Scalar>(workload.on(curve)));
        }
    }

    #[test]
    fn the_least_share_of_the_smallest_domain_still_needs_that_domain() {
        for name in ["sha256:20@55", "dense:20@55"] {
            let workload: Workload = name.parse().unwrap();
            assert_eq!(workload.to_string(), name);
            assert_eq!((workload.r1cs().view().constraints * 100 + (1 << 19)) >> 20, 55);
        }
    }

    #[test]
    fn names_survive_parsing_and_a_bad_one_gets_the_choices() {
        assert!(samples().map(|workload| workload.to_string()).eq(SAMPLES));
        for name in [
            "",
            "sha256",
            "sha256:14",
            "dense:3",
            "dense:31",
            "dense:x",
            "md5:20",
            "dense:19@60",
            "dense:20@54",
        ] {
            assert!(name.parse::<Workload>().unwrap_err().to_string().contains("sha256:15 to sha256:30"));
        }
    }
}
