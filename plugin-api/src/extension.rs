//! Extensions are named tables that add to the [core](crate::abi), under its rules of encoding and ownership.
//!
//! A name ends in a version. A table never changes under one name, and either side must work when the
//! other lacks it.

use crate::abi::{
    Call, CurveId, HostContext, Key, LoadedKey, Matrix, Message, OpenBackend, Proof, QueryId, QuotientForm,
    Scalar, Status, Witness,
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

/// A third form of the H query, which a plugin may declare. H has n points. The scalar of point i is
/// (θâ·b + â·θb) at ωⁱ, where θf = x·f′(x), and â is a without the terms of wire 0 in matrix A. It is zero
/// wherever â and b both are. Every wire has a point in L.
pub const QUOTIENT_PREPARED: QuotientForm = 4;

/// The name of [`Prepare`], which a plugin offers.
pub const PREPARE: &CStr = c"proofrack.prepare.1";

/// A request for the queries H and L of a key, in the form `QUOTIENT_PREPARED`.
///
/// F is the transform with root ω, and F⁻¹ its inverse, with the factor 1/n. M has n points. From a monomial
/// H they are its own, and then infinity. From a coset's points P, M(k) = (gⁿ − 1)·gᵏ·F(P)(k), for every k.
/// With α as wire 0's column of A, and ∘ for products item by item:
///
/// - the new H is Λ = F⁻¹(M) / n;
/// - D = F⁻¹(k·M(k) / n), and E = θα ∘ Λ + F⁻¹(k·F(α ∘ Λ)(k));
/// - the new L(w) is L(w) − Σⱼ C(j, w)·D(j) + Σⱼ B(j, w)·E(j), where a wire with no point has L(w) = 0.
#[repr(C)]
#[derive(StableAbi, Clone, Copy)]
pub struct Preparation {
    /// A key that the description allows, in one of the core's forms. It is valid for this call.
    pub key: *const Key,
    /// Matrix C, of `Key::rows` rows. It indexes the dictionary below, and not the key's.
    pub c: Matrix,
    /// The dictionary of C's coefficients.
    pub coefficients: *const Scalar,
    /// The length of `coefficients`.
    pub coefficient_count: u64,
    /// The first argument of the functions below, which any thread may call until the call returns.
    pub context: *const HostContext,
    /// Takes `count` points of the new `QUERY_H` or `QUERY_L`, from point `first` on. The plugin writes all
    /// n points of H and a point of L for each wire, once each, in any order. On a failure it returns the same
    /// status and message. `message` may be null.
    pub write_points: unsafe extern "C" fn(
        context: *const HostContext,
        query: QueryId,
        first: u64,
        count: u64,
        points: *const u64,
        message: *mut Message,
    ) -> Status,
    /// Takes an estimate of the share of the work that is done, from 0 to 1.
    pub progress: unsafe extern "C" fn(context: *const HostContext, share: f64),
}

/// Changes the basis of a key once, so that each later proof takes less work.
#[repr(C)]
#[derive(StableAbi, Clone, Copy)]
pub struct Prepare {
    /// Writes the new queries. It counts as one of the calls that run at once.
    pub prepare: unsafe extern "C" fn(
        backend: *mut OpenBackend,
        preparation: *const Preparation,
        call: *const Call,
        message: *mut Message,
    ) -> Status,
}

/// The name of [`Preemption`], which a plugin offers.
pub const PREEMPTION: &CStr = c"proofrack.preemption.1";

/// Says that a more urgent call need not wait for the running ones to end: the plugin pauses them for it, or runs
/// it ahead of them.
#[repr(C)]
#[derive(StableAbi, Clone, Copy)]
pub struct Preemption {
    /// How many calls may run at once beyond the description's `concurrency`. The plugin must be right with any mix
    /// of priorities, but the host gives these to jobs that find the others taken by less urgent ones.
    pub extra_calls: u32,
}

/// The name of [`BatchStop`], which the host offers to a `Call`.
pub const BATCH_STOP: &CStr = c"proofrack.batch_stop.1";

/// Lets a batch skip the witnesses whose jobs have been given up.
#[repr(C)]
#[derive(StableAbi, Clone, Copy)]
pub struct BatchStop {
    /// Takes the call's context. Non-zero once the proof of the witness with this index is no longer wanted. The call
    /// may then succeed with anything in that proof, or nothing.
    pub should_skip: unsafe extern "C" fn(context: *const HostContext, index: u64) -> u32,
}

/// The name of [`EncodedPoints`], which the host offers to a `Key`.
pub const ENCODED_POINTS: &CStr = c"proofrack.encoded_points.1";

/// A query's points as bellperson's files hold them, for a device that decodes them faster than the host.
///
/// A point is x and then y, each a big-endian plain integer with the size of its limbs. In G2, c1 comes before c0.
/// Infinity is the byte 0x40 and then zeros. Both functions take the key's context.
#[repr(C)]
#[derive(StableAbi, Clone, Copy)]
pub struct EncodedPoints {
    /// Non-zero if the host has the query in this encoding.
    pub has: unsafe extern "C" fn(context: *const HostContext, query: QueryId) -> u32,
    /// As the key's `read_points`, on the calling thread, but nothing has been checked. The plugin checks that each
    /// coordinate is below the modulus and each point on the curve. If any is not, it asks `read_points` for the
    /// range, which names the point.
    pub read: unsafe extern "C" fn(
        context: *const HostContext,
        query: QueryId,
        first: u64,
        count: u64,
        out: *mut u64,
        message: *mut Message,
    ) -> Status,
}

/// The name of [`Summary`], which a plugin offers.
pub const SUMMARY: &CStr = c"proofrack.summary.1";

/// Tells people how an open backend works, such as which instructions it chose.
#[repr(C)]
#[derive(StableAbi, Clone, Copy)]
pub struct Summary {
    /// Writes one line, or leaves the text empty. It counts as one of the calls that run at once.
    pub write: unsafe extern "C" fn(backend: *mut OpenBackend, text: *mut Message),
}
