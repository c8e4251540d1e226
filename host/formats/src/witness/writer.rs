//! Writes a witness straight into its shared memory, from the threads that compute it.
//!
//! Where a value goes depends on how many wires before it are wide. So runs of wires get their places in order,
//! which is quick, and then any thread copies their values there.

use super::{Witness, WitnessSizes, no_room};
use crate::Error;
use crate::mapping::LARGE_PAGE;
use crate::sealed::Unsealed;
use proofrack_groth16::CurveKind;
use proofrack_plugin_api::{self as api, Scalar};
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const NAME: &str = "the witness";

/// A witness that is being written. Its wire 0 must be 1, and its values below r.
pub struct WitnessWriter {
    /// Counts the wide wires that have their places.
    sizes: WitnessSizes,
    placed_wires: usize,
    /// The ones and the wide wires, each with a spare word.
    bitmaps: [Vec<u64>; 2],
    memory: Arc<Unsealed>,
    /// Where the file's pages end: at a large page, unless it is within the first.
    allocated: usize,
    /// The places that have not been written.
    unwritten: Arc<AtomicUsize>,
}

/// The place for the values of some runs.
#[must_use = "the values have yet to be written"]
pub struct PlacedRuns {
    memory: Arc<Unsealed>,
    bytes: Range<usize>,
    /// The large pages around those.
    pages: Range<usize>,
    unwritten: Arc<AtomicUsize>,
}

impl WitnessWriter {
    /// Starts a witness, and gets the memory for so many wide wires on many threads. There may be more, or fewer.
    pub fn new(curve: CurveKind, wires: usize, expected_wide: usize) -> Result<Self, Error> {
        let sizes = WitnessSizes { curve, wires, wide: 0 };
        let memory = Arc::new(Unsealed::new("proofrack-witness").map_err(|cause| no_room(NAME, cause))?);
        let bitmaps = [(); 2].map(|()| vec![0; wires.div_ceil(64) + 1]);
        let mut writer =
            Self { sizes, placed_wires: 0, bitmaps, memory, allocated: 0, unwritten: Arc::default() };
        writer.allocate(WitnessSizes { wide: expected_wide, ..sizes }.end())?;
        Ok(writer)
    }

    fn allocate(&mut self, end: usize) -> Result<(), Error> {
        if end > self.allocated {
            let end = if end > LARGE_PAGE { end.next_multiple_of(LARGE_PAGE) } else { end };
            self.memory.allocate(self.allocated..end).map_err(|cause| no_room(NAME, cause))?;
            self.allocated = end;
        }
        Ok(())
    }

