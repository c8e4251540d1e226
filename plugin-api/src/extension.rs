//! Extensions are named tables that add to the [core](crate::abi), under its rules of encoding and ownership.
//!
//! A name ends in a version. A table never changes under one name, and either side must work when the
//! other lacks it.

use crate::abi::{
    Call, CurveId, HostContext, LoadedKey, Message, OpenBackend, Proof, Scalar, Status, Witness,
};
use abi_stable::StableAbi;
use std::ffi::{CStr, c_char};

/// The name of [`Devices`], which a plugin offers.
pub const DEVICES: &CStr = c"proofrack.devices.1";

/// One device that a plugin sees.
#[repr(C)]
#[derive(StableAbi, Clone, Copy)]
pub struct Device {
    /// The number that selects it in `open`.
    pub index: u32,
    /// The model's name.
    pub name: *const c_char,
    /// A name that survives renumbering, or null.
    pub uuid: *const c_char,
    /// All of its memory, used or not.
    pub memory_bytes: u64,
    /// Null for a usable device. Otherwise the reason and the cure.
    pub problem: *const c_char,
}

/// Receives the devices.
#[repr(C)]
#[derive(StableAbi, Clone, Copy)]
pub struct DeviceSink {
    /// The first argument of `found`.
    pub context: *const HostContext,
    /// Takes one device and copies it. Only the thread that runs `list` may call it.
    pub found: unsafe extern "C" fn(context: *const HostContext, device: *const Device),
}

/// Lists devices. It may start a driver, and may come before `open`.
#[repr(C)]
#[derive(StableAbi, Clone, Copy)]
pub struct Devices {
    /// Passes each device to the sink. With no driver it returns `STATUS_UNAVAILABLE`, and a message
    /// that gives the cure.
    pub list: unsafe extern "C" fn(sink: *const DeviceSink, message: *mut Message) -> Status,
}

/// The name of [`FixedBase`], which a plugin offers.
pub const FIXED_BASE: &CStr = c"proofrack.fixed_base.1";

/// Many multiples of one point.
#[repr(C)]
#[derive(StableAbi, Clone, Copy)]
pub struct Multiples {
    /// The curve.
    pub curve: CurveId,
    /// 1 for G1, or 2 for G2.
    pub group: u32,
    /// One point of that group, which may be infinity.
    pub base: *const u64,
    /// The multipliers. They are secret, like a witness.
    pub scalars: *const Scalar,
    /// The length of `scalars`.
    pub count: u64,
    /// Room for `count` points. Point i is `scalars[i]`·`base`.
    pub out: *mut u64,
}

/// Fixed-base multiplication, which is most of the work of making a key.
#[repr(C)]
#[derive(StableAbi, Clone, Copy)]
pub struct FixedBase {
    /// Writes the multiples, on a curve that the description allows. It counts as one of the calls that
    /// run at once.
    pub multiply: unsafe extern "C" fn(
        backend: *mut OpenBackend,
        multiples: *const Multiples,
        call: *const Call,
        message: *mut Message,
    ) -> Status,
}

/// The name of [`Memory`], which a plugin offers.
pub const MEMORY: &CStr = c"proofrack.memory.1";

/// An open backend's device memory, summed over its devices.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DeviceMemory {
    /// What it holds now.
    pub held_bytes: u64,
    /// The most that it has held since `open`.
    pub peak_bytes: u64,
    /// What it could still take.
    pub free_bytes: u64,
}

/// Accounts for device memory.
#[repr(C)]
#[derive(StableAbi, Clone, Copy)]
pub struct Memory {
    /// Writes the figures, or returns `STATUS_UNSUPPORTED` if this backend keeps none. It counts as one
    /// of the calls that run at once.
    pub measure: unsafe extern "C" fn(
        backend: *mut OpenBackend,
        out: *mut DeviceMemory,
        message: *mut Message,
    ) -> Status,
}

/// The name of [`Batch`], which a plugin offers.
pub const BATCH: &CStr = c"proofrack.batch.1";

/// Proves several witnesses of one key in one call, so that they can share a pass over streamed points.
#[repr(C)]
#[derive(StableAbi, Clone, Copy)]
pub struct Batch {
    /// The most witnesses that gain from sharing a call with this key, or 1 if none do. The host asks once,
    /// after `load_key`. It counts as one of the calls that run at once.
    pub size: unsafe extern "C" fn(backend: *mut OpenBackend, key: *mut LoadedKey) -> u32,
    /// As the core's `prove`, for `count` witnesses and as many proofs, where `count` is from 2 to the key's
    /// `size`. It is one call, and a failure is that of every witness.
    pub prove: unsafe extern "C" fn(
        backend: *mut OpenBackend,
        key: *mut LoadedKey,
        witnesses: *const Witness,
        count: u64,
        call: *const Call,
        proofs: *const Proof,
        message: *mut Message,
    ) -> Status,
}
