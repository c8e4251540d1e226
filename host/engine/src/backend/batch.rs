//! Jobs that share a call. The one that gets a turn takes along others that wait with the same key.
//!
//! Each is still a job of its own: it blinds and verifies its proof, and falls back, by itself.

use super::Seat;
use crate::timeline::Timeline;
use crate::{Cause, Fault, Span};
use proofrack_formats::{Witness, WitnessSizes};
use proofrack_plugin_api::Proof as Unblinded;
use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, mpsc};

type Outcome = Result<(Unblinded, Vec<Span>), Fault>;

/// A waiting job's witness.
pub(super) struct Offer(WitnessSizes, Arc<File>);

/// A job that is in another's call, as that other holds it.
pub(crate) struct Rider {
    offer: Offer,
    outcome: mpsc::Sender<Outcome>,
}

/// The same, as it holds itself.
pub(super) struct Ride {
    pub(super) seat: Arc<Seat>,
    outcome: mpsc::Receiver<Outcome>,
}

impl Offer {
    pub(super) fn of(witness: &Witness) -> Self {
        Self(witness.sizes(), witness.memory().share())
    }

    pub(super) fn accept(self, seat: &Arc<Seat>) -> (Rider, Ride) {
        let (sender, receiver) = mpsc::channel();
        (Rider { offer: self, outcome: sender }, Ride { seat: Arc::clone(seat), outcome: receiver })
    }
}

// A send fails only if the job's thread has panicked.
impl Rider {
    pub(crate) fn witness(&self) -> (WitnessSizes, BorrowedFd<'_>) {
        (self.offer.0, self.offer.1.as_fd())
    }

    pub(crate) fn deliver(&self, proof: Unblinded, spans: Vec<Span>) {
        let _ = self.outcome.send(Ok((proof, spans)));
    }

    pub(crate) fn fail(&self, fault: &Fault) {
        let _ = self.outcome.send(Err(fault.clone()));
    }
}

impl Ride {
    /// Waits for the call's end even if the job is given up, since the plugin is reading its witness.
    pub(super) fn finish(&self, timeline: &mut Timeline) -> Result<Unblinded, Fault> {
        let abandoned = |_| Err(Fault::new(Cause::Crash, "the job that it shared a call with met a fault"));
        let (proof, spans) = self.outcome.recv().unwrap_or_else(abandoned)?;
        timeline.extend(spans);
        Ok(proof)
    }
}
