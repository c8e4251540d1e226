//! Groth16 with r = s = 0, for a batch of witnesses and a key in chunks.

use super::ChunkedKey;
use super::key::{HChunk, WireChunk};
use super::prefetch::PrefetchQueue;
use super::workspace::Workspace;
use crate::assemble::ProofAssembler;
use crate::driver::Address;
use crate::gpu::{ProveContext, SCALAR_BYTES};
use crate::key_chunk::KeyChunk;
use crate::msm::{MsmScalars, Windows};
use crate::timeline::Mark;
use crate::wires::WireSet;
use parking_lot::MutexGuard;
use proofrack_plugin_api::curve::Curve;
use proofrack_plugin_api::{Bitmap, Call, Lane, Proof, Query, Result, Witness};
use std::collections::VecDeque;
use std::ffi::CStr;
use std::ops::Range;
use std::time::Duration;

/// How often a call that waits for the workspace checks whether it has been stopped.
const STOP_CHECK_INTERVAL: Duration = Duration::from_millis(1);

impl<C: Curve> ChunkedKey<C> {
    /// The proofs for r = s = 0, of at most [`ChunkedKey::batch_size`] witnesses.
    pub fn prove(&self, context: ProveContext<'_>, batch: &[Witness<'_>]) -> Result<Vec<Proof>> {
        let mut workspace = self.lock_workspace(context.call)?;
        let mut prover = BatchProver::start(self, context, &mut workspace, batch.len())?;
        for (proof, &witness) in batch.iter().enumerate() {
            prover.evaluate(witness)?;
            let h = prover.quotient()?;
            prover.msm_h(proof, h)?;
        }
        prover.msm_wires(batch)?;
        prover.assemble()
    }

    /// The chunks in the order in which `prove` uses them.
    fn chunk_order(&self, proofs: usize) -> impl Iterator<Item = &KeyChunk> {
        let for_each_proof = |_| {
            let matrices = self.matrices.blocks.iter().map(|block| &block.data);
            matrices.chain(self.h_chunks.iter().map(|chunk| &chunk.points))
        };
        (0..proofs).flat_map(for_each_proof).chain(self.wire_chunks.iter().map(|chunk| &chunk.points))
    }

    fn lock_workspace(&self, call: Call<'_>) -> Result<MutexGuard<'_, Workspace>> {
        loop {
            call.check_stop()?;
            if let Some(workspace) = self.workspace.try_lock_for(STOP_CHECK_INTERVAL) {
                return Ok(workspace);
            }
        }
    }
}

/// The state of one call.
struct BatchProver<'a, C: Curve> {
    key: &'a ChunkedKey<C>,
    context: ProveContext<'a>,
    workspace: &'a mut Workspace,
    chunks: PrefetchQueue<'a>,
    proofs: Vec<ProofAssembler<C>>,
    /// The MSMs that are queued and not yet added to their proofs, oldest first.
    pending: VecDeque<PendingMsm>,
    /// Where the next phase starts.
    last_mark: Mark,
}

struct PendingMsm {
    proof: usize,
    query: Query,
    windows: Windows,
    result_buffer: usize,
}

/// The scalars of one chunk's MSM.
enum ChunkScalars<'a> {
    /// A range of h.
    H { values: Address, count: usize },
    /// The workspace's `chunk_witness`, of which these wires have a point.
    Wires(&'a WireSet),
}

impl<'a, C: Curve> BatchProver<'a, C> {
    fn start(
        key: &'a ChunkedKey<C>,
        context: ProveContext<'a>,
        workspace: &'a mut Workspace,
        proofs: usize,
    ) -> Result<Self> {
        // A call that failed or panicked may have left work behind.
        workspace.stream.finish().and_then(|()| key.prefetcher.stream.finish())?;
        Ok(Self {
            last_mark: workspace.timeline.start(&workspace.stream)?,
            chunks: key.prefetcher.queue(key.chunk_order(proofs)),
            proofs: (0..proofs).map(|_| ProofAssembler::new(key.alpha, key.beta)).collect(),
            pending: VecDeque::new(),
            key,
            context,
            workspace,
        })
    }

    /// Uploads a witness, and queues a = Aw and b = Bw.
    fn evaluate(&mut self, witness: Witness<'_>) -> Result<()> {
        let Workspace { stream, transfers, quotient, witness: on_device, .. } = &mut *self.workspace;
        let kernels = &self.context.kernels.scalar;
        self.context.threads.install(|| on_device.upload(transfers, stream, witness))?;
        for block in &self.key.matrices.blocks {
            let data = self.chunks.acquire(&block.data, stream)?;
            // SAFETY: the block stays there until its release, and the witness lies past a and b.
            unsafe {
                self.key.matrices.multiply(kernels, stream, block, data, on_device, quotient.factors())?
            };
            self.chunks.release(&block.data, stream)?;
        }
        self.end_phase(c"evaluate")
    }

    /// Queues h = (a·b − c)/Z, and returns where it will be.
    fn quotient(&mut self) -> Result<Address> {
        // SAFETY: the workspace has one stream.
        let h =
            unsafe { self.workspace.quotient.divide(&self.context.kernels.scalar, &self.workspace.stream)? };
        self.end_phase(c"quotient").map(|()| h)
    }

