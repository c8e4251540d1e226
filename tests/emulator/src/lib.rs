//! A stand-in CUDA driver that runs the real kernels' source on the CPU, so that the CUDA backend can
//! be tested with no card. It is never shipped and never timed. `driver/driver.cpp` lists its settings.

use libloading::Library;
use std::ffi::c_long;
use std::path::Path;
use std::sync::OnceLock;

/// The folder to put in a child process's `LD_LIBRARY_PATH`.
pub fn folder() -> &'static Path {
    Path::new(env!("OUT_DIR"))
}

/// When queued work runs; see `driver/streams.h`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub enum Schedule {
    /// In the call that queues it.
    AtOnce,
    /// Only when something waits for it.
    Late,
    /// The same, except that streams of copies run as early as they can.
    CopiesFirst,
}

/// The emulated driver of this process.
pub struct Emulator {
    driver: Library,
    _nvrtc: Library,
}

/// Loads the emulator. From then on, whoever in this process asks for the driver by name gets it.
pub fn install() -> &'static Emulator {
    static EMULATOR: OnceLock<Emulator> = OnceLock::new();
    // SAFETY: the build script made these libraries, whose constructors only fill in tables.
    let load = |name| unsafe { Library::new(folder().join(name)) }.expect("the emulator was built");
    EMULATOR.get_or_init(|| Emulator { driver: load("libcuda.so"), _nvrtc: load("libnvrtc.so.12") })
}

impl Emulator {
    fn count(&self, name: &str) -> u64 {
        // SAFETY: each caller names a function of this type.
        unsafe { self.driver.get::<extern "C" fn() -> c_long>(name) }.expect("the emulator has it")() as u64
    }

    /// The device and pinned allocations asked for so far.
    pub fn allocations_made(&self) -> u64 {
        self.count("emulator_allocations_made")
    }

    /// The modules loaded so far.
    pub fn modules_loaded(&self) -> u64 {
        self.count("emulator_modules_loaded")
    }

    /// The allocations, streams, events, modules and contexts that are not yet freed.
    pub fn live_objects(&self) -> u64 {
        self.count("emulator_live_objects")
    }

    /// The bytes that have crossed the link so far, either way.
    pub fn bytes_copied(&self) -> u64 {
        self.count("emulator_bytes_copied")
    }

    /// Sets the schedule of the whole process.
    pub fn set_schedule(&self, schedule: Schedule) {
        // SAFETY: this is the function's type.
        let set = unsafe { self.driver.get::<extern "C" fn(Schedule)>("emulator_set_schedule") };
        set.expect("the emulator has it")(schedule);
    }

    /// Refuses one allocation, after letting `spared` more through.
    pub fn fail_allocation_after(&self, spared: u64) {
        // SAFETY: this is the function's type.
        let fail = unsafe { self.driver.get::<extern "C" fn(c_long)>("emulator_fail_allocation") };
        fail.expect("the emulator has it")((self.allocations_made() + spared + 1) as c_long);
    }

    /// Makes every call fail as after an illegal access, or stops doing so.
    pub fn set_lost(&self, lost: bool) {
        // SAFETY: this is the function's type.
        unsafe { self.driver.get::<extern "C" fn(bool)>("emulator_set_lost") }.expect("the emulator has it")(
            lost,
        );
    }
}
