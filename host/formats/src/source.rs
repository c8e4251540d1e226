//! An open input file.

mod pipe;

use crate::signature::Signature;
use crate::{Error, Result};
use bytesize::ByteSize;
use pipe::Pipe;
use std::borrow::Cow;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{FileExt, FileTypeExt};
use std::path::Path;
use std::time::SystemTime;

/// A text file is read whole, so its size is limited. Filecoin's inputs reach 80 MB.
pub(crate) const MAX_TEXT_BYTES: u64 = 256 << 20;

/// How much of a file tells what it is.
const START_BYTES: u64 = 4096;

/// A file that is not empty, with the name that errors give it. Many threads may read it at once.
pub struct Source {
    name: String,
    contents: Contents,
    opened_at: Option<Revision>,
}

/// A file's length and the time of its last write.
pub type Revision = (u64, SystemTime);

enum Contents {
    File {
        file: File,
        bytes: u64,
    },
    Pipe(Pipe),
    /// A witness that came over a network, or a library's caller's bytes.
    Memory(Cow<'static, [u8]>),
}

impl Source {
    /// Opens a file or a pipe. A pipe is copied into memory, but only as far as its reader gets.
    pub fn open(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        match File::open(path) {
            Ok(file) => Self::new(name, file),
            Err(cause) => Err(Error::io(name, "cannot be opened", &cause)),
        }
    }

    /// Takes a file that is already open.
    pub fn new(name: String, file: File) -> Result<Self> {
        let contents = Contents::of(file).map_err(|cause| Error::io(&name, "", &cause))?;
        let source = Self { name, opened_at: contents.revision(), contents };
        if source.bytes() == 0 { Err(source.error("the file is empty")) } else { Ok(source) }
    }

    /// It has no descriptor, so it must stay inside this crate.
    pub(crate) fn in_memory(name: &str, bytes: Vec<u8>) -> Self {
        Self { name: name.into(), contents: Contents::Memory(bytes.into()), opened_at: None }
    }

    /// Reads bytes where they are. It has no descriptor, so no backend can load a key from it.
    ///
    /// # Safety
    /// It must be dropped before `bytes` are, along with whatever takes it.
    pub unsafe fn borrowing(name: &str, bytes: &[u8]) -> Self {
        // SAFETY: the caller keeps them for as long as it lives, and it lends them to nobody.
        let bytes = Cow::Borrowed(unsafe { &*std::ptr::from_ref(bytes) });
        Self { name: name.into(), contents: Contents::Memory(bytes), opened_at: None }
    }

    /// The name that errors give it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// An error in this file.
    pub fn error(&self, cause: impl Display) -> Error {
        Error::new(&self.name, cause)
    }

    /// A file's length when it was opened, or how much of a pipe has been read.
    pub fn bytes(&self) -> u64 {
        match &self.contents {
            Contents::File { bytes, .. } => *bytes,
            Contents::Pipe(pipe) => pipe.copied(),
            Contents::Memory(bytes) => bytes.len() as u64,
        }
    }

    /// What a write into the open file changes. Renaming another file over it does not.
    pub fn revision(&self) -> Option<Revision> {
        self.contents.revision()
    }

    /// Whether it has been written to since it was opened.
    pub fn is_overwritten(&self) -> bool {
        self.revision() != self.opened_at
    }

    /// Lowers the limit on a pipe's length. A file needs none: only the parts that are used are read.
    pub(crate) fn limit_pipe(&mut self, limit: u64, reason: String) {
        if let Contents::Pipe(pipe) = &mut self.contents
            && limit < pipe.limit
        {
            (pipe.limit, pipe.reason) = (limit, reason);
        }
    }

    /// Whether it has more than `bytes`. When it has not, a pipe has been read to its end.
    pub(crate) fn is_longer_than(&self, bytes: u64) -> Result<bool> {
        if let Contents::Pipe(pipe) = &self.contents
            && pipe.copied() <= bytes
        {
            let filled = pipe.fill(bytes.min(pipe.limit).saturating_add(1));
            filled.map_err(|cause| Error::io(&self.name, "cannot be read", &cause))?;
            if pipe.copied() <= bytes && !pipe.has_ended() {
                return Err(self.too_large(pipe.limit, &pipe.reason));
            }
        }
        Ok(self.bytes() > bytes)
    }

