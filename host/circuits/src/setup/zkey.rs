//! A key as snarkjs writes it.

use super::file::KeyWriter;
use super::{Result, Secrets, SetupError, inverse, qap};
use crate::r1cs::{R1csView, terms};
use ff::{Field, PrimeField};
use proofrack_groth16::curve::{SNARKJS_GENERATOR, root_of_unity};
use proofrack_plugin_api::Scalar;
use proofrack_plugin_api::curve::{Curve, Point, ScalarField};
use rayon::prelude::*;
use std::os::unix::fs::FileExt;

const SECTIONS: u32 = 10;
const GROTH16: u32 = 1;

/// A term's matrix, row and wire, and then its coefficient.
const TERM_BYTES: usize = 12 + size_of::<Scalar>();

/// The rows of one write: few enough that their bytes are still in the cache.
const ROWS_IN_A_WRITE: usize = 4096;

pub(super) fn write<C: Curve>(
    r1cs: R1csView<'_>,
    secrets: Secrets<C::Scalar>,
    mut file: KeyWriter<'_>,
) -> Result<()> {
    let Secrets { tau, alpha, beta, gamma, delta } = secrets;
    let generator = C::Scalar::from(SNARKJS_GENERATOR);
    let qap::Evaluation { columns: [a, b, c], domain, .. } = secrets.evaluate(r1cs, generator)?;
    let (ic, l) = c.split_at(r1cs.inputs);
    // a·b − c has degree below 2n, and is zero on the even half of the domain of that size. So H is the
    // Lagrange basis of the odd half, over δ.
    let shift = root_of_unity(generator, domain.ilog2() + 1).ok_or(qap::TOO_LARGE)?;
    let domain_word = u32::try_from(domain).map_err(|_| qap::TOO_LARGE)?;
    let size_inverse = C::Scalar::TWO_INV.pow_vartime([u64::from(domain.ilog2()) + 1]);
    let factor = (tau.pow_vartime([2 * domain as u64]) - C::Scalar::ONE) * size_inverse * inverse(delta);
    let h = qap::lagrange(tau * inverse(shift), shift.square(), factor, domain);

    file.bytes(&[*b"zkey", 1u32.to_le_bytes(), SECTIONS.to_le_bytes()].concat())?;
    section(&mut file, 1, 4)?;
    file.bytes(&GROTH16.to_le_bytes())?;

    let mut header = Vec::new();
    for modulus in [r1cs.curve.base_modulus(), &r1cs.curve.modulus().limbs] {
        header.extend((size_of_val(modulus) as u32).to_le_bytes());
        encode(modulus, &mut header);
    }
    header.extend([r1cs.wires as u32, r1cs.inputs as u32 - 1, domain_word].map(u32::to_le_bytes).concat());
    section(&mut file, 2, header.len() + 3 * 8 * (C::G1::LIMBS + C::G2::LIMBS))?;
    file.bytes(&header)?;
    file.points::<C::G1>(&[alpha, beta], encode)?;
    file.points::<C::G2>(&[beta, gamma], encode)?;
    file.points::<C::G1>(&[delta], encode)?;
    file.points::<C::G2>(&[delta], encode)?;

    list::<C::G1>(&mut file, 3, ic)?;
    matrices::<C::Scalar>(&mut file, r1cs)?;
    list::<C::G1>(&mut file, 5, &a)?;
    list::<C::G1>(&mut file, 6, &b)?;
    list::<C::G2>(&mut file, 7, &b)?;
    list::<C::G1>(&mut file, 8, l)?;
    list::<C::G1>(&mut file, 9, &h)?;
    // The ceremony's record: room for the circuit's hash, and a count of no contributions.
    section(&mut file, 10, 64 + 4)?;
    file.bytes(&[0; 64 + 4])?;
    file.finish()
}

fn encode(limbs: &[u64], bytes: &mut Vec<u8>) {
    limbs.iter().for_each(|limb| bytes.extend(limb.to_le_bytes()));
}

fn section(file: &mut KeyWriter<'_>, id: u32, bytes: usize) -> Result<()> {
    file.bytes(&[&id.to_le_bytes()[..], &(bytes as u64).to_le_bytes()].concat())
}

fn list<P>(file: &mut KeyWriter<'_>, id: u32, scalars: &[P::Scalar]) -> Result<()>
where
    P: Point<Scalar: ScalarField>,
{
    section(file, id, scalars.len() * 8 * P::LIMBS)?;
    file.points::<P>(scalars, encode)
}

/// The terms of A and B, row by row, and then the rows that bind the inputs. A coefficient c is stored
/// as c·R² mod r, where R = 2²⁵⁶.
fn matrices<F: ScalarField>(file: &mut KeyWriter<'_>, r1cs: R1csView<'_>) -> Result<()> {
    let ([a, b, _], r_squared) = (r1cs.matrices, F::from(2).pow_vartime([512]));
    let store =
        |plain| (F::from_scalar(plain).expect("the circuit has been checked") * r_squared).to_scalar();
    let dictionary: Vec<Scalar> = r1cs.coefficients.par_iter().map(store).collect();
    let push = |bytes: &mut Vec<u8>, place: [usize; 3], stored: &Scalar| {
        place.iter().for_each(|&index| bytes.extend((index as u32).to_le_bytes()));
        encode(&stored.limbs, bytes);
    };
    let terms_before = |row| terms(a, 0..row).len() + terms(b, 0..row).len();
    let count = terms_before(r1cs.constraints) + r1cs.inputs;
    let count_word =
        u32::try_from(count).map_err(|_| SetupError::Circuit("has too many terms for a zkey"))?;
    section(file, 4, 4 + count * TERM_BYTES)?;
    file.bytes(&count_word.to_le_bytes())?;

    file.append_with(terms_before(r1cs.constraints) * TERM_BYTES, |file, start| {
        let firsts = (0..r1cs.constraints).into_par_iter().step_by(ROWS_IN_A_WRITE);
        firsts.try_for_each_init(Vec::new, |bytes, first| {
            bytes.clear();
            for row in first..r1cs.constraints.min(first + ROWS_IN_A_WRITE) {
                for (m, matrix) in [a, b].into_iter().enumerate() {
                    for term in terms(matrix, row..row + 1) {
                        let stored = &dictionary[matrix.coefficients[term] as usize];
                        push(bytes, [m, row, matrix.wires[term] as usize], stored);
                    }
                }
            }
            file.write_all_at(bytes, start + (terms_before(first) * TERM_BYTES) as u64)
        })
    })?;
    let (mut binding, one) = (Vec::new(), r_squared.to_scalar());
    (0..r1cs.inputs).for_each(|input| push(&mut binding, [0, r1cs.constraints + input, input], &one));
    file.bytes(&binding)
}
