//! What one proof in flight has to itself: its witness, its results and its timeline.

use super::head_start::UploadRate;
use crate::driver::{Address, Pinned, Stream};
use crate::gpu::LoadContext;
use crate::msm::Windows;
use crate::timeline::Timeline;
use crate::wires::DeviceWitness;
use proofrack_plugin_api::{Key, Result};

/// Four queries, and two of them once more for a head start.
const MAX_MSMS: usize = 6;
/// The start, two phases each of the upload and the quotient, and each MSM's start, sort, accumulation and reduction.
const MARKS: usize = 5 + 4 * MAX_MSMS;
/// From this domain on, a proof takes so long that a sleeping thread's late wake-up does not show.
const SLEEP_FROM_LOG_DOMAIN: u32 = 22;

/// The private resources of one proof. They are reused by later ones.
pub struct ProofBuffers {
    /// The stream of the upload, which waits for no other proof's kernels.
    pub stream: Stream,
    pub witness: DeviceWitness,
    pub timeline: Timeline,
    pub results: ResultBuffer,
    pub upload_rate: UploadRate,
}

impl ProofBuffers {
    /// Allocates for a key.
    pub fn new(loading: &LoadContext<'_>, key: Key<'_>) -> Result<Self> {
        let context = &loading.gpu.context;
        let msm_words = Windows::max_result_words(key);
        Ok(Self {
            stream: Stream::new(context, 4)?,
            witness: DeviceWitness::new(&mut |bytes| loading.allocate(bytes), key.wires(), true)?,
            timeline: Timeline::new(context, MARKS, key.log_domain() >= SLEEP_FROM_LOG_DOMAIN)?,
            results: ResultBuffer { memory: Pinned::new(context, MAX_MSMS * msm_words)?, msm_words },
            upload_rate: UploadRate::default(),
        })
    }
}

/// Host memory to which the last kernel of each MSM writes its few points.
pub struct ResultBuffer {
    memory: Pinned,
    msm_words: usize,
}

impl ResultBuffer {
    /// Where the device writes the results of a proof's MSM, by its number.
    pub fn address(&self, msm: usize) -> Address {
        assert!(msm < MAX_MSMS, "a proof has too many MSMs");
        self.memory.address().plus(8 * msm * self.msm_words)
    }

    /// The results of that MSM, which must have ended.
    pub fn limbs(&self, msm: usize) -> &[u64] {
        &self.memory.words()[msm * self.msm_words..][..self.msm_words]
    }
}
