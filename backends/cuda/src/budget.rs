//! How much of a device a new key may take. Nothing here touches a device.
//!
//! A large key leaves a reserve, so that a small one can always be loaded beside it: a job with a deadline then neither
//! waits for the large key's proofs, nor costs it a load.

use crate::chunked::{ChunkPlan, ChunkPlanner};
use proofrack_plugin_api::{DeviceMemory, Result};

/// One byte in this many stays free for the driver's own needs, such as the kernels' stacks.
const DRIVER_SHARE: u64 = 50;
/// Room for a key of 2^19 rows with no tables, such as that of Filecoin's WinningPoSt.
const RESERVE_BYTES: u64 = 1536 << 20;
/// On a small device, the reserve is one byte in this many.
const RESERVE_SHARE: u64 = 8;
/// A key takes the reserve rather than add this much to each proof.
const MAX_COST_OF_RESERVE_NS: f64 = 5e8;

/// The memory of a device, as a key finds it.
#[derive(Clone, Copy)]
pub struct Budget {
    /// What other keys have.
    held: u64,
    /// What is free or theirs.
    total: u64,
}

impl Budget {
    /// For the device as it is.
    pub fn new(memory: DeviceMemory) -> Self {
        Self { held: memory.held_bytes, total: memory.held_bytes + memory.free_bytes }
    }

    /// For a device of this size with nothing on it.
    pub fn of_empty(total: u64) -> Self {
        Self { held: 0, total }
    }

    /// For the same device, once the other keys are evicted.
    pub fn without_other_keys(self) -> Self {
        Self::of_empty(self.total)
    }

    /// The free memory in which a key of this size could be loaded.
    pub fn free_bytes_for(self, bytes: u64) -> u64 {
        bytes + (bytes + self.held).div_ceil(DRIVER_SHARE - 1)
    }

    /// The most that the key can have.
    pub fn most(self) -> u64 {
        (self.total - self.total / DRIVER_SHARE).saturating_sub(self.held)
    }

    fn reserve(self) -> u64 {
        RESERVE_BYTES.min(self.total / RESERVE_SHARE)
    }

    /// Whether other keys have more than the reserve.
    pub fn is_shared(self) -> bool {
        self.held > self.reserve()
    }

    /// Whether the reserve is meant for a key that needs so many bytes to be whole. In chunks it needs far fewer.
    pub fn is_small(self, whole_bytes: u64) -> bool {
        whole_bytes <= 2 * self.reserve()
    }

    /// The most that leaves other keys the reserve.
    pub fn beside_reserve(self) -> u64 {
        self.most().saturating_sub(self.reserve().saturating_sub(self.held))
    }

    /// The most for a whole key with its tables, which needs `whole_bytes` without them.
    pub fn with_tables(self, whole_bytes: u64) -> u64 {
        let kept_free = if self.is_small(whole_bytes) { 0 } else { self.reserve() };
        self.most().saturating_sub(kept_free).max(whole_bytes)
    }

    /// The fastest plan that leaves the reserve, unless that is much slower than one that does not. It may not fit.
    pub fn plan_chunks(self, planner: &ChunkPlanner, max_resident: u64) -> Result<ChunkPlan> {
        let smaller = planner.plan(self.beside_reserve(), max_resident)?;
        let larger = planner.plan(self.most(), max_resident)?;
        Ok(if planner.ns(&smaller) <= planner.ns(&larger) + MAX_COST_OF_RESERVE_NS {
            smaller
        } else {
            larger
        })
    }
}
