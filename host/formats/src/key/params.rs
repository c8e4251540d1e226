//! The parameter files of bellperson and bellman: a verifying key, then five lists of points.

use super::list::{Encoding, PointList};
use super::{FixedPoints, ProvingKey, QUERIES};
use crate::signature::{Signature, as_text};
use crate::{Result, Source};
use blstrs::G1Affine;
use proofrack_groth16::curve::CheckedPoint;
use proofrack_groth16::{CurveKind, VerifyingKey};
use proofrack_plugin_api::Query;

const CURVE: CurveKind = CurveKind::Bls12_381;
const KIND: &str = "a key (a .zkey, a verification_key.json, or bellperson's parameters or verifying key)";
const G1_BYTES: usize = 96;

/// A ceremony's transcript takes about 500 bytes for each contribution.
const MAX_TRANSCRIPT_BYTES: u64 = 16 << 20;

/// These files have no magic word, but only they start with a point of the curve.
pub(crate) fn starts_with_point(source: &Source) -> bool {
    source
        .start()
        .get(..G1_BYTES)
        .is_some_and(|alpha| <G1Affine as CheckedPoint>::from_big_endian(alpha).is_ok())
}

pub(super) fn open(source: Source) -> Result<ProvingKey> {
    let (fixed, end) = read_fixed_points(&source)?;
    let lists = find_queries(&source, end)?;
    let [h, b1, b2] = [Query::H, Query::BG1, Query::BG2].map(|query| lists[query as usize].count);
    if h == 0 || !(h + 1).is_power_of_two() {
        return Err(source.error(format_args!("H has {h} points, not one less than a power of two")));
    }
    if b1 != b2 {
        return Err(source.error(format_args!("B has {b1} points in G1, but {b2} in G2")));
    }
    Ok(ProvingKey { source, fixed, log_domain: (h + 1).ilog2(), lists, terms: None })
}

/// Reads a verifying key, alone or from the start of a parameter file.
pub(super) fn read_verifying_key(source: &Source) -> Result<VerifyingKey> {
    let (fixed, end) = read_fixed_points(source)?;
    if source.is_longer_than(end)? {
        find_queries(source, end)?;
    }
    Ok(fixed.verifying_key)
}

/// What comes before the queries, and where it ends.
fn read_fixed_points(source: &Source) -> Result<(FixedPoints, u64)> {
    if !starts_with_point(source) {
        if Signature::of(source).is_some() || as_text(&source.start()).is_some() {
            return Err(source.is_not(KIND));
        }
        if source.bytes() >= G1_BYTES as u64 {
            return Err(source.is_not("a .zkey, nor bellperson's parameters or verifying key for BLS12-381"));
        }
    }
    source.require(FixedPoints::bytes_without_ic(CURVE), "a bellperson verifying key")?;
    let mut fixed = FixedPoints::read(source, (CURVE, Encoding::BigEndian), 0)?;
    let ic = find_list(source, FixedPoints::bytes_without_ic(CURVE), "IC", false)?;
    if ic.count == 0 {
        return Err(source.error("its list IC is empty"));
    }
    fixed.verifying_key.ic = ic.read_finite(source)?;
    Ok((fixed, ic.end()))
}

fn find_list(source: &Source, offset: u64, name: &'static str, in_g2: bool) -> Result<PointList> {
    let count = source.read(offset, 4, format_args!("its list {name}"))?;
    let count = u32::from_be(bytemuck::pod_read_unaligned(&count)) as usize;
    let list =
        PointList { name, curve: CURVE, in_g2, encoding: Encoding::BigEndian, start: offset + 4, count };
    source.require(list.end(), format_args!("its list {name} of {count} points"))?;
    Ok(list)
}

/// The queries are in the order of their numbers in the ABI. Bytes may follow the last: a ceremony's transcript does.
fn find_queries(source: &Source, mut offset: u64) -> Result<Vec<PointList>> {
    let find = |(query, name)| {
        find_list(source, offset, name, query == Query::BG2).inspect(|list| offset = list.end())
    };
    let lists = QUERIES.into_iter().map(find).collect::<Result<_>>()?;
    // A pipe's writer fails unless the transcript is read too.
    source.is_longer_than(offset + MAX_TRANSCRIPT_BYTES)?;
    Ok(lists)
}
