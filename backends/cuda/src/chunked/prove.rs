//! Groth16 with r = s = 0, for a batch of witnesses and a key in chunks.
//!
//! A batch is a list of steps, and between two of them it has nothing on the device. So there it can hand the workspace
//! to a more urgent call with the same key, and lose no work. For one with another key it pauses before any MSM.

use super::ChunkedKey;
use super::key::{HChunk, WireChunk};
use super::prefetch::PrefetchQueue;
use super::workspace::Workspace;
use crate::assemble::ProofAssembler;
use crate::driver::Address;
use crate::gpu::{ProveContext, SCALAR_BYTES};
use crate::key_chunk::KeyChunk;
use crate::msm::{MsmScalars, Windows};
use crate::priorities::pause_while;
use crate::timeline::Mark;
use crate::wires::WireSet;
use proofrack_plugin_api::curve::Curve;
use proofrack_plugin_api::{Bitmap, Call, Lane, Proof, Query, Result, Witness};
use std::collections::VecDeque;
use std::ffi::CStr;
use std::ops::Range;
use std::time::Duration;

/// How often a call that waits for the workspace checks whether it has been stopped.
const STOP_CHECK_INTERVAL: Duration = Duration::from_millis(1);

#[derive(Clone, Copy)]
enum Step {
    /// One witness's h, and its MSM over H.
    Quotient(usize),
    /// Every witness's MSM over one of the key's `wire_chunks`.
    Wires(usize),
}

impl Step {
    fn is_wanted(&self, call: Call<'_>) -> bool {
        !matches!(*self, Self::Quotient(proof) if call.should_skip(proof))
    }
}

impl<C: Curve> ChunkedKey<C> {
    /// The proofs for r = s = 0, of at most [`ChunkedKey::batch_size`] witnesses.
    pub fn prove(&self, context: ProveContext<'_>, batch: &[Witness<'_>]) -> Result<Vec<Proof>> {
        let (call, _running) = (context.call, self.calls.begin(context.call));
        let mut proofs: Vec<_> = batch.iter().map(|_| ProofAssembler::new(self.alpha, self.beta)).collect();
        let mut steps: Vec<_> = (0..batch.len())
            .map(Step::Quotient)
            .chain((0..self.wire_chunks.len()).map(Step::Wires))
            .collect();
        while !steps.is_empty() {
            pause_while(call, || self.calls.has_more_urgent(call))?;
            let Some(mut workspace) = self.workspace.try_lock_for(STOP_CHECK_INTERVAL) else { continue };
            let taken =
                BatchProver::start(self, context, &mut workspace, &mut proofs, &steps)?.run(batch, &steps)?;
            steps.drain(..taken);
            steps.retain(|step| step.is_wanted(call));
        }
        Ok(proofs.iter().map(ProofAssembler::proof).collect())
    }

    /// The chunks in the order in which these steps use them.
    fn chunk_order(&self, steps: &[Step]) -> Vec<&KeyChunk> {
        let mut order = Vec::new();
        for &step in steps {
            match step {
                Step::Quotient(_) => {
                    order.extend(self.matrices.blocks.iter().map(|block| &block.data));
                    order.extend(self.h_chunks.iter().map(|chunk| &chunk.points));
                }
                Step::Wires(chunk) => order.push(&self.wire_chunks[chunk].points),
            }
        }
        order
    }
}

/// The state of one call, while it has the workspace.
struct BatchProver<'a, C: Curve> {
    key: &'a ChunkedKey<C>,
    context: ProveContext<'a>,
    workspace: &'a mut Workspace,
    chunks: PrefetchQueue<'a>,
    proofs: &'a mut [ProofAssembler<C>],
    /// The MSMs that are queued and not yet added to their proofs, oldest first.
    pending: VecDeque<PendingMsm>,
    /// Where the next phase starts.
    last_mark: Mark,
    /// The proof and the first word of the slice that the workspace's `chunk_witness` holds.
    uploaded: Option<(usize, usize)>,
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
        proofs: &'a mut [ProofAssembler<C>],
        steps: &[Step],
    ) -> Result<Self> {
        // A call that failed or panicked may have left work behind.
        workspace.stream.finish().and_then(|()| key.prefetcher.stream.finish())?;
        Ok(Self {
            last_mark: workspace.timeline.start(&workspace.stream)?,
            chunks: key.prefetcher.queue(key.chunk_order(steps).into_iter()),
            uploaded: None,
            proofs,
            pending: VecDeque::new(),
            key,
            context,
            workspace,
        })
    }

    /// Takes steps until the workspace is wanted by a more urgent call, or the next step by nobody. Returns how many.
    fn run(mut self, batch: &[Witness<'_>], steps: &[Step]) -> Result<usize> {
        let (key, call) = (self.key, self.context.call);
        let mut slicers: Vec<_> =
            batch.iter().map(|&witness| WitnessSlicer { witness, word: 0, value: 0 }).collect();
        let mut taken = 0;
        for &step in steps.iter().take_while(|step| step.is_wanted(call) && !key.calls.has_more_urgent(call))
        {
            self.pause()?;
            match step {
                Step::Quotient(proof) => {
                    self.evaluate(batch[proof])?;
                    let h = self.quotient()?;
                    self.msm_h(proof, h)?;
                }
                Step::Wires(chunk) => self.msm_wires(&key.wire_chunks[chunk], &mut slicers)?,
            }
            taken += 1;
        }
        if let [.., Step::Wires(_)] = steps[..taken] {
            self.end_phase(c"msm wires")?;
        }
        self.finish().map(|()| taken)
    }

    /// Queues nothing while a more urgent call runs, unless such a call waits for this step to end.
    fn pause(&self) -> Result<()> {
        let ProveContext { gpu, call, .. } = self.context;
        pause_while(call, || gpu.calls.has_more_urgent(call) && !self.key.calls.has_more_urgent(call))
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

    /// Queues the MSMs over one chunk of B, A or L for the whole batch, in one pass over its points.
    fn msm_wires(&mut self, chunk: &WireChunk, slicers: &mut [WitnessSlicer<'_>]) -> Result<()> {
        let (WireChunk { query, words, members, points }, call) = (chunk, self.context.call);
        let address = self.chunks.acquire(points, &self.workspace.stream)?;
        for (proof, slicer) in slicers.iter_mut().enumerate().filter(|(proof, _)| !call.should_skip(*proof)) {
            if self.uploaded.replace((proof, words.start)) != Some((proof, words.start)) {
                let slice = slicer.slice(words.clone())?;
                let Workspace { stream, transfers, chunk_witness, .. } = &mut *self.workspace;
                self.context.threads.install(|| chunk_witness.upload(transfers, stream, slice))?;
                chunk_witness.index(self.context.kernels, stream)?;
            }
            self.msm(proof, *query, address, ChunkScalars::Wires(members))?;
        }
        self.chunks.release(points, &self.workspace.stream)
    }

    /// Queues the MSM over one chunk's points.
    fn msm(&mut self, proof: usize, query: Query, points: Address, scalars: ChunkScalars<'_>) -> Result<()> {
        self.pause()?;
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
    fn finish(mut self) -> Result<()> {
        self.collect_until(0)?;
        self.workspace.timeline.wait_for_all()?;
        self.workspace.timeline.report(self.context.call)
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
