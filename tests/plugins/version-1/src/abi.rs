//! `proofrack_plugin_api::abi` as version 1.0.0 had it. Never edit this file.

use abi_stable::StableAbi;
use std::ffi::c_char;

pub const ABI_VERSION: u32 = 1;

pub const ENTRY_SYMBOL: &str = "proofrack_plugin";

pub type Entry = unsafe extern "C" fn(host_abi_version: u32) -> *const Plugin;

pub type Status = u32;
pub const STATUS_OK: Status = 0;
pub const STATUS_BAD_INPUT: Status = 1;
pub const STATUS_UNSUPPORTED: Status = 2;
pub const STATUS_UNAVAILABLE: Status = 3;
pub const STATUS_OUT_OF_MEMORY: Status = 4;
pub const STATUS_DEVICE_LOST: Status = 5;
pub const STATUS_PANIC: Status = 6;
pub const STATUS_CANCELLED: Status = 7;
pub const STATUS_FAILED: Status = 8;

pub type CurveId = u32;
pub const CURVE_BLS12_381: CurveId = 1;
pub const CURVE_BN254: CurveId = 2;

pub type QuotientForm = u32;
pub const QUOTIENT_MONOMIAL: QuotientForm = 1;
pub const QUOTIENT_COSET_LAGRANGE: QuotientForm = 2;

pub const CAPABILITY_CANCELLATION: u64 = 1;
pub const CAPABILITY_DEVICE_CHOICE: u64 = 2;
pub const CAPABILITY_THREAD_BUDGET: u64 = 4;

pub type QueryId = u32;
pub const QUERY_H: QueryId = 0;
pub const QUERY_L: QueryId = 1;
pub const QUERY_A: QueryId = 2;
pub const QUERY_B_G1: QueryId = 3;
pub const QUERY_B_G2: QueryId = 4;

pub const PRIORITY_LOW: u32 = 0;
pub const PRIORITY_NORMAL: u32 = 1;
pub const PRIORITY_HIGH: u32 = 2;
pub const PRIORITY_URGENT: u32 = 3;

pub const LANE_CPU: u32 = 0;
pub const LANE_COPY: u32 = 1;
pub const LANE_COMPUTE: u32 = 2;

pub const LOG_ERROR: u32 = 1;
pub const LOG_WARN: u32 = 2;
pub const LOG_INFO: u32 = 3;
pub const LOG_DEBUG: u32 = 4;

pub const MESSAGE_BYTES: usize = 1024;

#[repr(C)]
#[derive(StableAbi)]
pub struct Scalar {
    pub limbs: [u64; 4],
}

#[repr(C)]
#[derive(StableAbi)]
pub struct Message {
    pub text: [u8; MESSAGE_BYTES],
}

#[repr(C)]
#[derive(StableAbi)]
pub struct HostContext {
    opaque: [u8; 0],
}

#[repr(C)]
#[derive(StableAbi)]
pub struct OpenBackend {
    opaque: [u8; 0],
}

#[repr(C)]
#[derive(StableAbi)]
pub struct LoadedKey {
    opaque: [u8; 0],
}

#[repr(C)]
#[derive(StableAbi)]
pub struct Extension {
    opaque: [u8; 0],
}

#[repr(C)]
#[derive(StableAbi)]
pub struct Description {
    pub name: *const c_char,
    pub version: *const c_char,
    pub capabilities: u64,
    pub curves: CurveId,
    pub quotient_forms: QuotientForm,
    pub max_log_domain: u32,
    pub concurrency: u32,
}

#[repr(C)]
#[derive(StableAbi)]
pub struct Setting {
    pub name: *const c_char,
    pub value: *const c_char,
}

#[repr(C)]
#[derive(StableAbi)]
pub struct Host {
    pub devices: *const u32,
    pub device_count: u64,
    pub options: *const Setting,
    pub option_count: u64,
    pub threads: u32,
    pub log_level: u32,
    pub log: unsafe extern "C" fn(level: u32, text: *const c_char),
    pub extension: unsafe extern "C" fn(name: *const c_char) -> *const Extension,
}