    /// Fails unless the file reaches `end`, where `what` ends.
    pub(crate) fn require(&self, end: u64, what: impl Display) -> Result<()> {
        if end <= self.bytes() {
            return Ok(());
        }
        match &self.contents {
            Contents::Pipe(pipe) if end > pipe.limit && !pipe.has_ended() => {
                Err(self.too_large(pipe.limit, &pipe.reason))
            }
            _ if self.is_longer_than(end - 1)? => Ok(()),
            _ => {
                let has = self.bytes();
                Err(self
                    .error(format_args!("the file is cut short: it has {has} bytes, and {what} needs {end}")))
            }
        }
    }

    pub(crate) fn read_at(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        let read = match &self.contents {
            Contents::File { file, .. } | Contents::Pipe(Pipe { copy: file, .. }) => {
                file.read_exact_at(out, offset)
            }
            Contents::Memory(bytes) => bytes.get(offset as usize..).unwrap_or_default().read_exact(out),
        };
        read.map_err(|cause| match cause.kind() {
            ErrorKind::UnexpectedEof => self.error("the file was cut short while in use"),
            _ => Error::io(&self.name, "cannot be read", &cause),
        })
    }

    /// Reads `what`, after checking that the file holds it.
    pub(crate) fn read(&self, offset: u64, bytes: u64, what: impl Display) -> Result<Vec<u8>> {
        self.require(offset.saturating_add(bytes), what)?;
        let mut out = vec![0; bytes as usize];
        self.read_at(offset, &mut out)?;
        Ok(out)
    }

    /// The first few KiB, or nothing if they cannot be read.
    pub(crate) fn start(&self) -> Vec<u8> {
        self.read(0, self.bytes().min(START_BYTES), "its start").unwrap_or_default()
    }

    /// Whether it starts with a format's magic bytes.
    pub fn starts_with(&self, magic: &[u8]) -> bool {
        self.start().starts_with(magic)
    }

    /// The whole file as text, from UTF-8 or, after a byte order mark, UTF-16. It may have 256 MiB.
    pub fn text(&self, expected: &str) -> Result<String> {
        self.text_within(MAX_TEXT_BYTES, expected)
    }

    /// As [`Source::text`], for a kind of file that has a limit of its own.
    pub fn text_within(&self, limit: u64, expected: &str) -> Result<String> {
        decode_text(&self.bytes_within(limit, expected)?)
            .map(Cow::into_owned)
            .ok_or_else(|| self.is_not(format_args!("{expected} in UTF-8")))
    }

    /// The whole file, if it has at most `limit` bytes.
    pub fn bytes_within(&self, limit: u64, expected: &str) -> Result<Vec<u8>> {
        if self.is_longer_than(limit)? {
            return Err(match Signature::of(self).filter(|found| !found.is_json()) {
                Some(_) => self.is_not(expected),
                None => self.too_large(
                    limit,
                    format_args!("that is the limit for {expected}; is it the right file?"),
                ),
            });
        }
        self.read(0, self.bytes(), "its contents")
    }

    fn too_large(&self, limit: u64, reason: impl Display) -> Error {
        self.error(format_args!("it is too large, at more than {}: {reason}", ByteSize(limit)))
    }

    /// The error for a file of another kind: one given in the wrong place, or one that proofrack does not read.
    pub fn is_not(&self, expected: impl Display) -> Error {
        match Signature::of(self).or_else(|| Signature::of_name(&self.name)) {
            Some(Signature { what, advice: Some(advice), .. }) => {
                self.error(format_args!("this is {what}, not {expected}: {advice}"))
            }
            Some(Signature { what, .. }) => self.error(format_args!("this is {what}, not {expected}")),
            None => self.error(format_args!("this is not {expected}")),
        }
    }
}

impl Contents {
    /// Only a file can be written to by others.
    fn revision(&self) -> Option<Revision> {
        let Self::File { file, .. } = self else { return None };
        file.metadata().and_then(|it| Ok((it.len(), it.modified()?))).ok()
    }

    fn of(file: File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        if metadata.is_file() {
            Ok(Self::File { file, bytes: metadata.len() })
        } else if metadata.file_type().is_fifo() {
            let pipe = Pipe::new(file)?;
            pipe.fill(START_BYTES).map(|()| Self::Pipe(pipe))
        } else if metadata.is_dir() {
            Err(io::Error::other("this is a folder, not a file"))
        } else {
            Err(io::Error::other("this is not a file"))
        }
    }
}

impl AsFd for Source {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match &self.contents {
            Contents::File { file, .. } | Contents::Pipe(Pipe { copy: file, .. }) => file.as_fd(),
            Contents::Memory(_) => unreachable!("a source in memory is never handed out"),
        }
    }
}

/// Decodes UTF-8 or, after a byte order mark, UTF-16.
pub fn decode_text(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    (!is_malformed).then_some(text)
}
