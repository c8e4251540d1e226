//! A list of points in a key file.

use crate::{Error, Result, Source};
use proofrack_groth16::curve::{CheckedPoint, PointError};
use proofrack_groth16::{CurveKind, on_curve};
use proofrack_plugin_api::Bitmap;
use proofrack_plugin_api::curve::Curve;
use rayon::prelude::*;

/// The points that one thread reads and decodes at a time, in about a tenth of a millisecond.
const RUN: usize = 512;

/// How a file spells a point. Each takes the room of the point's limbs.
#[derive(Clone, Copy)]
pub(super) enum Encoding {
    /// bellperson's.
    BigEndian,
    /// A zkey's, which is the ABI's in little-endian bytes.
    Limbs,
}

/// What a point must be, beyond being on the curve.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Demand {
    Nothing,
    InSubgroup,
    FiniteInSubgroup,
}

#[derive(Clone, Copy)]
pub(super) struct List {
    pub(super) name: &'static str,
    pub(super) curve: CurveKind,
    pub(super) in_g2: bool,
    pub(super) encoding: Encoding,
    pub(super) start: u64,
    pub(super) count: usize,
}

impl List {
    fn limbs(&self) -> usize {
        self.curve.g1_limbs() << u8::from(self.in_g2)
    }

    pub(super) fn end(&self) -> u64 {
        self.start + (self.count * self.limbs() * 8) as u64
    }

    /// Reads a list of one point of a verifying key, which the file is known to hold.
    fn single(&self, source: &Source) -> Result<std::result::Result<Vec<u64>, PointError>> {
        let mut limbs = Vec::new();
        self.fetch(source, 0, 1, &mut limbs)?;
        Ok(self.decode(&mut limbs, Demand::FiniteInSubgroup).map(|()| limbs).map_err(|(_, cause)| cause))
    }

    /// Reads a whole list of a verifying key.
    pub(super) fn read_finite(&self, source: &Source) -> Result<Vec<Vec<u64>>> {
        let read = |index| {
            let mut limbs = Vec::new();
            self.run(source, index, 1, Demand::FiniteInSubgroup, &mut limbs).map(|()| limbs)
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
        out.par_chunks_mut(RUN * limbs).enumerate().try_for_each_init(Vec::new, |buffer, (run, out)| {
            self.run(source, first + run * RUN, out.len().div_ceil(limbs), Demand::Nothing, buffer)?;
            out.copy_from_slice(&buffer[..out.len()]);
            Ok(())
        })
    }

    /// As [`List::read`], counting only the points whose place in the list is in `members`.
    pub(super) fn read_members(
        &self,
        source: &Source,
        members: Bitmap<'_>,
        mut first: usize,
        mut out: &mut [u64],
    ) -> Result<()> {
        let (limbs, mut tasks) = (self.limbs(), Vec::new());
        for (run, members) in members.words().chunks(RUN / 64).map(Bitmap::new).enumerate() {
            let skipped = first.min(members.count());
            let wanted = ((members.count() - skipped) * limbs).min(out.len());
            first -= skipped;
            tasks.extend(
                out.split_off_mut(..wanted).filter(|_| wanted > 0).map(|out| (run, members, skipped, out)),
            );
            if out.is_empty() {
                break;
            }
        }
        if !out.is_empty() {
            return Err(self.overrun(source));
        }
        tasks.into_par_iter().try_for_each_init(Vec::new, |buffer, (run, members, skipped, out)| {
            self.run(source, run * RUN, RUN.min(self.count - run * RUN), Demand::Nothing, buffer)?;
            for (place, out) in members.iter().skip(skipped).zip(out.chunks_exact_mut(limbs)) {
                out.copy_from_slice(&buffer[place * limbs..][..limbs]);
            }
            Ok(())
        })
    }

    /// Fails on the first point that is outside its subgroup. It checks no more once it is not wanted.
    pub(super) fn check_subgroup(
        &self,
        source: &Source,
        is_wanted: &(dyn Fn() -> bool + Sync),
    ) -> Result<()> {
        let check = |buffer: &mut Vec<u64>, first: usize| {
            self.run(source, first, RUN.min(self.count - first), Demand::InSubgroup, buffer).err()
        };
        let firsts = (0..self.count).into_par_iter().step_by(RUN).filter(|_| is_wanted());
        let runs = firsts.map_init(Vec::new, check);
        runs.find_map_first(|error| error).map_or(Ok(()), Err)
    }

    fn overrun(&self, source: &Source) -> Error {
        source.error(format_args!("a backend read past the end of {}", self.name))
    }

    /// Replaces `buffer` with the limbs of `count` points.
    fn run(
        &self,
        source: &Source,
        first: usize,
        count: usize,
        demand: Demand,
        buffer: &mut Vec<u64>,
    ) -> Result<()> {
        self.fetch(source, first, count, buffer)?;
        self.decode(buffer, demand).map_err(|(index, cause)| {
            source.error(format_args!("point {} of {} {cause}", first + index, self.name))
        })
    }

    fn fetch(&self, source: &Source, first: usize, count: usize, buffer: &mut Vec<u64>) -> Result<()> {
        buffer.resize(count * self.limbs(), 0);
        source.read_at(self.start + (first * self.limbs() * 8) as u64, bytemuck::cast_slice_mut(buffer))
    }

    /// Turns the file's bytes into limbs, in place, or finds the first flawed point.
    fn decode(&self, points: &mut [u64], demand: Demand) -> std::result::Result<(), (usize, PointError)> {
        on_curve!(self.curve, C => match self.in_g2 {
            true => decode::<<C as Curve>::G2>(points, self.encoding, demand),
            false => decode::<<C as Curve>::G1>(points, self.encoding, demand),
        })
    }
}

fn decode<P: CheckedPoint>(
    points: &mut [u64],
    encoding: Encoding,
    demand: Demand,
) -> std::result::Result<(), (usize, PointError)> {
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
        match demand {
            Demand::Nothing => Ok(()),
            Demand::InSubgroup => point.in_subgroup().map(drop),
            Demand::FiniteInSubgroup => point.finite()?.in_subgroup().map(drop),
        }
    };
    let mut points = points.chunks_exact_mut(P::LIMBS).enumerate();
    points.try_for_each(|(index, limbs)| one(limbs).map_err(|cause| (index, cause)))
}

impl super::Head {
    /// Reads α₁, β₁, β₂, γ₂, δ₁ and δ₂, which both formats keep in that order.
    /// The file is known to hold them. `ic` is left empty.
    pub(super) fn read_singles(
        source: &Source,
        (curve, encoding): (CurveKind, Encoding),
        mut start: u64,
        context: &str,
    ) -> Result<Self> {
        let mut next = |name, in_g2| {
            let list = List { name, curve, in_g2, encoding, start, count: 1 };
            start = list.end();
            list.single(source)?.map_err(|cause| source.error(format_args!("{context}{name} {cause}")))
        };
        let (alpha_g1, beta_g1, beta_g2) = (next("alpha", false)?, next("beta", false)?, next("beta", true)?);
        let (gamma_g2, delta_g1, delta_g2) =
            (next("gamma", true)?, next("delta", false)?, next("delta", true)?);
        let verifying_key =
            super::VerifyingKey { curve, alpha_g1, beta_g2, gamma_g2, delta_g2, ic: Vec::new() };
        Ok(Self { verifying_key, beta_g1, delta_g1 })
    }

    /// The bytes of the single points: three in G1, and three of twice the size in G2.
    pub(super) fn singles_bytes(curve: CurveKind) -> u64 {
        9 * 8 * curve.g1_limbs() as u64
    }
}
