//! The engine: it takes a key and a witness, and returns a blinded proof that has verified.
//!
//! ```text
//! job -> route -> worker -> plugin -> check points -> blind -> verify -> proof
//!                   ^                                           |
//!                   +-------- any failure: next backend --------+
//! ```
//!
//! An [`Engine`] is shared between threads, and each call of [`Engine::prove`] blocks. Workers start
//! on first use and again after a crash. A [`Key`] stays resident in them while its owner holds it
//! and there is room. A [`Rack`] is an engine for a process that stays up, and swaps backends under load.

mod backend;
mod blame;
mod cancel;
mod config;
mod engine;
mod error;
mod itinerary;
mod job;
mod key;
mod library;
mod program;
mod rack;
mod reload;
mod report;
mod status;
mod timeline;
mod trial;
mod usage;
mod worker;

pub use cancel::Cancel;
pub use config::{Config, DeviceChoice, Isolation, NatsConfig, ServiceConfig, Size, SynthesisConfig};
pub use engine::Engine;
pub use error::{Attempt, Cause, Error, ErrorKind, Failure, Fault};
pub use job::{JobOptions, OnAttempts, OnProgress, Priority, Proved, Stage, Wanted};
pub use key::{Key, KeyFiles, KeyShape, OpenKey, Stamps, key_digest};
pub use program::{Builtin, Program, forbid_core_dumps};
pub use rack::{NamedKey, Rack};
pub use reload::{Change, ChangeKind};
pub use report::{BackendReport, Device, LibraryReport, PluginReport};
pub use status::{BackendLoad, BackendStatus, ResidentKey, State, WorkerStatus};
pub use timeline::{Lane, Span};
pub use usage::{DeviceMemory, Usage};
pub use worker::Multiplier;
#[doc(hidden)]
pub use worker::key_view;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No lock here guards an invariant that a panic could leave broken, so poison is ignored.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