    /// Queues Σ hⱼ·Hⱼ for one proof.
    fn msm_h(&mut self, proof: usize, h: Address) -> Result<()> {
        for HChunk { indices, points } in &self.key.h_chunks {
            let scalars =
                ChunkScalars::H { values: h.plus(SCALAR_BYTES * indices.start), count: indices.len() };
            let address = self.chunks.acquire(points, &self.workspace.stream)?;
            self.msm(proof, Query::H, address, scalars)?;
            self.chunks.release(points, &self.workspace.stream)?;
        }
        self.end_phase(c"msm H")
    }

    /// Queues the MSMs over B, A and L for the whole batch, in one pass over their points.
    fn msm_wires(&mut self, batch: &[Witness<'_>]) -> Result<()> {
        let mut slicers: Vec<_> =
            batch.iter().map(|&witness| WitnessSlicer { witness, word: 0, value: 0 }).collect();
        // The proof and the first word of the slice that `chunk_witness` holds.
        let mut uploaded = None;
        for WireChunk { query, words, members, points } in &self.key.wire_chunks {
            let address = self.chunks.acquire(points, &self.workspace.stream)?;
            for (proof, slicer) in slicers.iter_mut().enumerate() {
                if uploaded.replace((proof, words.start)) != Some((proof, words.start)) {
                    let slice = slicer.slice(words.clone())?;
                    let Workspace { stream, transfers, chunk_witness, .. } = &mut *self.workspace;
                    self.context.threads.install(|| chunk_witness.upload(transfers, stream, slice))?;
                    chunk_witness.index(self.context.kernels, stream)?;
                }
                self.msm(proof, *query, address, ChunkScalars::Wires(members))?;
            }
            self.chunks.release(points, &self.workspace.stream)?;
        }
        self.end_phase(c"msm wires")
    }

    /// Queues the MSM over one chunk's points.
    fn msm(&mut self, proof: usize, query: Query, points: Address, scalars: ChunkScalars<'_>) -> Result<()> {
        self.context.call.check_stop()?;
        let buffer_count = self.workspace.results.len();
        let result_buffer = self.pending.back().map_or(0, |last| (last.result_buffer + 1) % buffer_count);
        self.collect_until(buffer_count - 1)?;

        let Workspace { stream, chunk_witness, scratch, results, .. } = &*self.workspace;
        let kernels = self.context.kernels;
        // SAFETY: the workspace has one stream, its scratch memory lies past h and the chunk's witness, the layout has
        // room for the fullest chunk, and the results are not read before their event.
        let windows = unsafe {
            let sorted = match scalars {
                ChunkScalars::H { values, count } => {
                    scratch[query].sort(kernels, stream, None, MsmScalars::Dense { values, count })?
                }
                ChunkScalars::Wires(members) => {
                    let wires = MsmScalars::Wires { witness: chunk_witness, head: 0 };
                    scratch[query].sort(kernels, stream, Some(members), wires)?
                }
            };
            scratch[query].accumulate(kernels, stream, sorted, points)?;
            scratch[query].reduce(kernels, stream, sorted, results[result_buffer].memory.address())?;
            sorted.windows
        };
        self.pending.push_back(PendingMsm { proof, query, windows, result_buffer });
        stream.record(&results[result_buffer].written)
    }

    /// Waits for the oldest MSMs and adds them to their proofs, until at most `left` are pending.
    fn collect_until(&mut self, left: usize) -> Result<()> {
        let count = self.pending.len().saturating_sub(left);
        for PendingMsm { proof, query, windows, result_buffer } in self.pending.drain(..count) {
            let results = &self.workspace.results[result_buffer];
            results.written.wait()?;
            self.proofs[proof].add(query, windows, results.memory.words());
        }
        Ok(())
    }

    fn end_phase(&mut self, name: &'static CStr) -> Result<()> {
        self.last_mark =
            self.workspace.timeline.phase(&self.workspace.stream, name, Lane::Compute, self.last_mark)?;
        Ok(())
    }

    /// Waits for the last MSMs, and reports the phases.
    fn assemble(mut self) -> Result<Vec<Proof>> {
        self.collect_until(0)?;
        self.workspace.timeline.wait_for_all()?;
        self.workspace.timeline.report(self.context.call)?;
        Ok(self.proofs.iter().map(ProofAssembler::proof).collect())
    }
}

/// Cuts slices from a packed witness, in ascending order of their wires.
struct WitnessSlicer<'a> {
    witness: Witness<'a>,
    /// The first bitmap word of the last slice.
    word: usize,
    /// The wide values before that word.
    value: usize,
}

impl<'a> WitnessSlicer<'a> {
    fn slice(&mut self, words: Range<usize>) -> Result<Witness<'a>> {
        let (ones, wide) = (self.witness.ones().words(), self.witness.wide().words());
        self.value += Bitmap::new(&wide[self.word..words.start]).count();
        self.word = words.start;
        let wires = self.witness.wires().min(64 * words.end) - 64 * words.start;
        let values = &self.witness.values()[self.value..][..Bitmap::new(&wide[words.clone()]).count()];
        Witness::new(wires, &ones[words.clone()], &wide[words], values)
    }
}
