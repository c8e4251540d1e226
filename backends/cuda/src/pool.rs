//! A fixed set of things that threads borrow in turn.

use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};
use std::sync::{Condvar, Mutex, PoisonError};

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
        let resting = self.resting.lock().unwrap_or_else(PoisonError::into_inner);
        let resting = self.returned.wait_while(resting, |resting| resting.is_empty());
        Loan { pool: self, item: resting.unwrap_or_else(PoisonError::into_inner).pop_front() }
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
        self.pool.resting.lock().unwrap_or_else(PoisonError::into_inner).extend(self.item.take());
        self.pool.returned.notify_one();
    }
}
