//! How Filecoin's inputs reach their reader, which the program brings: this crate links no Filecoin crate.

use crate::{Result, Submission};
use hyper::body::Bytes;
use parking_lot::Mutex;
use proofrack_engine::{self as engine, Error, Priority};
use proofrack_prover::{Prover, WitnessSource};
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::collections::BTreeMap;
use std::sync::Arc;

/// Reads and checks any input but a witness, on the current rayon pool.
pub type ReadFilecoin =
    fn(&Prover, &Submission, FilecoinInput<'_>) -> engine::Result<Box<dyn WitnessSource + Send>>;

/// The input of one of Filecoin's kinds, in the form in which it came.
#[derive(Clone, Copy)]
pub enum FilecoinInput<'a> {
    /// The kind's JSON.
    Json(&'a [u8]),
    /// The fields of a gRPC message.
    Fields(&'a FilecoinFields),
}

/// The parts of an input, which all share the memory of their message. A kind ignores those of other kinds.
#[derive(Default)]
#[non_exhaustive]
pub struct FilecoinFields {
    /// For a PoRep, the JSON of the output of commit phase 1.
    pub commit1: Bytes,
    /// For the other kinds, the chain's number for the proof type.
    pub proof_type: u64,
    /// A PoSt's for each sector, or an update's for each partition.
    pub vanilla_proofs: Vec<Bytes>,
    /// A PoSt's.
    pub randomness: Bytes,
    /// A WindowPoSt's.
    pub partition_index: u32,
    /// An update's commitment to the old replica.
    pub comm_r_old: Bytes,
    /// Its commitment to the new replica.
    pub comm_r_new: Bytes,
    /// Its commitment to the new data.
    pub comm_d_new: Bytes,
}

pub(crate) struct FilecoinReader {
    read: ReadFilecoin,
    /// Checking a sector fills a pool for about a second, and rayon has no priorities. So each priority above normal
    /// gets a pool of its own, when it first needs one.
    pools: Mutex<BTreeMap<Priority, Arc<ThreadPool>>>,
}

impl FilecoinReader {
    pub(crate) fn new(read: ReadFilecoin) -> Self {
        Self { read, pools: Mutex::default() }
    }

    pub(crate) fn read(
        &self,
        prover: &Prover,
        submission: &Submission,
        input: FilecoinInput<'_>,
    ) -> Result<Box<dyn WitnessSource>> {
        let read = || (self.read)(prover, submission, input);
        let is_pressing = submission.priority > Priority::Normal;
        Ok(if is_pressing { self.pool(submission.priority)?.install(read)? } else { read()? })
    }

    fn pool(&self, priority: Priority) -> Result<Arc<ThreadPool>> {
        let mut pools = self.pools.lock();
        if let Some(pool) = pools.get(&priority) {
            return Ok(Arc::clone(pool));
        }
        let builder = ThreadPoolBuilder::new().num_threads(rayon::current_num_threads());
        let pool =
            builder.thread_name(|index| format!("input-{index}")).build().map_err(Error::no_threads)?;
        Ok(Arc::clone(pools.entry(priority).or_insert(Arc::new(pool))))
    }
}
