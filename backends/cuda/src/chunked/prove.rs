//! A batch of proofs: each witness's quotient and its sum over H, then one pass over the wires' points for all.

use super::ChunkedKey;
use super::belt::Run;
use super::key::{Bench, WireChunk};
use super::plan::QUERIES;
use crate::driver::Address;
use crate::gpu::SCALAR_BYTES;
use crate::kernels::Kernels;
use crate::msm::{Scalars, Windows};
use crate::timeline::Mark;
use crate::totals::Totals;
use crate::wires::WireSet;
use parking_lot::MutexGuard;
use proofrack_plugin_api::curve::Curve;
use proofrack_plugin_api::{Bitmap, Call, Lane, LazyPool, Proof, Query, Result, Witness};
use std::collections::VecDeque;
use std::ffi::CStr;
use std::ops::Range;
use std::time::Duration;

/// How often a call that waits for another looks whether it is still wanted.
const LOOK_UP_EVERY: Duration = Duration::from_millis(1);

/// One call.
struct Pass<'a, C: Curve> {
    kernels: &'a Kernels,
    threads: &'a LazyPool,
    call: Call<'a>,
    bench: &'a mut Bench,
    totals: Vec<Totals<C>>,
    /// The sums that are queued and not yet added up, oldest first.
    pending: VecDeque<Pending>,
    mark: Mark,
}

struct Pending {
    witness: usize,
    query: Query,
    windows: Windows,
    tray: usize,
}

impl<C: Curve> ChunkedKey<C> {
    /// The proofs for r = s = 0, of at most [`ChunkedKey::batch_size`] witnesses.
    pub fn prove(
        &self,
        kernels: &Kernels,
        threads: &LazyPool,
        batch: &[Witness<'_>],
        call: Call<'_>,
    ) -> Result<Vec<Proof>> {
        let bench = &mut *self.take_bench(call)?;
        // A call that failed or panicked may have left work behind.
        bench.stream.finish().and_then(|()| self.belt.stream.finish())?;
        let totals = batch.iter().map(|_| Totals::new(self.alpha, self.beta)).collect();
        let mark = bench.timeline.start(&bench.stream)?;
        let mut pass = Pass::<C> { kernels, threads, call, bench, totals, pending: VecDeque::new(), mark };

        let own = || {
            self.matrices.blocks.iter().map(|block| &block.cargo).chain(self.h.iter().map(|(_, cargo)| cargo))
        };
        let shared = self.wire_chunks.iter().map(|chunk| &chunk.cargo);
        let mut belt = self.belt.run(batch.iter().flat_map(|_| own()).chain(shared));
        for (index, &witness) in batch.iter().enumerate() {
            pass.sum_quotient(self, &mut belt, index, witness)?;
        }
        pass.sum_wires(&self.wire_chunks, &mut belt, batch)?;
        pass.finish()
    }

    fn take_bench(&self, call: Call<'_>) -> Result<MutexGuard<'_, Bench>> {
        loop {
            call.check_stop()?;
            if let Some(bench) = self.bench.try_lock_for(LOOK_UP_EVERY) {
                return Ok(bench);
            }
        }
    }
}

impl<C: Curve> Pass<'_, C> {
    fn sum_quotient(
        &mut self,
        key: &ChunkedKey<C>,
        belt: &mut Run<'_>,
        index: usize,
        witness: Witness<'_>,
    ) -> Result<()> {
        let (Bench { stream, transfers, quotient, witness: whole, .. }, kernels) =
            (&mut *self.bench, &self.kernels.scalar);
        self.threads.install(|| whole.upload(transfers, stream, witness))?;
        for block in &key.matrices.blocks {
            let lent = belt.take(&block.cargo, stream)?;
            // SAFETY: the belt keeps the cargo there, and the witness lies past a and b.
            unsafe { key.matrices.multiply((kernels, stream), (block, lent), whole, quotient.factors())? };
            belt.give_back(&block.cargo, stream)?;
        }
        self.phase(c"evaluate")?;
        // SAFETY: the bench has one stream.
        let h = unsafe { self.bench.quotient.divide(kernels, &self.bench.stream)? };
        self.phase(c"quotient")?;
        for (points, cargo) in &key.h {
            let scalars = Some((h.plus(SCALAR_BYTES * points.start), points.len()));
            let lent = belt.take(cargo, &self.bench.stream)?;
            self.sum(index, QUERIES.len() - 1, (None, lent), scalars)?;
            belt.give_back(cargo, &self.bench.stream)?;
        }
        self.phase(c"sum H")
    }

    fn sum_wires(&mut self, chunks: &[WireChunk], belt: &mut Run<'_>, batch: &[Witness<'_>]) -> Result<()> {
        let mut cutters: Vec<_> =
            batch.iter().map(|&witness| Cutter { witness, word: 0, value: 0 }).collect();
        let mut uploaded = None;
        for WireChunk { query, words, members, cargo } in chunks {
            let lent = belt.take(cargo, &self.bench.stream)?;
            for (index, cutter) in cutters.iter_mut().enumerate() {
                if uploaded.replace((index, words.start)) != Some((index, words.start)) {
                    let (Bench { stream, transfers, chunk_witness, .. }, part) =
                        (&mut *self.bench, cutter.cut(words.clone())?);
                    self.threads.install(|| chunk_witness.upload(transfers, stream, part))?;
                    chunk_witness.index(self.kernels, stream)?;
                }
                self.sum(index, *query, (Some(members), lent), None)?;
            }
            belt.give_back(cargo, &self.bench.stream)?;
        }
        self.phase(c"sum wires")
    }

