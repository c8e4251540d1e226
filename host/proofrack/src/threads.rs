//! Starts threads in ways that do not panic when the system allows only a few.

use proofrack_engine::{Error, Result};
use rayon::{ThreadBuilder, ThreadPoolBuilder};
use std::io;
use std::num::NonZero;
use std::sync::mpsc;
use std::thread::{self, Scope, ScopedJoinHandle};

/// When threads are short the pool keeps one in this many. The engine and its workers need the others.
const SHARE_WHEN_SHORT: usize = 4;

/// Starts rayon's global pool. Left to itself, rayon starts it on first use, and panics if a thread is refused.
///
/// rayon allows only one try, so the threads are started first and the pool is then sized to them.
pub fn start_global_pool() -> Result<()> {
    let from_variable = std::env::var("RAYON_NUM_THREADS").ok().and_then(|count| count.parse().ok());
    let wanted = from_variable.or_else(|| thread::available_parallelism().ok()).map_or(1, NonZero::get);
    let mut waiting = Vec::new();
    while waiting.len() < wanted {
        let (sender, receiver) = mpsc::channel::<ThreadBuilder>();
        match thread::Builder::new().spawn(move || receiver.recv().map(ThreadBuilder::run)) {
            Ok(thread) => waiting.push((sender, thread)),
            Err(cause) if waiting.is_empty() => return Err(no_threads(cause)),
            Err(cause) => {
                let kept = waiting.len().div_ceil(SHARE_WHEN_SHORT);
                log::warn!("using {kept} of {wanted} threads, because the system allows no more: {cause}");
                for (sender, thread) in waiting.drain(kept..) {
                    drop(sender);
                    drop(thread.join());
                }
                break;
            }
        }
    }
    let pool = ThreadPoolBuilder::new().num_threads(waiting.len());
    let hand_over = |work: ThreadBuilder| {
        waiting[work.index()].0.send(work).map_err(|_| io::Error::other("a thread has ended"))
    };
    pool.spawn_handler(hand_over).build_global().map_err(no_threads)
}

/// As `scope.spawn`, with an error in place of its panic.
pub fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() -> T + Send + 'scope,
) -> Result<ScopedJoinHandle<'scope, T>> {
    thread::Builder::new().spawn_scoped(scope, work).map_err(no_threads)
}

fn no_threads(cause: impl std::fmt::Display) -> Error {
    Error::no_threads(format_args!("{cause}; raise `ulimit -u`, or the container's limit on processes"))
}
