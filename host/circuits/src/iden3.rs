//! Writers for the `.r1cs` and `.wtns` files of circom and snarkjs.

use crate::r1cs::{R1csView, terms};
use proofrack_groth16::CurveKind;
use proofrack_plugin_api::{Scalar, Witness};
use std::io::{self, BufWriter, Write};

const SCALAR_BYTES: usize = 32;

/// Writes a circuit as an `.r1cs` file. Every public wire is listed as an input, and labels are wires.
pub fn write_r1cs(r1cs: R1csView<'_>, out: impl Write) -> io::Result<()> {
    let R1csView { inputs, wires, constraints, .. } = r1cs;
    let mut out = ContainerWriter::start(out, b"r1cs", 1, 3)?;

    out.section(1, 4 + SCALAR_BYTES + 4 * 4 + 8 + 4)?;
    out.field(r1cs.curve)?;
    let (public_outputs, public_inputs, private_inputs) = (0, inputs - 1, 0);
    [wires, public_outputs, public_inputs, private_inputs]
        .into_iter()
        .try_for_each(|count| out.u32(count))?;
    out.u64(wires)?;
    out.u32(constraints)?;

    let all_terms: usize = r1cs.matrices.iter().map(|&matrix| terms(matrix, 0..constraints).len()).sum();
    out.section(2, 3 * 4 * constraints + (4 + SCALAR_BYTES) * all_terms)?;
    for (row, matrix) in (0..constraints).flat_map(|row| r1cs.matrices.map(|matrix| (row, matrix))) {
        let terms = terms(matrix, row..row + 1);
        out.u32(terms.len())?;
        for term in terms {
            out.u32(matrix.wires[term] as usize)?;
            out.scalar(r1cs.coefficients[matrix.coefficients[term] as usize])?;
        }
    }

    out.section(3, 8 * wires)?;
    (0..wires).try_for_each(|wire| out.u64(wire))?;
    out.0.flush()
}

/// Writes a witness on BLS12-381 as a `.wtns` file.
pub fn write_wtns(witness: Witness<'_>, out: impl Write) -> io::Result<()> {
    write_wtns_on(CurveKind::Bls12_381, witness, out)
}

/// Writes a witness as a `.wtns` file.
pub fn write_wtns_on(curve: CurveKind, witness: Witness<'_>, out: impl Write) -> io::Result<()> {
    let mut out = ContainerWriter::start(out, b"wtns", 2, 2)?;
    out.section(1, 4 + SCALAR_BYTES + 4)?;
    out.field(curve)?;
    out.u32(witness.wires())?;
    out.section(2, SCALAR_BYTES * witness.wires())?;
    witness.iter().try_for_each(|value| out.scalar(value))?;
    out.0.flush()
}

/// The framing that both formats share. Everything in it is little-endian.
struct ContainerWriter<W: Write>(BufWriter<W>);

impl<W: Write> ContainerWriter<W> {
    fn start(out: W, magic: &[u8; 4], version: usize, sections: usize) -> io::Result<Self> {
        let mut out = Self(BufWriter::with_capacity(1 << 20, out));
        out.0.write_all(magic)?;
        out.u32(version)?;
        out.u32(sections)?;
        Ok(out)
    }

    fn section(&mut self, id: usize, bytes: usize) -> io::Result<()> {
        self.u32(id)?;
        self.u64(bytes)
    }

    fn field(&mut self, curve: CurveKind) -> io::Result<()> {
        self.u32(SCALAR_BYTES)?;
        self.scalar(curve.modulus())
    }

    fn scalar(&mut self, value: Scalar) -> io::Result<()> {
        self.0.write_all(value.limbs.map(u64::to_le_bytes).as_flattened())
    }

    fn u32(&mut self, count: usize) -> io::Result<()> {
        let too_large = |_| io::Error::other(format!("the format cannot hold a count of {count}"));
        self.0.write_all(&u32::try_from(count).map_err(too_large)?.to_le_bytes())
    }

    fn u64(&mut self, count: usize) -> io::Result<()> {
        self.0.write_all(&(count as u64).to_le_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::tests::TwiceSquare;
    use crate::{record, synthesize};

    fn words(words: &[u32]) -> Vec<u8> {
        words.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    fn scalar(value: u32) -> Vec<u8> {
        words(&[value, 0, 0, 0, 0, 0, 0, 0])
    }

    #[test]
    fn an_r1cs_file_has_the_header_the_constraints_and_the_labels() {
        let mut file = Vec::new();
        write_r1cs(record(TwiceSquare(None)).unwrap().view(), &mut file).unwrap();
        let row = |wire, coefficient| [words(&[1, wire]), scalar(coefficient)].concat();
        let expected = [
            [b"r1cs".to_vec(), words(&[1, 3])].concat(),
            [words(&[1, 64, 0, 32]), blstrs::Scalar::char().to_vec(), words(&[4, 0, 1, 0, 4, 0, 1])].concat(),
            [words(&[2, 120, 0]), row(2, 1), row(2, 2), row(1, 1)].concat(),
            words(&[3, 32, 0, 0, 0, 1, 0, 2, 0, 3, 0]),
        ];
        assert_eq!(file, expected.concat());
    }

    #[test]
    fn a_wtns_file_has_the_header_and_every_value() {
        let mut file = Vec::new();
        write_wtns(synthesize(TwiceSquare(Some(3))).unwrap().view(), &mut file).unwrap();
        let expected = [
            [b"wtns".to_vec(), words(&[2, 2])].concat(),
            [words(&[1, 40, 0, 32]), blstrs::Scalar::char().to_vec(), words(&[4])].concat(),
            [words(&[2, 128, 0]), [1, 18, 3, 1].map(scalar).concat()].concat(),
        ];
        assert_eq!(file, expected.concat());
    }
}
