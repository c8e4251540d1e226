//! A prepared key: the queries H and L of a proving key, in the form `QUOTIENT_PREPARED`. All is little-endian.
//!
//! | Part | Content |
//! |---|---|
//! | Header | `prpk`, the version as u32, and the fingerprint of the proving key, which gives the curve and all sizes |
//! | Table | The CRC-32 of each block of 512 points. Only the last block may be shorter |
//! | Points | The n points of H, and then a point of L for each wire, as the ABI's limbs |
//!
//! The checksums are against accidents. Nothing here needs trust: wrong points give a proof that does not verify.

mod write;

pub use write::PreparedWriter;

use super::ProvingKey;
use super::list::check_limbs;
use crate::container::u32_at;
use crate::{Result, Source};
use proofrack_groth16::{CurveKind, VerifyingKey};
use proofrack_plugin_api::Query;
use rayon::prelude::*;
use sha2::{Digest, Sha256};
use std::ops::Range;

pub(crate) const MAGIC: [u8; 4] = *b"prpk";
const VERSION: u32 = 1;
const HEADER_BYTES: u64 = 40;
const BLOCK_POINTS: usize = 512;

/// How many evenly spaced points of H, and of L, the fingerprint covers.
const SAMPLED_POINTS: usize = 64;

/// Where the parts of one key's file are.
#[derive(Clone, Copy)]
struct Layout {
    curve: CurveKind,
    domain: usize,
    wires: usize,
}

impl Layout {
    fn of(key: &ProvingKey) -> Self {
        Self { curve: key.curve(), domain: 1 << key.log_domain(), wires: key.wires() }
    }

    fn limbs(self) -> usize {
        self.curve.g1_limbs()
    }

    fn points(self) -> usize {
        self.domain + self.wires
    }

    fn blocks(self) -> usize {
        self.points().div_ceil(BLOCK_POINTS)
    }

    fn offset(self, point: usize) -> u64 {
        HEADER_BYTES + (4 * self.blocks() + 8 * self.limbs() * point) as u64
    }

    /// The place among all points of some points of H or L, if the query has them.
    fn locate(self, query: Query, first: usize, limbs: usize) -> Option<Range<usize>> {
        let (start, count) = match query {
            Query::H => (0, self.domain),
            Query::L => (self.domain, self.wires),
            _ => return None,
        };
        let end = first.checked_add(limbs / self.limbs())?;
        (end <= count && limbs.is_multiple_of(self.limbs())).then(|| start + first..start + end)
    }

    /// Replaces `buffer` with a block's points, which it has checked to be on the curve, and returns its checksum.
    fn read_block(self, source: &Source, block: usize, buffer: &mut Vec<u64>) -> Result<u32> {
        let first = block * BLOCK_POINTS;
        buffer.resize(BLOCK_POINTS.min(self.points() - first) * self.limbs(), 0);
        source.read_at(self.offset(first), bytemuck::cast_slice_mut(buffer))?;
        let checksum = crc32fast::hash(bytemuck::cast_slice(buffer));
        check_limbs(self.curve, buffer).map(|()| checksum).map_err(|(index, cause)| {
            source.error(format_args!("the file is damaged: point {} {cause}", first + index))
        })
    }
}

/// Tells keys apart without reading them whole. Two that it confuses are found out by the first proof that fails.
fn fingerprint(key: &ProvingKey) -> Result<[u8; 32]> {
    let VerifyingKey { curve, alpha_g1, beta_g2, gamma_g2, delta_g2, ic } = key.verifying_key();
    let sizes = [curve.id(), key.quotient_form(), key.log_domain(), key.wires() as u32].map(u64::from);
    let fixed = [alpha_g1, beta_g2, gamma_g2, delta_g2].into_iter().chain(ic).flatten();
    let mut words: Vec<u64> = sizes.iter().chain(fixed).copied().collect();
    let mut point = vec![0; curve.g1_limbs()];
    for list in [Query::H, Query::L].map(|query| &key.lists[query as usize]) {
        for index in (0..list.count).step_by(list.count.div_ceil(SAMPLED_POINTS).max(1)) {
            list.read(&key.source, index, &mut point)?;
            words.extend(&point);
        }
    }
    Ok(words.iter().fold(Sha256::new(), |hash, word| hash.chain_update(word.to_le_bytes())).finalize().into())
}

/// A prepared key whose header has been read. The points stay in the file.
pub struct PreparedKey {
    source: Source,
    layout: Layout,
    checksums: Vec<u32>,
}

impl PreparedKey {
    /// Reads the header and the checksums, and checks that the file was made from `key`.
    pub fn open(source: Source, key: &ProvingKey) -> Result<Self> {
        if !source.start().starts_with(&MAGIC) {
            return Err(source.is_not("a prepared key"));
        }
        let header = source.read(0, HEADER_BYTES, "its header")?;
        let version = u32_at(&header, 4);
        if version != VERSION {
            return Err(source
                .error(format_args!("it has version {version}, and this release reads version {VERSION}")));
        }
        if header[8..] != fingerprint(key)? {
            return Err(
                source.error(format_args!("it was prepared from another key than {}", key.source.name()))
            );
        }
        let layout = Layout::of(key);
        source.require(layout.offset(layout.points()), "its last point")?;
        let table = source.read(HEADER_BYTES, 4 * layout.blocks() as u64, "its checksums")?;
        let checksums = (0..layout.blocks()).map(|block| u32_at(&table, 4 * block)).collect();
        Ok(Self { source, layout, checksums })
    }

    /// The file.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// Reads points of H or L into `out`, from point `first` on, on the current rayon pool.
    pub fn read_points(&self, query: Query, first: usize, mut out: &mut [u64]) -> Result<()> {
        let (layout, limbs) = (self.layout, self.layout.limbs());
        let points = layout.locate(query, first, out.len());
        let points = points
            .ok_or_else(|| self.source.error(format_args!("a backend read past the end of {query:?}")))?;
        let cut = |block: usize| {
            let start = block * BLOCK_POINTS;
            let wanted = points.start.max(start) - start..points.end.min(start + BLOCK_POINTS) - start;
            Some((block, wanted.start, out.split_off_mut(..wanted.len() * limbs)?))
        };
        let tasks: Vec<_> =
            (points.start / BLOCK_POINTS..points.end.div_ceil(BLOCK_POINTS)).filter_map(cut).collect();
        tasks.into_par_iter().try_for_each_init(Vec::new, |buffer, (block, skipped, out)| {
            if layout.read_block(&self.source, block, buffer)? != self.checksums[block] {
                return Err(self
                    .source
                    .error(format_args!("the file is damaged: block {block} fails its checksum")));
            }
            out.copy_from_slice(&buffer[skipped * limbs..][..out.len()]);
            Ok(())
        })
    }
}
