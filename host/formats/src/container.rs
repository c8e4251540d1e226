//! The iden3 container: a magic word, a version, and numbered sections in any order.

use crate::scalar::scalar_from_le;
use crate::signature::Signature;
use crate::{Result, Source};
use proofrack_groth16::CurveKind;
use std::ops::Range;

/// Real files have about ten sections. The limit keeps a damaged count from costing time.
const MAX_SECTIONS: u32 = 1024;

/// The bytes of a scalar.
pub(crate) const SCALAR_BYTES: usize = 32;

pub(crate) fn u32_at(bytes: &[u8], offset: usize) -> u32 {
    u32::from_le(bytemuck::pod_read_unaligned(&bytes[offset..offset + 4]))
}

/// Where a file's sections lie.
pub(crate) struct Container<'a> {
    source: &'a Source,
    sections: Vec<(u32, Range<u64>)>,
}

impl<'a> Container<'a> {
    pub(crate) fn open(source: &'a Source, magic: &[u8; 4], version: u32, kind: &str) -> Result<Self> {
        // A witness graph starts with the magic word of a witness.
        let is_foreign = Signature::of(source).is_some_and(|found| found.advice.is_some());
        if is_foreign || !magic.starts_with(&source.read(0, source.bytes().min(4), "its header")?) {
            return Err(source.is_not(kind));
        }
        let header = source.read(0, 12, "its header")?;
        let (found, count) = (u32_at(&header, 4), u32_at(&header, 8));
        if !(1..=version).contains(&found) {
            return Err(source.error(format_args!("version {found} of the format is not supported")));
        }
        if count > MAX_SECTIONS {
            return Err(source.error(format_args!("the header is damaged: it claims {count} sections")));
        }
        let (mut sections, mut offset) = (Vec::new(), 12);
        for _ in 0..count {
            let header = source.read(offset, 12, "the next section")?;
            let (id, bytes) = (u32_at(&header, 0), u64::from_le(bytemuck::pod_read_unaligned(&header[4..])));
            let end = (offset + 12).saturating_add(bytes);
            source.require(end, format_args!("section {id}"))?;
            sections.push((id, offset + 12..end));
            offset = end;
        }
        Ok(Self { source, sections })
    }

    pub(crate) fn has(&self, id: u32) -> bool {
        self.sections.iter().any(|(found, _)| *found == id)
    }

    pub(crate) fn section(&self, id: u32) -> Result<Range<u64>> {
        let mut matches = self.sections.iter().filter(|(found, _)| *found == id);
        match (matches.next(), matches.next()) {
            (Some((_, range)), None) => Ok(range.clone()),
            (None, _) => Err(self.source.error(format_args!("section {id} is missing"))),
            _ => Err(self.source.error(format_args!("section {id} occurs twice"))),
        }
    }

    /// Reads section 1 of a circuit or witness: the field, and the `rest` bytes that follow it.
    pub(crate) fn header(&self, rest: usize) -> Result<(CurveKind, Vec<u8>)> {
        let (source, range, field) = (self.source, self.section(1)?, 4 + SCALAR_BYTES);
        let wanted = (field + rest) as u64;
        let mut header = source.read(range.start, wanted.min(range.end - range.start), "its header")?;
        if header.len() >= 4 && u32_at(&header, 0) as usize != SCALAR_BYTES {
            let bytes = u32_at(&header, 0);
            return Err(source.error(format_args!("its field has {bytes}-byte elements, not {SCALAR_BYTES}")));
        }
        if header.len() < field + rest {
            return Err(source.error("its header section is too short"));
        }
        let modulus = scalar_from_le(&header[4..field]);
        let Some(curve) = CurveKind::ALL.into_iter().find(|curve| curve.modulus() == modulus) else {
            return Err(source.error(
                "its field is neither BN254's nor BLS12-381's; compile the circuit with circom's default prime, \
                 or with `--prime bls12381`",
            ));
        };
        Ok((curve, header.split_off(field)))
    }
}
