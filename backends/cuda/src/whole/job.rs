//! What one proof in flight has to itself: its witness, its results and its timeline.

use crate::driver::{Address, Pinned, Stream};
use crate::gpu::Errand;
use crate::msm::Windows;
use crate::timeline::Timeline;
use crate::wires::DeviceWitness;
use proofrack_plugin_api::{Key, Query, Result};

/// Enough for the start, two phases of the quotient, and four sums that each wait, sort, fill and reduce.
const MARKS: usize = 24;
/// From this domain on, a proof takes so long that a sleeping thread's late wake-up does not show.
const SLEEP_FROM_LOG_DOMAIN: u32 = 22;

/// The private resources of one proof. They are reused by later ones.
pub struct Job {
    /// The stream of the upload, which waits for no other proof's kernels.
    pub stream: Stream,
    pub witness: DeviceWitness,
    pub timeline: Timeline,
    pub results: Results,
}

impl Job {
    /// Allocates for a key.
    pub fn new(errand: &Errand<'_>, key: Key<'_>) -> Result<Self> {
        let context = &errand.gpu.context;
        let query_words = Windows::most_result_words(key);
        Ok(Self {
            stream: Stream::new(context, 4)?,
            witness: DeviceWitness::new(&mut |bytes| errand.allocate(bytes), key.wires(), true)?,
            timeline: Timeline::new(context, MARKS, key.log_domain() >= SLEEP_FROM_LOG_DOMAIN)?,
            results: Results {
                memory: Pinned::new(context, (Query::BG2 as usize + 1) * query_words)?,
                query_words,
            },
        })
    }
}

/// Host memory to which the last kernel of each sum writes its few points.
pub struct Results {
    memory: Pinned,
    query_words: usize,
}

impl Results {
    /// Where the device writes a query's results.
    pub fn address(&self, query: Query) -> Address {
        self.memory.address().plus(8 * query as usize * self.query_words)
    }

    /// A query's results, once the mark after them is reached.
    pub fn limbs(&self, query: Query) -> &[u64] {
        &self.memory.words()[query as usize * self.query_words..][..self.query_words]
    }
}
