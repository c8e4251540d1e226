//! A key as bellperson writes it.

use super::file::KeyWriter;
use super::{Result, Secrets, SetupError, Trapdoor, inverse, qap};
use crate::R1csView;
use blstrs::{G1Affine, G2Affine, Scalar as Fr};
use ff::{Field, PrimeField};
use group::UncompressedEncoding;
use proofrack_groth16::CurveKind;
use proofrack_plugin_api::curve::Point;
use rayon::prelude::*;

pub(super) fn write(r1cs: R1csView<'_>, trapdoor: &Trapdoor, mut file: KeyWriter<'_>) -> Result<()> {
    if r1cs.curve != CurveKind::Bls12_381 {
        return Err(SetupError::Circuit("is not on BLS12-381, the only curve of a parameter file"));
    }
    let secrets @ Secrets { tau, alpha, beta, gamma, delta } = trapdoor.secrets();
    let qap::Evaluation { columns: [a, b, c], domain, vanishing } =
        secrets.evaluate(r1cs, Fr::MULTIPLICATIVE_GENERATOR)?;
    let (ic, l) = c.split_at(r1cs.inputs);
    // A column is zero at a random point only when the matrix does not use its wire.
    let [a, b]: [Vec<_>; 2] =
        [a, b].map(|column| column.into_par_iter().filter(|&x| x != Fr::ZERO).collect());

    points::<G1Affine>(&mut file, &[alpha, beta])?;
    points::<G2Affine>(&mut file, &[beta, gamma])?;
    points::<G1Affine>(&mut file, &[delta])?;
    points::<G2Affine>(&mut file, &[delta])?;
    list::<G1Affine>(&mut file, ic)?;
    list::<G1Affine>(&mut file, &qap::powers(vanishing * inverse(delta), tau, domain - 1))?;
    list::<G1Affine>(&mut file, l)?;
    list::<G1Affine>(&mut file, &a)?;
    list::<G1Affine>(&mut file, &b)?;
    list::<G2Affine>(&mut file, &b)?;
    file.finish()
}

/// Appends the number of scalars, which is below 2³², and then their points.
fn list<P>(file: &mut KeyWriter<'_>, scalars: &[Fr]) -> Result<()>
where
    P: Point<Scalar = Fr> + UncompressedEncoding,
{
    file.bytes(&(scalars.len() as u32).to_be_bytes())?;
    points::<P>(file, scalars)
}

fn points<P>(file: &mut KeyWriter<'_>, scalars: &[Fr]) -> Result<()>
where
    P: Point<Scalar = Fr> + UncompressedEncoding,
{
    file.points::<P>(scalars, |limbs, bytes| bytes.extend(P::from_limbs(limbs).to_uncompressed().as_ref()))
}
