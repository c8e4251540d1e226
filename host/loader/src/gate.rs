//! Holds back calls beyond the number that a plugin takes at once.

use std::sync::{Condvar, Mutex, PoisonError};

pub(crate) struct Gate {
    free: Mutex<u32>,
    freed: Condvar,
}

/// One running call.
pub(crate) struct Pass<'a>(&'a Gate);

impl Gate {
    pub(crate) fn new(concurrency: u32) -> Self {
        Self { free: Mutex::new(concurrency), freed: Condvar::new() }
    }

    /// Waits until the plugin can take another call.
    pub(crate) fn enter(&self) -> Pass<'_> {
        let free = self.free.lock().unwrap_or_else(PoisonError::into_inner);
        *self.freed.wait_while(free, |free| *free == 0).unwrap_or_else(PoisonError::into_inner) -= 1;
        Pass(self)
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        *self.0.free.lock().unwrap_or_else(PoisonError::into_inner) += 1;
        self.0.freed.notify_one();
    }
}
