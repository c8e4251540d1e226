//! Files for a throwaway key and its circuit, which nothing can leave behind.

use proofrack_formats::{Error, Result};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::PathBuf;

/// A file in `TMPDIR` that has no name there, so the kernel frees it however the process ends.
pub struct ScratchFile(File);

impl ScratchFile {
    pub fn new() -> Result<Self> {
        let failed =
            |cause| Error::io(std::env::temp_dir().display(), "cannot hold a temporary file", &cause);
        tempfile::tempfile().map(Self).map_err(failed)
    }

    pub fn file(&self) -> &File {
        &self.0
    }

    /// A path that opens it, in this process and while it lives.
    pub fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.0.as_raw_fd()).into()
    }
}
