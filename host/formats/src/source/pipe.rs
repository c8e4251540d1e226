//! A pipe that can be read at any offset, because it is copied into memory as far as a reader has asked for.

use proofrack_plugin_api::available_memory;
use rustix::fs::{MemfdFlags, memfd_create};
use std::fs::File;
use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub(super) struct Pipe {
    pub(super) copy: File,
    copied: AtomicU64,
    /// `None` once the writer has closed it.
    unread: Mutex<Option<File>>,
    /// The most bytes that may be copied.
    pub(super) limit: u64,
    /// Where the limit comes from, and what to do about it.
    pub(super) reason: String,
}

impl Pipe {
    pub(super) fn new(pipe: File) -> io::Result<Self> {
        Ok(Self {
            copy: memfd_create("proofrack-pipe", MemfdFlags::CLOEXEC)?.into(),
            copied: AtomicU64::new(0),
            unread: Mutex::new(Some(pipe)),
            limit: available_memory().map_or(u64::MAX, |bytes| bytes / 2),
            reason: "a pipe is kept in memory, and may take half of what is free; save it to a file first"
                .into(),
        })
    }

    pub(super) fn copied(&self) -> u64 {
        self.copied.load(Ordering::Acquire)
    }

    pub(super) fn has_ended(&self) -> bool {
        self.lock().is_none()
    }

    /// Copies until there are `end` bytes, or the pipe ends.
    pub(super) fn fill(&self, end: u64) -> io::Result<()> {
        let mut unread = self.lock();
        if let Some(pipe) = unread.as_ref() {
            let wanted = end.saturating_sub(self.copied());
            let got = io::copy(&mut pipe.take(wanted), &mut &self.copy)?;
            self.copied.fetch_add(got, Ordering::Release);
            unread.take_if(|_| got < wanted);
        }
        Ok(())
    }

    fn lock(&self) -> MutexGuard<'_, Option<File>> {
        self.unread.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
