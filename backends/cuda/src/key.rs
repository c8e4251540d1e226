//! A loaded key: whole if it fits the device, and otherwise in chunks.

use crate::chunked::{ChunkedKey, Needs};
use crate::gpu::{Errand, Gpu};
use crate::kernels::Kernels;
use crate::options::Options;
use crate::whole::{Outline, Prover, WholeKey};
use proofrack_plugin_api::curve::Curve;
use proofrack_plugin_api::{Call, Error, Key, LazyPool, Proof, Result, Witness, available_memory};

/// Kept free for the driver's own needs, such as the kernels' stacks.
const DRIVER_SHARE: u64 = 50;

/// A key on one curve.
pub enum DeviceKey<C: Curve> {
    Whole(Box<WholeKey<C>>),
    Chunked(Box<ChunkedKey<C>>),
}

fn refusal(needed: u64, what: &str, left: u64, cure: &str) -> Error {
    let (needed, left) = (needed.div_ceil(1 << 20), left >> 20);
    Error::out_of_memory(format!("the key needs {needed} MiB of {what}, and {left} are left{cure}"))
}

impl<C: Curve> DeviceKey<C> {
    /// Loads a key on the current rayon pool, or refuses it before taking any memory.
    pub fn load(errand: &Errand<'_>, key: Key<'_>, options: &Options, call: Call<'_>) -> Result<Self> {
        let (free, capacity) = (errand.gpu.context.room()?, errand.gpu.context.capacity);
        let room = free - free / DRIVER_SHARE;
        let with_driver = |bytes: u64| bytes + bytes.div_ceil(DRIVER_SHARE - 1);
        // Chunks are slower for as long as the key stays, so they must not hide that the host could make room.
        let is_crowded = free < capacity / 4 * 3;
        let crowded = |needed| {
            refusal(
                with_driver(needed),
                "the device",
                free,
                ": to stream it through less, set the option `memory`",
            )
        };
        if options.chunk.is_none() && options.resident.is_none() {
            let outline = Outline::new::<C>(errand.kernels, key, options);
            match outline.bytes() {
                Ok(bytes) if bytes <= room => {
                    return WholeKey::load(errand, key, (&outline, room), options, call)
                        .map(Box::new)
                        .map(Self::Whole);
                }
                Ok(bytes) if is_crowded && bytes <= capacity => return Err(crowded(bytes)),
                Ok(bytes) if options.asks_for_tables() => {
                    return Err(refusal(with_driver(bytes), "the device", free, ": ask for fewer copies"));
                }
                _ => {}
            }
        }
        let (needs, most_resident) =
            (Needs::new::<C>(errand.kernels, key, options), options.resident.unwrap_or(u64::MAX));
        let plan = needs.plan(room, most_resident)?;
        let uncrowded = needs.plan(capacity - capacity / DRIVER_SHARE, most_resident)?;
        if is_crowded && uncrowded.streamed_bytes < plan.streamed_bytes {
            return Err(crowded(uncrowded.bytes));
        }
        if plan.bytes > room {
            return Err(refusal(with_driver(plan.bytes), "the device", free, ""));
        }
        let host = options.host_memory.into_iter().chain(available_memory()).min().unwrap_or(u64::MAX);
        if plan.streamed_bytes > host {
            return Err(refusal(plan.streamed_bytes, "the host's memory to stream from", host, ""));
        }
        ChunkedKey::load(errand, key, &plan, call).map(Box::new).map(Self::Chunked)
    }

    /// The most witnesses for one call.
    pub fn batch_size(&self) -> usize {
        match self {
            Self::Whole(_) => 1,
            Self::Chunked(key) => key.batch_size(),
        }
    }

    /// The proofs for r = s = 0.
    pub fn prove(
        &self,
        (gpu, kernels, threads): (&Gpu, &Kernels, &LazyPool),
        batch: &[Witness<'_>],
        call: Call<'_>,
    ) -> Result<Vec<Proof>> {
        match self {
            Self::Whole(key) => batch
                .iter()
                .map(|&witness| Prover { gpu, kernels, threads, key }.prove(witness, call))
                .collect(),
            Self::Chunked(key) => key.prove(kernels, threads, batch, call),
        }
    }
}
