//! `proofrack_plugin_api::extension` as version 1.0.0 had it. Never edit this file.

use crate::abi::{Call, CurveId, HostContext, Message, OpenBackend, Scalar, Status};
use abi_stable::StableAbi;
use std::ffi::{CStr, c_char};

pub const DEVICES: &CStr = c"proofrack.devices.1";

#[repr(C)]
#[derive(StableAbi)]
pub struct Device {
    pub index: u32,
    pub name: *const c_char,
    pub uuid: *const c_char,
    pub memory_bytes: u64,
    pub problem: *const c_char,
}

#[repr(C)]
#[derive(StableAbi)]
pub struct DeviceSink {
    pub context: *const HostContext,
    pub found: unsafe extern "C" fn(context: *const HostContext, device: *const Device),
}

#[repr(C)]
#[derive(StableAbi)]
pub struct Devices {
    pub list: unsafe extern "C" fn(sink: *const DeviceSink, message: *mut Message) -> Status,
}

pub const FIXED_BASE: &CStr = c"proofrack.fixed_base.1";

#[repr(C)]
#[derive(StableAbi)]
pub struct Multiples {
    pub curve: CurveId,
    pub group: u32,
    pub base: *const u64,
    pub scalars: *const Scalar,
    pub count: u64,
    pub out: *mut u64,
}

#[repr(C)]
#[derive(StableAbi)]
pub struct FixedBase {
    pub multiply: unsafe extern "C" fn(
        backend: *mut OpenBackend,
        multiples: *const Multiples,
        call: *const Call,
        message: *mut Message,
    ) -> Status,
}

pub const MEMORY: &CStr = c"proofrack.memory.1";

#[repr(C)]
#[derive(StableAbi)]
pub struct DeviceMemory {
    pub held_bytes: u64,
    pub peak_bytes: u64,
    pub free_bytes: u64,
}

#[repr(C)]
#[derive(StableAbi)]
pub struct Memory {
    pub measure: unsafe extern "C" fn(
        backend: *mut OpenBackend,
        out: *mut DeviceMemory,
        message: *mut Message,
    ) -> Status,
}
