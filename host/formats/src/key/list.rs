//! A list of points in a key file.

use crate::{Error, Result, Source};
use proofrack_groth16::curve::{CheckedPoint, PointError};
use proofrack_groth16::{CurveKind, on_curve};
use proofrack_plugin_api::Bitmap;
use proofrack_plugin_api::curve::Curve;
use rayon::prelude::*;

/// The points that one thread reads and decodes at a time, in about a tenth of a millisecond.
const CHUNK: usize = 512;

/// How a file encodes a point. Both encodings have the size of the point's limbs.
#[derive(Clone, Copy)]
pub(super) enum Encoding {
    /// bellperson's.
    BigEndian,
    /// A zkey's, which is the ABI's in little-endian bytes.
    Limbs,
}

/// What is checked of each point. Every check includes the one before it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum PointCheck {
    OnCurve,
    InSubgroup,
    FiniteInSubgroup,
}

/// On failure, the index of the first invalid point and what is wrong with it.
type Decoded = std::result::Result<(), (usize, PointError)>;

#[derive(Clone, Copy)]
pub(super) struct PointList {
    pub(super) name: &'static str,
    pub(super) curve: CurveKind,
    pub(super) in_g2: bool,
    pub(super) encoding: Encoding,
    pub(super) start: u64,
    pub(super) count: usize,
}

impl PointList {
    fn limbs(&self) -> usize {
        self.curve.g1_limbs() << u8::from(self.in_g2)
    }

    pub(super) fn end(&self) -> u64 {
        self.start + (self.count * self.limbs() * 8) as u64
    }

    /// Reads a whole list of a verifying key, whose points must be in their subgroup and not infinity.
    pub(super) fn read_finite(&self, source: &Source) -> Result<Vec<Vec<u64>>> {
        let read = |index| {
            let mut limbs = Vec::new();
            self.read_chunk(source, index, 1, PointCheck::FiniteInSubgroup, &mut limbs).map(|()| limbs)
        };
        (0..self.count).into_par_iter().with_min_len(16).map(read).collect()
    }

    /// Fills `out` with the points from `first` on.
    pub(super) fn read(&self, source: &Source, first: usize, out: &mut [u64]) -> Result<()> {
        let limbs = self.limbs();
        if first.saturating_add(out.len().div_ceil(limbs)) > self.count {
            return Err(self.overrun(source));
        }
        // `out` may be memory that a GPU reads, and that is slow for the CPU to read back.
        out.par_chunks_mut(CHUNK * limbs).enumerate().try_for_each_init(Vec::new, |buffer, (chunk, out)| {
            let (first, count) = (first + chunk * CHUNK, out.len().div_ceil(limbs));
            self.read_chunk(source, first, count, PointCheck::OnCurve, buffer)?;
            out.copy_from_slice(&buffer[..out.len()]);
            Ok(())
        })
    }

    /// Fills `out` with the file's own bytes for the points from `first` on.
    pub(super) fn read_encoded(&self, source: &Source, first: usize, out: &mut [u64]) -> Result<()> {
        if first.saturating_add(out.len().div_ceil(self.limbs())) > self.count {
            return Err(self.overrun(source));
        }
        source.read_at(self.start + (first * self.limbs() * 8) as u64, bytemuck::cast_slice_mut(out))
    }

    /// As [`PointList::read`], counting only the points whose index in the list is in `members`.
    pub(super) fn read_members(
        &self,
        source: &Source,
        members: Bitmap<'_>,
        mut first: usize,
        mut out: &mut [u64],
    ) -> Result<()> {
        let (limbs, mut tasks) = (self.limbs(), Vec::new());
        for (chunk, members) in members.words().chunks(CHUNK / 64).map(Bitmap::new).enumerate() {
            let skipped = first.min(members.count());
            let wanted = ((members.count() - skipped) * limbs).min(out.len());
            first -= skipped;
            tasks.extend(
                out.split_off_mut(..wanted).filter(|_| wanted > 0).map(|out| (chunk, members, skipped, out)),
            );
            if out.is_empty() {
                break;
            }
        }
        if !out.is_empty() {
            return Err(self.overrun(source));
        }
        tasks.into_par_iter().try_for_each_init(Vec::new, |buffer, (chunk, members, skipped, out)| {
            let first = chunk * CHUNK;
            self.read_chunk(source, first, CHUNK.min(self.count - first), PointCheck::OnCurve, buffer)?;
            for (place, out) in members.iter().skip(skipped).zip(out.chunks_exact_mut(limbs)) {
                out.copy_from_slice(&buffer[place * limbs..][..limbs]);
            }
            Ok(())
        })
    }

