//! Computes the parts of a witness on many threads, and joins them in its shared memory.

use super::wires::Wires;
use blstrs::Scalar as Fr;
use ff::Field;
use proofrack_formats::{PlacedRuns, Result, Witness, WitnessWriter};
use proofrack_groth16::CurveKind;
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::sync::Mutex;

/// A whole witness: the constant 1, the public `inputs`, the wires of `head`, then those of each part.
///
/// There must be a part, and each must have as many wires as any other. They are written on the current rayon pool.
/// They start in order, and each is copied once those before it have been computed, so beside the witness only a few
/// for each thread are in memory, unless one thread stalls.
pub(super) fn assemble<Part: Sync>(
    inputs: impl IntoIterator<Item = Fr>,
    head: Wires,
    parts: &[Part],
    write: impl Fn(&mut Wires, &Part) + Sync,
) -> Result<Witness> {
    assemble_in_groups(inputs, head, parts, 1, |runs, group| write(&mut runs[0], &group[0]))
}

/// As [`assemble`], but `write` gets up to `group_size` parts at a time, with a run of wires for each.
pub(super) fn assemble_in_groups<Part: Sync>(
    inputs: impl IntoIterator<Item = Fr>,
    head: Wires,
    parts: &[Part],
    group_size: usize,
    write: impl Fn(&mut [Wires], &[Part]) + Sync,
) -> Result<Witness> {
    let mut public = Wires::default();
    public.numbers(&Vec::from_iter([Fr::ONE].into_iter().chain(inputs)));
    let joiner = Mutex::new(Joiner::new(vec![public, head], parts.len()));
    let lock = || joiner.lock().expect("joining does not panic");
    // A bridge hands out one group at a time. `par_iter` would start some threads near the end of the list.
    parts.chunks(group_size).enumerate().par_bridge().try_for_each(|(index, group)| {
        let mut runs = lock().empty_runs(group.len());
        write(&mut runs, group);
        let placed = lock().add(index, runs)?;
        let Some((place, mut runs)) = placed else { return Ok(()) };
        place.write(&views(&mut runs))?;
        lock().spare.extend(runs);
        Ok(())
    })?;
    joiner.into_inner().expect("joining does not panic").writer.expect("there is a part").finish()
}

fn views(runs: &mut [Wires]) -> Vec<proofrack_plugin_api::Witness<'_>> {
    runs.iter_mut().map(Wires::finish).collect()
}

/// Places groups of parts in the order of their indices, whatever order they finish in.
struct Joiner {
    /// The runs before the first part, until that has shown how large the witness is.
    start: Vec<Wires>,
    parts: usize,
    writer: Option<WitnessWriter>,
    next: usize,
    early: BTreeMap<usize, Vec<Wires>>,
    /// Runs that have been copied. Using their memory again spares most page faults.
    spare: Vec<Wires>,
}

impl Joiner {
    fn new(start: Vec<Wires>, parts: usize) -> Self {
        Self { start, parts, writer: None, next: 0, early: BTreeMap::new(), spare: Vec::new() }
    }

    fn empty_runs(&mut self, count: usize) -> Vec<Wires> {
        let mut runs = Vec::from_iter((0..count).map(|_| self.spare.pop().unwrap_or_default()));
        runs.iter_mut().for_each(Wires::clear);
        runs
    }

    /// Returns the runs that this group has made ready to be copied, and their place.
    fn add(&mut self, index: usize, group: Vec<Wires>) -> Result<Option<(PlacedRuns, Vec<Wires>)>> {
        self.early.insert(index, group);
        if index != self.next {
            return Ok(None);
        }
        let mut runs = std::mem::take(&mut self.start);
        let before_parts = runs.len();
        let mut next = index;
        while let Some(group) = self.early.remove(&next) {
            runs.extend(group);
            next += 1;
        }
        let views = views(&mut runs);
        let writer = match &mut self.writer {
            Some(writer) => writer,
            None => {
                // Parts differ in their wide wires only where a value happens to be 0 or 1.
                let (start, first) = (&views[..before_parts], views[before_parts]);
                let wires = start.iter().map(|run| run.wires()).sum::<usize>() + self.parts * first.wires();
                let wide = start.iter().map(|run| run.values().len()).sum::<usize>()
                    + self.parts * first.values().len();
                self.writer.insert(WitnessWriter::new(CurveKind::Bls12_381, wires, wide)?)
            }
        };
        let place = writer.place(&views)?;
        // After a failure, no later group gets its turn.
        self.next = next;
        Ok(Some((place, runs)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proofrack_plugin_api::Scalar;

    fn run(value: usize) -> Vec<Wires> {
        let mut wires = Wires::default();
        wires.number(Fr::from(value as u64));
        vec![wires]
    }

    #[test]
    fn parts_that_finish_out_of_order_are_joined_in_order() {
        let mut joiner = Joiner::new(run(1), 5);
        for index in [2, 0, 4, 3, 1] {
            if let Some((place, mut runs)) = joiner.add(index, run(index + 2)).unwrap() {
                place.write(&views(&mut runs)).unwrap();
            }
        }
        assert!(joiner.writer.unwrap().finish().unwrap().view().iter().eq((1..7).map(Scalar::from)));
    }

    #[test]
    fn groups_of_any_size_give_the_same_witness() {
        let parts = Vec::from_iter(4..104);
        for group_size in [1, 8, 100, 101] {
            let write = |runs: &mut [Wires], parts: &[u64]| {
                runs.iter_mut().zip(parts).for_each(|(wires, &part)| wires.numbers(&[part.into()]));
            };
            let witness =
                assemble_in_groups([2.into()], run(3).remove(0), &parts, group_size, write).unwrap();
            assert!(witness.view().iter().eq((1..104).map(Scalar::from)), "groups of {group_size}");
        }
    }
}
