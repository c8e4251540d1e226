//! Many affine additions that share one inversion. All points here are [stored](crate::packed) ones.
//!
//! An affine addition takes three products and a division. Montgomery's batch inversion turns the divisions of a
//! batch into three more products each, against ten for an addition in projective coordinates.

mod pairs;
mod runs;
#[cfg(test)]
mod tests;

pub(crate) use runs::sum_runs;

use crate::packed::{Lanes, Packable, dispatch};
use crate::point::Affine;
use bytemuck::{Pod, Zeroable};
use pairs::add_pairs;
use std::cell::RefCell;

/// An index into a list of points, with the top bit set for the negative of that point.
#[inline(always)]
pub(crate) fn signed(index: usize, negative: bool) -> u32 {
    index as u32 | u32::from(negative) << 31
}

#[inline(always)]
fn index_of(signed: u32) -> usize {
    (signed << 1 >> 1) as usize
}

/// One addition: the indices of two points, and of their sum.
#[derive(Clone, Copy)]
pub(crate) struct Pair {
    pub(crate) left: u32,
    pub(crate) right: u32,
    pub(crate) sum: u32,
}

impl Pair {
    #[inline(always)]
    pub(crate) fn new(left: usize, right: usize, sum: usize) -> Self {
        Self { left: left as u32, right: right as u32, sum: sum as u32 }
    }
}

/// Where the left or the right points of some pairs are.
#[derive(Clone, Copy)]
pub(crate) enum Addends<'a, F> {
    /// In this list, by [`signed`] indices.
    In(&'a [Affine<F>]),
    /// Among the sums. No pair may read what another one writes.
    Sums,
}

/// Adds each pair, on this thread. Points may repeat, cancel or be infinity.
pub(crate) fn add<F: Packable>(
    lanes: Lanes,
    addends: [Addends<'_, F>; 2],
    pairs: &[Pair],
    sums: &mut [Affine<F>],
) {
    thread_local!(static CHORDS: RefCell<Scratch> = RefCell::default());
    if !pairs.is_empty() {
        CHORDS.with_borrow_mut(|scratch| dispatch!(lanes, add_pairs::<F>(scratch, addends, pairs, sums)));
    }
}

/// Memory that a thread keeps for all its tasks, whatever their group. It stays in the core's own cache.
#[derive(Default)]
struct Scratch(Vec<CacheLine>);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

impl Scratch {
    /// Items with whatever an earlier task left in them.
    fn items<T: Pod>(&mut self, count: usize) -> &mut [T] {
        let bytes = count * size_of::<T>();
        let lines = bytes.div_ceil(size_of::<CacheLine>());
        if self.0.len() < lines {
            self.0.resize(lines, CacheLine::zeroed());
        }
        bytemuck::cast_slice_mut(&mut bytemuck::cast_slice_mut::<_, u8>(&mut self.0)[..bytes])
    }
}
