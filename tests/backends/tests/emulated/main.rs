//! The CUDA backend on the emulated driver, whose counters and injected faults show what a card would hide.

mod chunks;
mod driver;
mod prepare;

use parking_lot::{Mutex, MutexGuard};
use proofrack_emulator::{Emulator, Schedule};
use proofrack_loader::Plugin;
use std::sync::LazyLock;

/// The emulator and the CUDA plugin. The emulator's state belongs to the process, so tests hold it one at a time.
fn lock_emulator() -> (MutexGuard<'static, &'static Emulator>, Plugin) {
    static EMULATOR: LazyLock<Mutex<&Emulator>> = LazyLock::new(|| Mutex::new(proofrack_emulator::install()));
    let emulator = EMULATOR.lock();
    emulator.set_schedule(Schedule::AtOnce);
    let library = std::env::current_exe().unwrap().with_file_name("libproofrack_cuda.so");
    // SAFETY: it is this project's plugin.
    (emulator, unsafe { Plugin::load(&library) }.unwrap())
}