    /// Queues a sum over a chunk's points, with some scalars of h or else with the chunk's wires.
    fn sum(
        &mut self,
        witness: usize,
        query: usize,
        (members, points): (Option<&WireSet>, Address),
        h: Option<(Address, usize)>,
    ) -> Result<()> {
        self.call.check_stop()?;
        let tray = self.pending.back().map_or(0, |last| (last.tray + 1) % self.bench.trays.len());
        self.collect(self.bench.trays.len() - 1)?;
        let (Bench { stream, chunk_witness, summers, trays, .. }, kernels) = (&*self.bench, self.kernels);
        let scalars =
            h.map_or(Scalars::Wires(chunk_witness, 0), |(values, count)| Scalars::Dense(values, count));
        // SAFETY: the bench has one stream, its summers lie past h and the chunk's witness, the layout has room
        // for the fullest chunk, and the tray is not read before its mark.
        let windows = unsafe {
            let sorted = summers[query].sort(kernels, stream, members, scalars)?;
            summers[query].accumulate(kernels, stream, sorted, points)?;
            summers[query].reduce(kernels, stream, sorted, trays[tray].results.address())?;
            sorted.windows
        };
        self.pending.push_back(Pending { witness, query: QUERIES[query], windows, tray });
        stream.record(&trays[tray].done)
    }

    /// Adds up the oldest sums, until only so many are left.
    fn collect(&mut self, left: usize) -> Result<()> {
        for Pending { witness, query, windows, tray } in
            self.pending.drain(..self.pending.len().saturating_sub(left))
        {
            let tray = &self.bench.trays[tray];
            tray.done.wait()?;
            self.totals[witness].add(query, windows, tray.results.words());
        }
        Ok(())
    }

    fn phase(&mut self, name: &'static CStr) -> Result<()> {
        self.mark = self.bench.timeline.phase(&self.bench.stream, name, Lane::Compute, self.mark)?;
        Ok(())
    }

    fn finish(mut self) -> Result<Vec<Proof>> {
        self.collect(0)?;
        self.bench.timeline.wait_for_all()?;
        self.bench.timeline.report(self.call)?;
        Ok(self.totals.iter().map(Totals::proof).collect())
    }
}

/// Cuts chunks from a witness, none before the last.
struct Cutter<'a> {
    witness: Witness<'a>,
    /// The first word of the last chunk, and its first value.
    word: usize,
    value: usize,
}

impl<'a> Cutter<'a> {
    fn cut(&mut self, words: Range<usize>) -> Result<Witness<'a>> {
        let (ones, wide) = (self.witness.ones().words(), self.witness.wide().words());
        self.value += Bitmap::new(&wide[self.word..words.start]).count();
        self.word = words.start;
        let wires = self.witness.wires().min(64 * words.end) - 64 * words.start;
        let values = &self.witness.values()[self.value..][..Bitmap::new(&wide[words.clone()]).count()];
        Witness::new(wires, &ones[words.clone()], &wide[words], values)
    }
}
