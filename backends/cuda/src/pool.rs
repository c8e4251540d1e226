//! A fixed set of things that threads borrow in turn.

use parking_lot::{Condvar, Mutex};
use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};

/// Lends its items, the least recently used first.
pub struct Pool<T> {
    idle: Mutex<VecDeque<T>>,
    returned: Condvar,
}

impl<T> FromIterator<T> for Pool<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self { idle: Mutex::new(items.into_iter().collect()), returned: Condvar::new() }
    }
}

impl<T> Pool<T> {
    /// Waits for an item.
    pub fn borrow(&self) -> PoolGuard<'_, T> {
        let mut idle = self.idle.lock();
        self.returned.wait_while(&mut idle, |idle| idle.is_empty());
        PoolGuard { pool: self, item: idle.pop_front() }
    }
}

/// An item that goes back when this is dropped.
pub struct PoolGuard<'a, T> {
    pool: &'a Pool<T>,
    item: Option<T>,
}

impl<T> Deref for PoolGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.item.as_ref().expect("a guard holds its item until it is dropped")
    }
}

impl<T> DerefMut for PoolGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.item.as_mut().expect("a guard holds its item until it is dropped")
    }
}

impl<T> Drop for PoolGuard<'_, T> {
    fn drop(&mut self) {
        self.pool.idle.lock().extend(self.item.take());
        self.pool.returned.notify_one();
    }
}
