//! A fixed set of things that threads borrow in turn.

use parking_lot::{Condvar, Mutex};
use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};

/// Lends its items, the one that has rested longest first.
pub struct Pool<T> {
    resting: Mutex<VecDeque<T>>,
    returned: Condvar,
}

impl<T> FromIterator<T> for Pool<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self { resting: Mutex::new(items.into_iter().collect()), returned: Condvar::new() }
    }
}

impl<T> Pool<T> {
    /// Waits for an item.
    pub fn borrow(&self) -> Loan<'_, T> {
        let mut resting = self.resting.lock();
        self.returned.wait_while(&mut resting, |resting| resting.is_empty());
        Loan { pool: self, item: resting.pop_front() }
    }
}

/// An item that goes back when this is dropped.
pub struct Loan<'a, T> {
    pool: &'a Pool<T>,
    item: Option<T>,
}

impl<T> Deref for Loan<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.item.as_ref().expect("a loan holds its item until it is dropped")
    }
}

impl<T> DerefMut for Loan<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.item.as_mut().expect("a loan holds its item until it is dropped")
    }
}

impl<T> Drop for Loan<'_, T> {
    fn drop(&mut self) {
        self.pool.resting.lock().extend(self.item.take());
        self.pool.returned.notify_one();
    }
}
