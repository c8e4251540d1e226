//! A counting semaphore, which keeps calls within the concurrency that a plugin declares.

use parking_lot::{Condvar, Mutex};

pub(crate) struct Semaphore {
    available: Mutex<u32>,
    released: Condvar,
}

/// The right to run one call. Dropping it lets another call start.
pub(crate) struct Permit<'a>(&'a Semaphore);

impl Semaphore {
    pub(crate) fn new(permits: u32) -> Self {
        Self { available: Mutex::new(permits), released: Condvar::new() }
    }

    pub(crate) fn acquire(&self) -> Permit<'_> {
        let mut available = self.available.lock();
        self.released.wait_while(&mut available, |available| *available == 0);
        *available -= 1;
        Permit(self)
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        *self.0.available.lock() += 1;
        self.0.released.notify_one();
    }
}
