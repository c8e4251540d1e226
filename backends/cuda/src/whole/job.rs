//! What one proof in flight has to itself: its witness, its results and its timeline.

use super::head::Pace;
use crate::driver::{Address, Pinned, Stream};
use crate::gpu::Errand;
use crate::msm::Windows;
use crate::timeline::Timeline;
use crate::wires::DeviceWitness;
use proofrack_plugin_api::{Key, Result};

/// Four queries, and two of them once more for a head start.
const SUMS: usize = 6;
/// Enough for the start, two phases of the upload and of the quotient, and sums that each wait, sort, fill and reduce.
const MARKS: usize = 5 + 4 * SUMS;
/// From this domain on, a proof takes so long that a sleeping thread's late wake-up does not show.
const SLEEP_FROM_LOG_DOMAIN: u32 = 22;

/// The private resources of one proof. They are reused by later ones.
pub struct Job {
    /// The stream of the upload, which waits for no other proof's kernels.
    pub stream: Stream,
    pub witness: DeviceWitness,
    pub timeline: Timeline,
    pub results: Results,
    pub pace: Pace,
}

impl Job {
    /// Allocates for a key.
    pub fn new(errand: &Errand<'_>, key: Key<'_>) -> Result<Self> {
        let context = &errand.gpu.context;
        let sum_words = Windows::most_result_words(key);
        Ok(Self {
            stream: Stream::new(context, 4)?,
            witness: DeviceWitness::new(&mut |bytes| errand.allocate(bytes), key.wires(), true)?,
            timeline: Timeline::new(context, MARKS, key.log_domain() >= SLEEP_FROM_LOG_DOMAIN)?,
            results: Results { memory: Pinned::new(context, SUMS * sum_words)?, sum_words },
            pace: Pace::default(),
        })
    }
}

/// Host memory to which the last kernel of each sum writes its few points.
pub struct Results {
    memory: Pinned,
    sum_words: usize,
}

impl Results {
    /// Where the device writes the results of a proof's sum, by its number.
    pub fn address(&self, sum: usize) -> Address {
        assert!(sum < SUMS, "a proof has too many sums");
        self.memory.address().plus(8 * sum * self.sum_words)
    }

    /// Those results, once the mark after them is reached.
    pub fn limbs(&self, sum: usize) -> &[u64] {
        &self.memory.words()[sum * self.sum_words..][..self.sum_words]
    }
}