    /// Takes the bitmaps of the next runs of wires, which may have any lengths.
    ///
    /// # Panics
    /// If the witness has fewer wires.
    pub fn place(&mut self, runs: &[api::Witness<'_>]) -> Result<PlacedRuns, Error> {
        let start = self.sizes.end();
        for run in runs {
            assert!(self.placed_wires + run.wires() <= self.sizes.wires, "the witness has fewer wires");
            let (first, shift) = (self.placed_wires / 64, self.placed_wires % 64);
            for (ours, theirs) in self.bitmaps.iter_mut().zip([run.ones(), run.wide()]) {
                for (index, &word) in (first..).zip(theirs.words()) {
                    let shifted = u128::from(word) << shift;
                    ours[index] |= shifted as u64;
                    ours[index + 1] = (shifted >> 64) as u64;
                }
            }
            self.placed_wires += run.wires();
            self.sizes.wide += run.values().len();
        }
        let end = self.sizes.end();
        self.allocate(end)?;
        let pages = start / LARGE_PAGE * LARGE_PAGE..end.next_multiple_of(LARGE_PAGE).min(self.allocated);
        self.unwritten.fetch_add(1, Relaxed);
        Ok(PlacedRuns {
            memory: Arc::clone(&self.memory),
            bytes: start..end,
            pages,
            unwritten: Arc::clone(&self.unwritten),
        })
    }

    /// Seals it, to be overwritten when it is dropped.
    ///
    /// # Panics
    /// If some wires have no place, or a place has not been written.
    pub fn finish(self) -> Result<Witness, Error> {
        let Self { sizes, placed_wires, bitmaps, memory, unwritten, .. } = self;
        assert_eq!(placed_wires, sizes.wires, "the witness has more wires");
        let memory = Arc::into_inner(memory).expect("no place is being written");
        assert_eq!(unwritten.load(Relaxed), 0, "a place has not been written");
        let seal = || -> io::Result<_> {
            for (index, bitmap) in bitmaps.iter().enumerate() {
                memory.write(index * sizes.bitmap_bytes(), &bitmap[..bitmap.len() - 1])?;
            }
            memory.trim(sizes.end())?;
            memory.seal_until_wiped()
        };
        Ok(Witness { name: NAME.into(), sizes, memory: seal().map_err(|cause| no_room(NAME, cause))? })
    }
}

impl PlacedRuns {
    /// Copies the values of the runs that it was made for.
    ///
    /// # Panics
    /// If these have another number of values.
    pub fn write(self, runs: &[api::Witness<'_>]) -> Result<(), Error> {
        let Self { memory, bytes, pages, unwritten } = self;
        // SAFETY: the file holds the pages until the writer finishes, and no other place has these bytes.
        let mut mapping = unsafe { memory.map_mut(pages.clone()) }.map_err(|cause| no_room(NAME, cause))?;
        let mut room: &mut [Scalar] =
            bytemuck::cast_slice_mut(mapping.bytes(bytes.start - pages.start..bytes.end - pages.start));
        for run in runs {
            let place =
                room.split_off_mut(..run.values().len()).expect("the runs are those that were placed");
            place.copy_from_slice(run.values());
        }
        assert!(room.is_empty(), "the runs are those that were placed");
        unwritten.fetch_sub(1, Relaxed);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proofrack_plugin_api::PackedWitness;
    use std::os::unix::fs::FileExt;

    fn run(wires: Range<usize>) -> PackedWitness {
        wires.map(|wire| Scalar::from([1, wire as u64 + 2, 0, 7][wire % 7 % 4])).collect()
    }

    /// Places the runs between the cuts two at a time, and writes them last first.
    fn written(cuts: &[usize], expected_wide: usize) -> Witness {
        let runs = Vec::from_iter(cuts.windows(2).map(|pair| run(pair[0]..pair[1])));
        let views = Vec::from_iter(runs.iter().map(PackedWitness::view));
        let mut writer = WitnessWriter::new(CurveKind::Bn254, cuts[cuts.len() - 1], expected_wide).unwrap();
        let placed = Vec::from_iter(views.chunks(2).map(|runs| (writer.place(runs).unwrap(), runs)));
        placed.into_iter().rev().for_each(|(place, runs)| place.write(runs).unwrap());
        writer.finish().unwrap()
    }

    #[track_caller]
    fn assert_is_a_copy(cuts: &[usize], expected_wide: usize) {
        let copy = Witness::copy_of(NAME, CurveKind::Bn254, run(0..cuts[cuts.len() - 1]).view()).unwrap();
        let witness = written(cuts, expected_wide);
        assert!(witness.memory().bytes() == copy.memory().bytes(), "{cuts:?}, expecting {expected_wide}");
        assert_eq!(witness.sizes().wide, copy.sizes().wide);
    }

    #[test]
    fn runs_give_the_bytes_of_a_copy_wherever_the_words_end() {
        for cut in [0, 1, 63, 64, 65, 128] {
            (cut.max(1)..200).for_each(|end| assert_is_a_copy(&[0, cut, cut, (cut + end) / 2, end], 10));
        }
    }

    #[test]
    fn runs_give_the_bytes_of_a_copy_across_large_pages_whatever_was_expected() {
        let cuts = Vec::from_iter((0..9).map(|index| index * 50_001));
        [0, 65_000, 100_000, 1_000_000].into_iter().for_each(|wide| assert_is_a_copy(&cuts, wide));
    }

    #[test]
    #[should_panic = "a place has not been written"]
    fn a_witness_that_lacks_values_is_never_sealed() {
        let mut writer = WitnessWriter::new(CurveKind::Bn254, 10, 0).unwrap();
        drop(writer.place(&[run(0..10).view()]).unwrap());
        drop(writer.finish());
    }

    #[test]
    fn a_written_witness_is_sealed_and_then_wiped() {
        let witness = written(&[0, 400_000], 0);
        let (file, mut bytes) = (witness.memory().share(), witness.memory().bytes().to_vec());
        assert!(bytes.len() > 2 * LARGE_PAGE && file.write_all_at(b"x", 0).is_err());
        drop(witness);
        file.read_exact_at(&mut bytes, 0).unwrap();
        assert!(bytes.iter().all(|&byte| byte == 0));
    }
}
