//! Cuts the constraint section into chunks of whole constraints, for threads to parse.
//!
//! Constraints vary in length, so only a pass in order finds where they start. That pass reads three
//! counts for each constraint; one thread makes it while the others parse what they have read.

use crate::container::{SCALAR_BYTES, u32_at};
use crate::scalar::scalar_from_le;
use crate::{Result, Source};
use parking_lot::Mutex;
use proofrack_plugin_api::Scalar;
use rayon::prelude::*;
use std::ops::Range;

/// What a thread reads at a time. It stays in that core's cache until it is parsed.
const CHUNK_BYTES: u64 = 1 << 20;

const TERM_BYTES: usize = 4 + SCALAR_BYTES;

/// One row of one matrix, as the file has it.
#[derive(Clone, Copy)]
pub(super) struct Row<'a>(&'a [u8]);

impl Row<'_> {
    pub(super) fn terms(self) -> impl Iterator<Item = (u32, Scalar)> {
        self.0.chunks_exact(TERM_BYTES).map(|term| (u32_at(term, 0), scalar_from_le(&term[4..])))
    }
}

/// The whole constraints at the start of some bytes, each as its rows of A, B and C.
pub(super) struct Constraints<'a>(&'a [u8]);

impl<'a> Iterator for Constraints<'a> {
    type Item = [Row<'a>; 3];

    fn next(&mut self) -> Option<Self::Item> {
        let mut rest = self.0;
        let mut row = || {
            let (count, terms) = rest.split_first_chunk()?;
            let (terms, after) = terms.split_at_checked(u32::from_le_bytes(*count) as usize * TERM_BYTES)?;
            rest = after;
            Some(Row(terms))
        };
        let rows = [row()?, row()?, row()?];
        self.0 = rest;
        Some(rows)
    }
}

struct Cursor<'a> {
    source: &'a Source,
    unread: Range<u64>,
    constraint: usize,
}

impl Cursor<'_> {
    /// Fills `buffer` with the next chunk, and returns the number of its first constraint.
    fn next_chunk(&mut self, buffer: &mut Vec<u8>) -> Result<usize> {
        let mut wanted = CHUNK_BYTES;
        loop {
            buffer.resize(wanted.min(self.unread.end - self.unread.start) as usize, 0);
            self.source.read_at(self.unread.start, buffer)?;
            let mut constraints = Constraints(buffer);
            let count = constraints.by_ref().count();
            if count > 0 {
                self.unread.start += (buffer.len() - constraints.0.len()) as u64;
                self.constraint += count;
                return Ok(self.constraint - count);
            }
            wanted = self.next_constraint_bytes()?;
        }
    }

    /// The length of a constraint that is longer than a chunk, checked against the section's end before any allocation.
    fn next_constraint_bytes(&self) -> Result<u64> {
        let mut end = self.unread.start;
        for _ in 0..3 {
            let mut count = [0; 4];
            if end + 4 <= self.unread.end {
                self.source.read_at(end, &mut count)?;
            }
            end += 4 + u64::from(u32::from_le_bytes(count)) * TERM_BYTES as u64;
        }
        if end > self.unread.end {
            let constraint = self.constraint;
            return Err(self
                .source
                .error(format_args!("constraint {constraint} runs past its section's end")));
        }
        Ok(end - self.unread.start)
    }
}

/// Calls `parse` on each chunk, with the number of its first constraint, on the current rayon pool.
/// Returns the results in the file's order, or its first error.
pub(super) fn map_chunks<T: Send>(
    source: &Source,
    section: Range<u64>,
    constraints: usize,
    parse: impl Fn(usize, Constraints<'_>) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let threads =
        rayon::current_num_threads().min((section.end - section.start).div_ceil(CHUNK_BYTES) as usize);
    let cursor = Mutex::new(Cursor { source, unread: section, constraint: 0 });
    let lock = || cursor.lock();
    let next = |buffer: &mut Vec<u8>| {
        let mut cursor = Some(lock()).filter(|cursor| !cursor.unread.is_empty())?;
        let (position, first) = (cursor.constraint, cursor.next_chunk(buffer));
        drop(cursor);
        let parsed = first.and_then(|first| parse(first, Constraints(buffer)));
        if parsed.is_err() {
            lock().unread = 0..0;
        }
        Some((position, parsed))
    };
    let work = |_| {
        let mut buffer = Vec::new();
        std::iter::from_fn(move || next(&mut buffer))
    };
    let mut chunks: Vec<_> = (0..threads).into_par_iter().with_max_len(1).flat_map_iter(work).collect();
    chunks.sort_by_key(|(position, _)| *position);
    let chunks = chunks.into_iter().map(|(_, parsed)| parsed).collect::<Result<_>>()?;
    match lock().constraint {
        found if found == constraints => Ok(chunks),
        found => Err(source.error(format_args!("it claims {constraints} constraints, but has {found}"))),
    }
}
