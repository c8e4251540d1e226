//! A witness as it is sent to a service or a farm: a `.wtns` file's bytes, or the packed form behind a header.
//!
//! The header is `pack`, then the version, the curve's number in the ABI and the wires, each a
//! little-endian u32.

use super::{Packer, Witness, no_room};
use crate::container::{SCALAR_BYTES, u32_at};
use crate::scalar::{is_below, scalar_from_le};
use crate::sealed::Unsealed;
use crate::{Error, Result, Source, Wtns};
use proofrack_groth16::CurveKind;
use proofrack_plugin_api::{self as api, Scalar};

const MAGIC: [u8; 4] = *b"pack";
const VERSION: u32 = 1;
const HEADER_BYTES: usize = 16;

impl Witness {
    /// The packed form, for [`Witness::from_message`] in any later version.
    pub fn to_message(&self) -> Vec<u8> {
        let fields = [VERSION, self.sizes.curve.id(), self.sizes.wires as u32].map(u32::to_le_bytes);
        [&MAGIC, fields.as_flattened(), self.memory.bytes()].concat()
    }

    /// The most bytes that a witness of so many wires has in either form, with room for a file's other sections.
    pub fn largest_message(wires: usize) -> usize {
        (4 << 10) + 2 * wires.div_ceil(64) * 8 + wires * SCALAR_BYTES
    }

    /// Checks and takes a witness in either form. Its shared memory is overwritten when it is dropped.
    pub fn from_message(name: &str, message: Vec<u8>) -> Result<Self> {
        let packer = match message.starts_with(&MAGIC) {
            true => unpack(name, &message)?,
            false if message.trim_ascii_start().starts_with(b"[") => {
                let advice = "`proofrack submit` takes a JSON witness, and sends it packed";
                return Err(Error::new(name, format_args!("this is JSON, not a witness (.wtns): {advice}")));
            }
            false => Wtns::open(Source::in_memory(name, message))?.pack()?,
        };
        packer.finish_with(name, Unsealed::seal_until_wiped).map_err(|cause| no_room(name, cause))
    }
}

fn unpack(name: &str, message: &[u8]) -> Result<Packer> {
    let invalid = |cause: &str| Error::new(name, cause);
    let cut_short = || invalid("the packed witness is cut short");
    let (header, rest) = message.split_at_checked(HEADER_BYTES).ok_or_else(cut_short)?;
    let [version, curve, wires] = [4, 8, 12].map(|offset| u32_at(header, offset));
    if version != VERSION {
        return Err(invalid(&format!("version {version} of the packed form is not supported")));
    }
    let curve = CurveKind::from_id(curve).ok_or_else(|| invalid("it was made for an unknown curve"))?;
    let words = (wires as usize).div_ceil(64);
    let split = rest.split_at_checked(2 * words * 8).filter(|(_, values)| values.len() % SCALAR_BYTES == 0);
    let (bitmaps, values) = split.ok_or_else(cut_short)?;
    let bitmaps: Vec<u64> = bitmaps.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
    let values: Vec<Scalar> = values.chunks_exact(SCALAR_BYTES).map(scalar_from_le).collect();

    let (ones, wide) = bitmaps.split_at(words);
    let packed =
        api::Witness::new(wires as usize, ones, wide, &values).map_err(|cause| Error::new(name, cause))?;
    if ones.first().is_none_or(|word| word & 1 == 0) {
        return Err(invalid("wire 0 must be the constant 1"));
    }
    let modulus = curve.modulus();
    if !values.iter().all(|value| is_below(&Scalar::from(1), value) && is_below(value, &modulus)) {
        return Err(invalid("a value is not between 1 and the field's modulus"));
    }
    Packer::of(curve, packed).map_err(|cause| no_room(name, cause))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The wires 1, 0, 7, 1 on BLS12-381, as version 1 has them for ever.
    fn message() -> Vec<u8> {
        let words: [u64; 6] = [0b1001, 0b0100, 7, 0, 0, 0];
        [b"pack\x01\0\0\0\x01\0\0\0\x04\0\0\0", words.map(u64::to_le_bytes).as_flattened()].concat()
    }

    #[test]
    fn a_packed_witness_arrives_as_it_left() {
        let witness = Witness::from_message("w", message()).unwrap();
        assert!(witness.view().iter().eq([1, 0, 7, 1].map(Scalar::from)));
        assert_eq!((witness.sizes().curve, witness.to_message()), (CurveKind::Bls12_381, message()));
    }

    #[test]
    fn every_cut_and_every_broken_rule_is_refused() {
        assert!((0..message().len()).all(|end| Witness::from_message("w", message()[..end].into()).is_err()));
        for (offset, byte, words) in [
            (4, 2, "version 2"),
            (8, 0, "unknown curve"),
            (15, 255, "cut short"),
            (16, 0b1000, "wire 0"),
            (16, 0b1101, "both bitmaps"),
            (16, 0b10001, "4 bits"),
            (32, 1, "between 1 and"),
            (63, 255, "between 1 and"),
        ] {
            let mut message = message();
            message[offset] = byte;
            let error = Witness::from_message("w", message).err().unwrap().to_string();
            assert!(error.contains(words), "{error}");
        }
    }
}
