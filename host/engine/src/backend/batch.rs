//! Jobs that share a call of the plugin. The job that gets a permit leads the batch: it takes others that wait
//! with the same key out of the queue, proves them with its own, and sends each its result.
//!
//! Each is still a job of its own: it blinds and verifies its proof, and falls back, by itself.

use super::WorkerSupervisor;
use crate::timeline::Timeline;
use crate::worker::CANCELLATION_POLL;
use crate::{Cancellation, Cause, Fault, Request, Span};
use proofrack_formats::{Witness, WitnessSizes};
use proofrack_plugin_api::Proof as Unblinded;
use std::fs::File;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};

type Outcome = Result<(Unblinded, Vec<Span>), Fault>;

/// A waiting job's witness, which a leader may take into its batch.
pub(super) struct BatchCandidate {
    pub(super) sizes: WitnessSizes,
    pub(super) memory: Arc<File>,
}

/// The leader's handle on another job in its batch.
pub(super) struct BatchMember {
    pub(super) witness: BatchCandidate,
    outcome: mpsc::Sender<Outcome>,
    pub(super) cancellation: Arc<Cancellation>,
}

/// A member's handle on the proof that its leader will send.
pub(super) struct BatchResult {
    pub(super) worker: Arc<WorkerSupervisor>,
    outcome: mpsc::Receiver<Outcome>,
    cancellation: Arc<Cancellation>,
}

impl BatchCandidate {
    pub(super) fn of(witness: &Witness) -> Self {
        Self { sizes: witness.sizes(), memory: witness.memory().share() }
    }

    pub(super) fn join(self, worker: &Arc<WorkerSupervisor>) -> (BatchMember, BatchResult) {
        let (sender, receiver) = mpsc::channel();
        let cancellation = Arc::default();
        let member = BatchMember { witness: self, outcome: sender, cancellation: Arc::clone(&cancellation) };
        (member, BatchResult { worker: Arc::clone(worker), outcome: receiver, cancellation })
    }
}

impl BatchMember {
    pub(super) fn deliver(&self, outcome: Outcome) {
        // It fails only if the member's thread has panicked.
        let _ = self.outcome.send(outcome);
    }
}

impl BatchResult {
    /// Waits for the call's end even if the job is given up, since the plugin is reading its witness.
    pub(super) fn wait(&self, request: Request<'_>, timeline: &mut Timeline) -> Result<Unblinded, Fault> {
        let (proof, spans) = loop {
            match self.outcome.recv_timeout(CANCELLATION_POLL) {
                Ok(outcome) => break outcome?,
                Err(RecvTimeoutError::Timeout) if request.check().is_ok() => {}
                Err(RecvTimeoutError::Timeout) => self.cancellation.cancel(),
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Fault::new(Cause::Crash, "the job that it shared a call with met a fault"));
                }
            }
        };
        timeline.extend(spans);
        Ok(proof)
    }
}
