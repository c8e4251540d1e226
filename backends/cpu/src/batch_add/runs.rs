//! The sums of runs of points, in batches that stay full whether the runs are many and short, or one and long.
//!
//! Each run is cut into chains, and each round adds one more point to every chain. The chains of a run are
//! then folded in halves. So the partial sums stay in the cache, however many the points are.

use super::{Addends, Pair, Scratch, add, index_of};
use crate::packed::{Lanes, Packable};
use crate::point::Affine;
use std::cell::RefCell;

/// Chains are as short as their sums, in about this much memory, allow. Short chains take few rounds.
const CHAIN_BYTES: usize = 192 << 10;

/// Entries `next` to `end − 1` are still to be added to a sum.
#[derive(Clone, Copy)]
struct Chain {
    next: u32,
    end: u32,
    sum: u32,
}

/// A run of several chains. The first one's sum is at `head`, and the others' are from `rest` on.
struct Fold {
    head: usize,
    rest: usize,
    count: usize,
}

/// Calls `finish` with the sum of each run. The runs lie one after another in `entries`, which are
/// [`signed`](super::signed) indices into `points`. `finish` must not call this function, or rayon.
pub(crate) fn sum_runs<F: Packable, T>(
    lanes: Lanes,
    points: &[Affine<F>],
    entries: &[u32],
    lengths: &[u32],
    finish: impl FnOnce(&mut [Affine<F>]) -> T,
) -> T {
    thread_local!(static SUMS: RefCell<Scratch> = RefCell::default());
    SUMS.with_borrow_mut(|scratch| finish(sum_into(scratch, lanes, points, entries, lengths)))
}

fn sum_into<'a, F: Packable>(
    scratch: &'a mut Scratch,
    lanes: Lanes,
    points: &[Affine<F>],
    entries: &[u32],
    lengths: &[u32],
) -> &'a mut [Affine<F>] {
    let longest = entries.len().div_ceil(CHAIN_BYTES / size_of::<Affine<F>>()).max(2);
    let sums = scratch.items::<Affine<F>>(lengths.len() + entries.len() / longest);
    let (mut chains, mut folds) = (Vec::with_capacity(sums.len()), Vec::with_capacity(lengths.len()));
    let (mut start, mut spare) = (0, lengths.len());
    for (run, &length) in lengths.iter().enumerate() {
        let (end, rest) = (start + length as usize, spare);
        let mut sum = run;
        loop {
            let chain_end = end.min(start + longest);
            match entries[start..chain_end] {
                [] => sums[sum] = Affine::INFINITY,
                [only] => sums[sum] = points[index_of(only)].negate_if(only >> 31 == 1),
                _ => chains.push(Chain { next: start as u32 + 1, end: chain_end as u32, sum: sum as u32 }),
            }
            start = chain_end;
            if start == end {
                break;
            }
            (sum, spare) = (spare, spare + 1);
        }
        folds.extend((spare > rest).then_some(Fold { head: run, rest, count: 1 + spare - rest }));
    }

    let entry = |index: u32| entries[index as usize];
    let first_two =
        |chain: &Chain| Pair { left: entry(chain.next - 1), right: entry(chain.next), sum: chain.sum };
    let (mut pairs, mut left): (Vec<_>, _) = (chains.iter().map(first_two).collect(), Addends::In(points));
    while !pairs.is_empty() {
        add(lanes, [left, Addends::In(points)], &pairs, sums);
        left = Addends::Sums;
        advance(&mut chains, entries, &mut pairs);
    }
    while !folds.is_empty() {
        halve(&mut folds, &mut pairs);
        add(lanes, [Addends::Sums; 2], &pairs, sums);
    }
    &mut sums[..lengths.len()]
}

/// Drops the chains that are done, and lists the next addition of each other one.
fn advance(chains: &mut Vec<Chain>, entries: &[u32], pairs: &mut Vec<Pair>) {
    // Which chains end is unpredictable. So each is written, and the next overwrites one that has ended.
    let mut kept = 0;
    for index in 0..chains.len() {
        let chain = Chain { next: chains[index].next + 1, ..chains[index] };
        let right = entries[chain.next.min(chain.end - 1) as usize];
        (pairs[kept], chains[kept]) = (Pair { left: chain.sum, right, sum: chain.sum }, chain);
        kept += usize::from(chain.next < chain.end);
    }
    chains.truncate(kept);
    pairs.truncate(kept);
}

/// Lists the additions of each run's later sums to its earlier ones, and drops the runs that those complete.
fn halve(folds: &mut Vec<Fold>, pairs: &mut Vec<Pair>) {
    pairs.clear();
    folds.retain_mut(|fold| {
        let at = |chain: usize| if chain == 0 { fold.head } else { fold.rest + chain - 1 };
        let kept = fold.count.div_ceil(2);
        pairs.extend((0..fold.count - kept).map(|chain| Pair::new(at(chain), at(kept + chain), at(chain))));
        fold.count = kept;
        kept > 1
    });
}