#[repr(C)]
#[derive(StableAbi)]
pub struct Call {
    pub context: *const HostContext,
    pub priority: u32,
    pub should_stop: unsafe extern "C" fn(context: *const HostContext) -> u32,
    pub span: unsafe extern "C" fn(
        context: *const HostContext,
        name: *const c_char,
        lane: u32,
        start_ns: u64,
        end_ns: u64,
    ),
    pub extension: unsafe extern "C" fn(context: *const HostContext, name: *const c_char) -> *const Extension,
}

#[repr(C)]
#[derive(StableAbi)]
pub struct Matrix {
    pub row_offsets: *const u64,
    pub wires: *const u32,
    pub coefficients: *const u32,
}

#[repr(C)]
#[derive(StableAbi)]
pub struct WireSet {
    pub bitmap: *const u64,
    pub count: u64,
}

#[repr(C)]
#[derive(StableAbi)]
pub struct Key {
    pub curve: CurveId,
    pub quotient_form: QuotientForm,
    pub log_domain: u32,
    pub inputs: u32,
    pub wires: u64,
    pub rows: u64,
    pub expected_proofs: u64,
    pub root_of_unity: Scalar,
    pub coset_shift: Scalar,
    pub alpha_g1: *const u64,
    pub beta_g1: *const u64,
    pub beta_g2: *const u64,
    pub delta_g1: *const u64,
    pub delta_g2: *const u64,
    pub coefficients: *const Scalar,
    pub coefficient_count: u64,
    pub a: Matrix,
    pub b: Matrix,
    pub l_wires: WireSet,
    pub a_wires: WireSet,
    pub b_wires: WireSet,
    pub context: *const HostContext,
    pub read_points: unsafe extern "C" fn(
        context: *const HostContext,
        query: QueryId,
        first: u64,
        count: u64,
        out: *mut u64,
        message: *mut Message,
    ) -> Status,
    pub extension: unsafe extern "C" fn(context: *const HostContext, name: *const c_char) -> *const Extension,
}

#[repr(C)]
#[derive(StableAbi)]
pub struct Witness {
    pub wires: u64,
    pub ones: *const u64,
    pub wide: *const u64,
    pub values: *const Scalar,
    pub value_count: u64,
}

#[repr(C)]
#[derive(StableAbi)]
pub struct Proof {
    pub a: *mut u64,
    pub b: *mut u64,
    pub c: *mut u64,
}

#[repr(C)]
#[derive(StableAbi)]
pub struct Plugin {
    pub abi_version: u32,
    pub table_bytes: u32,
    pub describe: Option<unsafe extern "C" fn(description: *mut Description)>,
    pub open: Option<
        unsafe extern "C" fn(
            host: *const Host,
            backend: *mut *mut OpenBackend,
            message: *mut Message,
        ) -> Status,
    >,
    pub close: Option<unsafe extern "C" fn(backend: *mut OpenBackend)>,
    pub load_key: Option<
        unsafe extern "C" fn(
            backend: *mut OpenBackend,
            key: *const Key,
            call: *const Call,
            loaded: *mut *mut LoadedKey,
            message: *mut Message,
        ) -> Status,
    >,
    pub drop_key: Option<unsafe extern "C" fn(backend: *mut OpenBackend, loaded: *mut LoadedKey)>,
    pub prove: Option<
        unsafe extern "C" fn(
            backend: *mut OpenBackend,
            loaded: *mut LoadedKey,
            witness: *const Witness,
            call: *const Call,
            proof: *const Proof,
            message: *mut Message,
        ) -> Status,
    >,
    pub extension: Option<unsafe extern "C" fn(name: *const c_char) -> *const Extension>,
}
