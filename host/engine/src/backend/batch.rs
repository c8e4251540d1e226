//! Jobs that share a call. The one that gets a turn takes along others that wait with the same key.
//!
//! Each is still a job of its own: it blinds and verifies its proof, and falls back, by itself.

use super::Seat;
use crate::timeline::Timeline;
use crate::worker::LOOK_UP_EVERY;
use crate::{Cancel, Cause, Fault, Span, Wanted};
use proofrack_formats::{Witness, WitnessSizes};
use proofrack_plugin_api::Proof as Unblinded;
use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};

type Outcome = Result<(Unblinded, Vec<Span>), Fault>;

/// A waiting job's witness.
pub(super) struct Offer(WitnessSizes, Arc<File>);

/// A job that is in another's call, as that other holds it.
pub(crate) struct Rider {
    offer: Offer,
    outcome: mpsc::Sender<Outcome>,
    given_up: Arc<Cancel>,
}

/// The same, as it holds itself.
pub(super) struct Ride {
    pub(super) seat: Arc<Seat>,
    outcome: mpsc::Receiver<Outcome>,
    given_up: Arc<Cancel>,
}

impl Offer {
    pub(super) fn of(witness: &Witness) -> Self {
        Self(witness.sizes(), witness.memory().share())
    }

    pub(super) fn accept(self, seat: &Arc<Seat>) -> (Rider, Ride) {
        let ((sender, receiver), given_up) = (mpsc::channel(), Arc::default());
        let rider = Rider { offer: self, outcome: sender, given_up: Arc::clone(&given_up) };
        (rider, Ride { seat: Arc::clone(seat), outcome: receiver, given_up })
    }
}

// A send fails only if the job's thread has panicked.
impl Rider {
    pub(crate) fn witness(&self) -> (WitnessSizes, BorrowedFd<'_>) {
        (self.offer.0, self.offer.1.as_fd())
    }

    pub(crate) fn is_given_up(&self) -> bool {
        self.given_up.is_cancelled()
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
    pub(super) fn finish(&self, wanted: Wanted<'_>, timeline: &mut Timeline) -> Result<Unblinded, Fault> {
        let (proof, spans) = loop {
            match self.outcome.recv_timeout(LOOK_UP_EVERY) {
                Ok(outcome) => break outcome?,
                Err(RecvTimeoutError::Timeout) if wanted.check().is_ok() => {}
                Err(RecvTimeoutError::Timeout) => self.given_up.cancel(),
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Fault::new(Cause::Crash, "the job that it shared a call with met a fault"));
                }
            }
        };
        timeline.extend(spans);
        Ok(proof)
    }
}
