//! How long a backend may take over a proof, unless the config says.

use crate::Key;
use crate::worker::timeout_for_domain;
use parking_lot::Mutex;
use proofrack_groth16::CurveKind;
use std::collections::HashMap;
use std::time::Duration;

const LEAST_TIMEOUT: Duration = Duration::from_secs(60);

/// Room for a denser witness, and for a busier machine.
const MARGIN: u32 = 20;

/// A slow proof is remembered through about ten faster ones.
const DECAY: f64 = 0.9;

/// Keys of one size take the same time, and a key keeps its size when it is evicted or opened again.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct KeySize {
    curve: CurveKind,
    log_domain: u32,
    wires: usize,
}

impl KeySize {
    pub(super) fn of(key: &Key) -> Self {
        Self { curve: key.shape().curve, log_domain: key.log_domain(), wires: key.wires() }
    }
}

/// The longest of a backend's recent proofs, for each size of key.
#[derive(Default)]
pub(super) struct RecentTimes(Mutex<HashMap<KeySize, Duration>>);

impl RecentTimes {
    /// With no proof of this size to go by, it allows for a backend with a single core.
    pub(super) fn timeout(&self, size: KeySize) -> Duration {
        let most = LEAST_TIMEOUT + timeout_for_domain(size.log_domain);
        self.0.lock().get(&size).map_or(most, |recent| (*recent * MARGIN).clamp(LEAST_TIMEOUT, most))
    }

    /// Doubles the timeout, in case the proof that ran out of it was only slow.
    pub(super) fn note_timeout(&self, size: KeySize) {
        self.note(size, self.timeout(size) * 2 / MARGIN);
    }

    /// Notes how long a proof took.
    pub(super) fn note(&self, size: KeySize, time: Duration) {
        let mut times = self.0.lock();
        let recent = times.entry(size).or_default();
        *recent = time.max(recent.mul_f64(DECAY));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_timeout_follows_recent_proofs_of_the_same_size_and_is_never_under_a_minute() {
        let times = RecentTimes::default();
        let size = |log_domain| KeySize { curve: CurveKind::Bls12_381, log_domain, wires: 1 << log_domain };
        let after = |seconds| {
            times.note(size(27), Duration::from_secs(seconds));
            times.timeout(size(27)).as_secs()
        };
        assert_eq!([after(1), after(10), after(1)], [60, 200, 180]);
        times.note_timeout(size(27));
        assert_eq!([times.timeout(size(27)).as_secs(), after(100_000)], [360, 67_168]);
        assert_eq!(times.timeout(size(20)).as_secs(), 584);
    }
}
