//! The trait that a plugin in Rust implements.

use crate::abi::{CurveId, QuotientForm, Scalar};
use crate::curve::Point;
use crate::{Call, DeviceMemory, Error, Key, Preparation, Result, Settings, Witness};
use std::ffi::CStr;

/// A Groth16 prover. [`export_plugin!`](crate::export_plugin) makes it a plugin.
///
/// A panic in any method is caught and reported, and the host then restarts the worker.
pub trait Backend: Sized + Send + Sync + 'static {
    /// A key as this backend keeps it. It may go on borrowing from the host's [`Key`].
    type Key<'host>: Send + Sync;

    /// What the backend is and can do.
    const DESCRIPTION: Description;

    /// Whether the backend implements [`Backend::fixed_base`].
    const HAS_FIXED_BASE: bool = false;

    /// Whether the backend implements [`Backend::prepare`].
    const HAS_PREPARE: bool = false;

    /// The calls that it takes beyond its `concurrency`, if it lets more urgent ones go ahead of those that are running;
    /// see [`extension::Preemption`](crate::extension::Preemption).
    const EXTRA_CALLS: u32 = 0;

    /// Starts the backend.
    fn open(settings: Settings) -> Result<Self>;

    /// Prepares to prove with a key whose curve, form and size the description allows.
    fn load_key<'host>(&self, key: Key<'host>, call: Call<'_>) -> Result<Self::Key<'host>>;

    /// Computes the proof for r = s = 0. The witness has as many wires as the key.
    fn prove(&self, key: &Self::Key<'_>, witness: Witness<'_>, call: Call<'_>) -> Result<Proof>;

    /// The most witnesses that gain from sharing one call of [`Backend::prove_batch`] with this key.
    fn batch_size(&self, _key: &Self::Key<'_>) -> u32 {
        1
    }

    /// As [`Backend::prove`], for each of up to [`Backend::batch_size`] witnesses, in order.
    fn prove_batch(&self, key: &Self::Key<'_>, batch: &[Witness<'_>], call: Call<'_>) -> Result<Vec<Proof>> {
        batch.iter().map(|&witness| self.prove(key, witness, call)).collect()
    }

    /// The devices that `open` could use. A backend that needs none lists none.
    fn devices() -> Result<Vec<Device>> {
        Ok(Vec::new())
    }

    /// Writes multiples of one point, for making keys.
    fn fixed_base(&self, _task: FixedBase<'_>, _call: Call<'_>) -> Result<()> {
        Err(Error::unsupported("fixed-base multiplication"))
    }

    /// Writes the H and L queries of a key in the [prepared form](crate::extension::QUOTIENT_PREPARED).
    fn prepare(&self, _task: Preparation<'_>, _call: Call<'_>) -> Result<()> {
        Err(Error::unsupported("preparing a key"))
    }

    /// One line for people on how the open backend works, such as which instructions it chose.
    fn summary(&self) -> String {
        String::new()
    }

    /// The device memory that the backend holds, and could still take.
    fn device_memory(&self) -> Result<DeviceMemory> {
        Err(Error::unsupported("an account of device memory"))
    }
}

/// What a backend is and can do; see [`abi::Description`](crate::abi::Description).
#[derive(Clone, Copy, Debug)]
pub struct Description {
    /// A short name.
    pub name: &'static CStr,
    /// The backend's own version, such as [`crate_version!`](crate::crate_version) gives.
    pub version: &'static CStr,
    /// A mask of `CAPABILITY_` flags.
    pub capabilities: u64,
    /// A mask of curves.
    pub curves: CurveId,
    /// A mask of quotient forms.
    pub quotient_forms: QuotientForm,
    /// log₂ of the largest domain.
    pub max_log_domain: u32,
    /// How many calls may run at once.
    pub concurrency: u32,
}

/// The calling crate's version, as a `&'static CStr`.
#[macro_export]
macro_rules! crate_version {
    () => {
        match ::std::ffi::CStr::from_bytes_with_nul(concat!(env!("CARGO_PKG_VERSION"), "\0").as_bytes()) {
            Ok(version) => version,
            Err(_) => c"unknown",
        }
    };
}

/// An unblinded proof, as limbs. It is as secret as the witness, so it has no `Debug`.
#[derive(Clone, PartialEq, Eq)]
pub struct Proof {
    /// A, in G1.
    pub a: Vec<u64>,
    /// B, in G2.
    pub b: Vec<u64>,
    /// C, in G1.
    pub c: Vec<u64>,
}

impl Proof {
    /// Encodes three points.
    pub fn new<G1: Point, G2: Point>(a: G1, b: G2, c: G1) -> Self {
        Self { a: a.to_limbs(), b: b.to_limbs(), c: c.to_limbs() }
    }
}

/// One device; see [`extension::Device`](crate::extension::Device).
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Device {
    /// The number that selects it.
    pub index: u32,
    /// The model's name.
    pub name: String,
    /// A name that survives renumbering.
    pub uuid: Option<String>,
    /// All of its memory.
    pub memory_bytes: u64,
    /// Why it cannot be used, and the cure.
    pub problem: Option<String>,
}

/// A request for `scalars[i]`·`base`, for each i.
pub struct FixedBase<'a> {
    /// A curve that the description allows.
    pub curve: CurveId,
    /// Whether the points are in G2, not G1.
    pub in_g2: bool,
    /// The limbs of one point.
    pub base: &'a [u64],
    /// The multipliers.
    pub scalars: &'a [Scalar],
    /// Room for one point for each scalar.
    pub out: &'a mut [u64],
}
