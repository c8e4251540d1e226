//! Keys for tests and benchmarks, as bellperson's parameter files or snarkjs' zkeys.

mod file;
mod params;
mod qap;
mod zkey;

use crate::R1csView;
use file::KeyWriter;
use proofrack_groth16::on_curve;
use proofrack_plugin_api::curve::ScalarField;
use proofrack_plugin_api::{self as api, FixedBase};
use rand::rngs::OsRng;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha12Rng;
use rayon::prelude::*;
use std::fs::File;
use std::io;

/// The most scalars in one multiplication: enough to fill a GPU, in two buffers of 400 MB at most.
const BATCH: usize = 1 << 21;

/// The secrets behind a key. Whoever knows them can forge proofs, so such a key is only for tests.
pub struct Trapdoor {
    rng: ChaCha12Rng,
    has_phase_2: bool,
}

#[derive(Clone, Copy)]
struct Secrets<F> {
    tau: F,
    alpha: F,
    beta: F,
    gamma: F,
    delta: F,
}

impl Trapdoor {
    /// Secrets from the operating system.
    pub fn random() -> Self {
        Self { rng: ChaCha12Rng::from_seed(OsRng.r#gen()), has_phase_2: true }
    }

    /// Secrets that anyone can repeat, for a key that is the same each time.
    pub fn from_seed(seed: u64) -> Self {
        Self { rng: ChaCha12Rng::seed_from_u64(seed), has_phase_2: true }
    }

    /// With γ = δ = 1, as snarkjs leaves a key before its first contribution. Anyone can forge proofs for that key.
    pub fn without_phase_2(self) -> Self {
        Self { has_phase_2: false, ..self }
    }

    fn secrets<F: ScalarField>(&self) -> Secrets<F> {
        let mut rng = self.rng.clone();
        let [tau, alpha, beta, gamma, delta] = std::array::from_fn(|_| F::random(&mut rng));
        let [gamma, delta] = if self.has_phase_2 { [gamma, delta] } else { [F::ONE; 2] };
        Secrets { tau, alpha, beta, gamma, delta }
    }
}

impl<F: ScalarField> Secrets<F> {
    /// The QAP's polynomials at τ, with the column of C replaced by the scalars of IC and then those of L.
    fn evaluate(&self, r1cs: R1csView<'_>, generator: F) -> Result<qap::Evaluation<F>, SetupError> {
        let mut at_tau = qap::evaluate(r1cs, self.tau, generator)?;
        let ([a, b, c], [gamma_inverse, delta_inverse]) =
            (&mut at_tau.columns, [self.gamma, self.delta].map(inverse));
        c.par_iter_mut().enumerate().for_each(|(wire, c)| {
            let divisor = if wire < r1cs.inputs { gamma_inverse } else { delta_inverse };
            *c = (self.beta * a[wire] + self.alpha * b[wire] + *c) * divisor;
        });
        Ok(at_tau)
    }
}

fn inverse<F: ScalarField>(value: F) -> F {
    value.invert().expect("a random scalar or a root of unity is not zero")
}

type Result<T, E = SetupError> = std::result::Result<T, E>;

/// Why no key was made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// The circuit's parts disagree, or it is too small or too large for a key.
    #[error("the circuit {0}")]
    Circuit(&'static str),
    /// The multiplication failed, or gave a wrong point.
    #[error("fixed-base multiplication failed: {0}")]
    Multiply(api::Error),
    /// The file could not be written.
    #[error("cannot write the key: {0}")]
    Write(#[from] io::Error),
}

/// Writes a parameter file for a circuit on BLS12-381 into `file`, replacing what it held.
///
/// `multiply` does nearly all of the work, a few million scalars at a time, on the calling thread. The
/// rest runs on the current rayon pool, and each batch is written while the next is multiplied.
///
/// A private wire that no constraint uses gets infinity in the L query, and bellperson refuses such a key.
pub fn write_test_key(
    r1cs: R1csView<'_>,
    trapdoor: &Trapdoor,
    file: &File,
    mut multiply: impl FnMut(FixedBase<'_>) -> api::Result<()>,
) -> Result<(), SetupError> {
    params::write(r1cs, trapdoor, KeyWriter::new(file, BATCH, &mut multiply))
}

/// As [`write_test_key`], but a zkey, on either curve. snarkjs proves with it. It records no ceremony.
pub fn write_test_zkey(
    r1cs: R1csView<'_>,
    trapdoor: &Trapdoor,
    file: &File,
    mut multiply: impl FnMut(FixedBase<'_>) -> api::Result<()>,
) -> Result<(), SetupError> {
    let writer = KeyWriter::new(file, BATCH, &mut multiply);
    on_curve!(r1cs.curve, C => zkey::write::<C>(r1cs, trapdoor.secrets(), writer))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::tests::TwiceSquare;
    use crate::{Workload, record};
    use bellperson::groth16::{self, Parameters};
    use blstrs::{Bls12, G1Affine, G1Projective, G2Affine, G2Projective, Scalar as Fr};
    use ff::Field;
    use group::{Curve, Group};
    use proofrack_plugin_api::curve::Point;
    use std::io::{Read, Write};

    fn naive(task: FixedBase<'_>) -> api::Result<()> {
        fn run<P: Point<Scalar = Fr>>(task: FixedBase<'_>) -> api::Result<()> {
            for (scalar, out) in task.scalars.iter().zip(task.out.chunks_mut(P::LIMBS)) {
                (P::from_limbs(task.base) * Fr::from_scalar(scalar)?).to_affine().write_limbs(out);
            }
            Ok(())
        }
        if task.in_g2 { run::<G2Affine>(task) } else { run::<G1Affine>(task) }
    }

    fn contents(mut file: File) -> Vec<u8> {
        let mut bytes = Vec::new();
        io::Seek::rewind(&mut file).and_then(|()| file.read_to_end(&mut bytes)).unwrap();
        bytes
    }

    #[test]
    fn the_file_equals_bellpersons_for_the_same_trapdoor_whatever_the_batch() {
        let workload: Workload = "dense:7".parse().unwrap();
        let Secrets { tau, alpha, beta, gamma, delta } = Trapdoor::from_seed(1).secrets();
        let (g1, g2, mut expected) = (G1Projective::generator(), G2Projective::generator(), Vec::new());
        let key = groth16::generate_parameters::<Bls12, _>(workload, g1, g2, alpha, beta, gamma, delta, tau);
        key.unwrap().write(&mut expected).unwrap();
        for batch in [50, BATCH] {
            let mut file = tempfile::tempfile().unwrap();
            file.write_all(&[1; 1 << 17]).unwrap();
            params::write(
                workload.r1cs().view(),
                &Trapdoor::from_seed(1),
                KeyWriter::new(&file, batch, &mut naive),
            )
            .unwrap();
            assert!(contents(file) == expected, "batches of {batch}");
        }
    }

    #[test]
    fn bellperson_proves_with_a_key_from_a_random_trapdoor() {
        let (workload, file): (Workload, _) = ("dense:6".parse().unwrap(), tempfile::tempfile().unwrap());
        write_test_key(workload.r1cs().view(), &Trapdoor::random(), &file, naive).unwrap();
        let key = Parameters::<Bls12>::read(&contents(file)[..], true).unwrap();
        let proof = groth16::create_random_proof(workload, &key, &mut OsRng).unwrap();
        let public = workload.witness().view().expand::<Fr>().unwrap()[1];
        let verify =
            |input| groth16::verify_proof(&groth16::prepare_verifying_key(&key.vk), &proof, &[input]);
        assert!(verify(public).unwrap() && !verify(public + Fr::ONE).unwrap());
    }

    #[test]
    fn each_failure_names_its_cause() {
        let (r1cs, file) = (record(TwiceSquare(None)).unwrap(), tempfile::tempfile().unwrap());
        let r1cs = r1cs.view();
        let error = |r1cs, file, multiply: fn(FixedBase<'_>) -> api::Result<()>| {
            write_test_key(r1cs, &Trapdoor::from_seed(1), file, multiply).unwrap_err().to_string()
        };
        assert!(error(R1csView { wires: 2, ..r1cs }, &file, naive).contains("names a wire"));
        assert!(error(R1csView { coefficients: &[], ..r1cs }, &file, naive).contains("coefficient"));
        assert!(error(R1csView { constraints: 2, ..r1cs }, &file, naive).contains("row offsets"));
        assert!(
            error(R1csView { constraints: 0, inputs: 1, ..r1cs }, &file, naive).contains("no constraints")
        );
        assert!(error(R1csView { inputs: 0, ..r1cs }, &file, naive).contains("inputs"));
        let curve = proofrack_groth16::CurveKind::Bn254;
        assert!(error(R1csView { curve, ..r1cs }, &file, naive).contains("BLS12-381"));
        assert!(error(r1cs, &file, |_| Err(api::Error::failed("no device"))).contains("no device"));
        assert!(error(r1cs, &file, |_| Ok(())).contains("wrong point"));
        assert!(error(r1cs, &File::open("Cargo.toml").unwrap(), naive).contains("cannot write"));
    }
}