    /// Fails on the first point that is outside its subgroup. It skips the rest once `is_wanted` returns false.
    pub(super) fn check_subgroup(
        &self,
        source: &Source,
        is_wanted: &(dyn Fn() -> bool + Sync),
    ) -> Result<()> {
        let check = |buffer: &mut Vec<u64>, first: usize| {
            self.read_chunk(source, first, CHUNK.min(self.count - first), PointCheck::InSubgroup, buffer)
                .err()
        };
        let firsts = (0..self.count).into_par_iter().step_by(CHUNK).filter(|_| is_wanted());
        let chunks = firsts.map_init(Vec::new, check);
        chunks.find_map_first(|error| error).map_or(Ok(()), Err)
    }

    fn overrun(&self, source: &Source) -> Error {
        source.error(format_args!("a backend read past the end of {}", self.name))
    }

    /// Replaces `buffer` with the limbs of `count` points.
    fn read_chunk(
        &self,
        source: &Source,
        first: usize,
        count: usize,
        check: PointCheck,
        buffer: &mut Vec<u64>,
    ) -> Result<()> {
        self.fetch(source, first, count, buffer)?;
        self.decode(buffer, check).map_err(|(index, cause)| {
            source.error(format_args!("point {} of {} {cause}", first + index, self.name))
        })
    }

    fn fetch(&self, source: &Source, first: usize, count: usize, buffer: &mut Vec<u64>) -> Result<()> {
        buffer.resize(count * self.limbs(), 0);
        source.read_at(self.start + (first * self.limbs() * 8) as u64, bytemuck::cast_slice_mut(buffer))
    }

    /// Turns the file's bytes into limbs, in place, or finds the first invalid point.
    fn decode(&self, points: &mut [u64], check: PointCheck) -> Decoded {
        on_curve!(self.curve, C => match self.in_g2 {
            true => decode::<<C as Curve>::G2>(points, self.encoding, check),
            false => decode::<<C as Curve>::G1>(points, self.encoding, check),
        })
    }
}

/// Checks that G1 points in [`Encoding::Limbs`] are on their curve.
pub(super) fn check_limbs(curve: CurveKind, points: &mut [u64]) -> Decoded {
    on_curve!(curve, C => decode::<<C as Curve>::G1>(points, Encoding::Limbs, PointCheck::OnCurve))
}

fn decode<P: CheckedPoint>(points: &mut [u64], encoding: Encoding, check: PointCheck) -> Decoded {
    let one = |limbs: &mut [u64]| {
        let point = match encoding {
            Encoding::BigEndian => {
                P::from_big_endian(bytemuck::cast_slice(limbs)).inspect(|point| point.write_limbs(limbs))?
            }
            Encoding::Limbs => {
                limbs.iter_mut().for_each(|limb| *limb = u64::from_le(*limb));
                P::from_untrusted_limbs(limbs)?
            }
        };
        match check {
            PointCheck::OnCurve => Ok(()),
            PointCheck::InSubgroup => point.in_subgroup().map(drop),
            PointCheck::FiniteInSubgroup => point.finite()?.in_subgroup().map(drop),
        }
    };
    let mut points = points.chunks_exact_mut(P::LIMBS).enumerate();
    points.try_for_each(|(index, limbs)| one(limbs).map_err(|cause| (index, cause)))
}

impl super::FixedPoints {
    /// Reads α₁, β₁, β₂, γ₂, δ₁ and δ₂, which both formats keep in that order.
    /// The caller has checked that the file holds them. `ic` is left empty.
    pub(super) fn read(
        source: &Source,
        (curve, encoding): (CurveKind, Encoding),
        mut start: u64,
    ) -> Result<Self> {
        let mut next = |name, in_g2| {
            let list = PointList { name, curve, in_g2, encoding, start, count: 1 };
            start = list.end();
            let mut limbs = Vec::new();
            list.fetch(source, 0, 1, &mut limbs)?;
            let invalid = |(_, cause)| source.error(format_args!("{name} {cause}"));
            list.decode(&mut limbs, PointCheck::FiniteInSubgroup).map(|()| limbs).map_err(invalid)
        };
        let (alpha_g1, beta_g1, beta_g2) = (next("alpha", false)?, next("beta", false)?, next("beta", true)?);
        let (gamma_g2, delta_g1, delta_g2) =
            (next("gamma", true)?, next("delta", false)?, next("delta", true)?);
        let verifying_key =
            super::VerifyingKey { curve, alpha_g1, beta_g2, gamma_g2, delta_g2, ic: Vec::new() };
        Ok(Self { verifying_key, beta_g1, delta_g1 })
    }

    /// The bytes of those six points: three in G1, and three of twice the size in G2.
    pub(super) fn bytes_without_ic(curve: CurveKind) -> u64 {
        9 * 8 * curve.g1_limbs() as u64
    }
}
