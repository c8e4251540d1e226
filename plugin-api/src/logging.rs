//! Sends a shared library's `log` records to the host, whose logger it cannot see.

use crate::abi;
use log::{LevelFilter, Log, Metadata, Record};
use std::ffi::{CString, c_char};

struct HostLog(unsafe extern "C" fn(level: u32, text: *const c_char));

impl Log for HostLog {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &Record<'_>) {
        let text = CString::new(record.args().to_string().replace('\0', " ")).unwrap_or_default();
        // SAFETY: the host's function is thread-safe and valid for the life of the process.
        unsafe { (self.0)((record.level() as u32).min(abi::LOG_DEBUG), text.as_ptr()) }
    }

    fn flush(&self) {}
}

/// Installs the host's callback as this library's logger, unless the library already has one.
pub(crate) fn forward_to(host: &abi::Host) {
    if log::set_boxed_logger(Box::new(HostLog(host.log))).is_ok() {
        log::set_max_level(LevelFilter::iter().nth(host.log_level as usize).unwrap_or(LevelFilter::Debug));
    }
}
