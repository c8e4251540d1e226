//! The right to load and drop a worker's keys, which goes to the most urgent of those who want it.
//!
//! With one load at a time, a key is loaded once, and its memory can be measured. So that no job waits for a less
//! urgent one's load, the holder checks whether it must give way.

use crate::Priority;
use parking_lot::{Condvar, Mutex};
use std::cmp::Reverse;
use std::time::Duration;

#[derive(Default)]
pub(super) struct LoadLock {
    state: Mutex<State>,
    released: Condvar,
}

#[derive(Default)]
struct State {
    /// Of the holder and of those who wait, oldest first.
    requests: Vec<LoadRequest>,
    holder: Option<u64>,
    tickets: u64,
}

#[derive(Clone, Copy)]
struct LoadRequest {
    ticket: u64,
    priority: Priority,
    /// The key to load, or `None` if keys are only to be dropped.
    key: Option<u64>,
}

/// A place among those who want the lock. Dropping it releases the lock, if it has that.
pub(super) struct LoadTicket<'a> {
    lock: &'a LoadLock,
    request: LoadRequest,
}

impl LoadLock {
    pub(super) fn ticket(&self, priority: Priority, key: Option<u64>) -> LoadTicket<'_> {
        let mut state = self.state.lock();
        state.tickets += 1;
        let request = LoadRequest { ticket: state.tickets, priority, key };
        state.requests.push(request);
        LoadTicket { lock: self, request }
    }
}

impl LoadTicket<'_> {
    /// Waits for the lock for a while, and says whether it got it.
    pub(super) fn try_lock_for(&self, timeout: Duration) -> bool {
        let is_behind = |state: &mut State| {
            let next = state.requests.iter().min_by_key(|request| Reverse(request.priority));
            state.holder.is_some() || next.is_some_and(|next| next.ticket != self.request.ticket)
        };
        let mut state = self.lock.state.lock();
        self.lock.released.wait_while_for(&mut state, is_behind, timeout);
        let is_next = !is_behind(&mut state);
        if is_next {
            state.holder = Some(self.request.ticket);
        }
        is_next
    }

    /// Whether another key is wanted more urgently than anyone wants this ticket's.
    pub(super) fn must_give_way(&self) -> bool {
        let (state, own) = (self.lock.state.lock(), self.request.key);
        let most_urgent = |wanted: &dyn Fn(Option<u64>) -> bool| {
            state.requests.iter().filter(|request| wanted(request.key)).map(|request| request.priority).max()
        };
        most_urgent(&|key| key.is_some() && key != own) > most_urgent(&|key| key == own)
    }
}

impl Drop for LoadTicket<'_> {
    fn drop(&mut self) {
        let mut state = self.lock.state.lock();
        state.requests.retain(|request| request.ticket != self.request.ticket);
        state.holder.take_if(|holder| *holder == self.request.ticket);
        self.lock.released.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_load_gives_way_only_to_another_key_that_is_wanted_more_urgently_and_that_goes_next() {
        let lock = LoadLock::default();
        let holder = lock.ticket(Priority::Normal, Some(1));
        assert!(holder.try_lock_for(Duration::ZERO));
        let equal = lock.ticket(Priority::Normal, Some(2));
        let dropping = lock.ticket(Priority::High, None);
        assert!(!holder.must_give_way() && !equal.try_lock_for(Duration::ZERO));
        drop(dropping);

        let higher = lock.ticket(Priority::High, Some(3));
        let same_key = lock.ticket(Priority::Urgent, Some(1));
        assert!(!holder.must_give_way());
        drop(same_key);
        assert!(holder.must_give_way());
        drop(holder);
        assert!(!equal.try_lock_for(Duration::ZERO) && higher.try_lock_for(Duration::ZERO));
    }
}
