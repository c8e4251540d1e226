//! An open input file.

use crate::{Error, Result};
use rustix::fs::{MemfdFlags, memfd_create};
use std::borrow::Cow;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{FileExt, FileTypeExt};
use std::path::Path;
use std::time::SystemTime;

/// A text file is read whole, so its size is limited.
const MAX_TEXT_BYTES: u64 = 256 << 20;

/// A file that is not empty, with the name that errors give it. Many threads may read it at once.
pub struct Source {
    name: String,
    contents: Contents,
    bytes: u64,
    opened_at: Option<Revision>,
}

/// A file's length and the time of its last write.
pub type Revision = (u64, SystemTime);

enum Contents {
    File(File),
    /// A witness that came over a network.
    Memory(Vec<u8>),
}

impl Source {
    /// Opens a file. A pipe is read to its end, into memory.
    pub fn open(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        match File::open(path) {
            Ok(file) => Self::new(name, file),
            Err(cause) => Err(Error::io(name, "cannot be opened", &cause)),
        }
    }

    /// Takes a file that is already open.
    pub fn new(name: String, file: File) -> Result<Self> {
        let unreadable = |cause| Error::io(&name, "", &cause);
        let file = seekable(file).map_err(unreadable)?;
        match file.metadata().map_err(unreadable)?.len() {
            0 => Err(Error::new(name, "the file is empty")),
            bytes => Ok(Self { name, opened_at: revision(&file), contents: Contents::File(file), bytes }),
        }
    }

    /// It has no descriptor, so it must stay inside this crate.
    pub(crate) fn in_memory(name: &str, bytes: Vec<u8>) -> Self {
        Self {
            name: name.into(),
            bytes: bytes.len() as u64,
            contents: Contents::Memory(bytes),
            opened_at: None,
        }
    }

    /// The name that errors give it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// An error in this file.
    pub fn error(&self, cause: impl Display) -> Error {
        Error::new(&self.name, cause)
    }

    /// Its length when it was opened.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// What a write into the open file changes. Renaming another file over it does not.
    pub fn revision(&self) -> Option<Revision> {
        match &self.contents {
            Contents::File(file) => revision(file),
            Contents::Memory(_) => None,
        }
    }

    /// Whether it has been written to since it was opened.
    pub fn is_overwritten(&self) -> bool {
        self.revision() != self.opened_at
    }

    /// Fails unless the file reaches `end`, where `what` ends.
    pub(crate) fn require(&self, end: u64, what: impl Display) -> Result<()> {
        if end <= self.bytes {
            return Ok(());
        }
        let has = self.bytes;
        Err(self.error(format_args!("the file is cut short: it has {has} bytes, and {what} needs {end}")))
    }

    pub(crate) fn read_at(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        let read = match &self.contents {
            Contents::File(file) => file.read_exact_at(out, offset),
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

    /// The whole file as text, from UTF-8 or, after a byte order mark, UTF-16.
    pub fn text(&self, expected: &str) -> Result<String> {
        if self.bytes > MAX_TEXT_BYTES {
            return Err(self.is_not(expected));
        }
        let bytes = self.read(0, self.bytes, "its text")?;
        decode_text(&bytes)
            .map(Cow::into_owned)
            .ok_or_else(|| self.is_not(format_args!("{expected} in UTF-8")))
    }

    /// The file's first bytes as text, if they are ASCII.
    pub(crate) fn ascii_start(&self) -> Option<String> {
        let start = self.read(0, self.bytes.min(64), "its start").ok()?;
        decode_text(&start).filter(|text| text.is_ascii()).map(Cow::into_owned)
    }

    pub(crate) fn is_json(&self) -> bool {
        self.ascii_start().is_some_and(|start| start.trim_start().starts_with(['{', '[']))
    }

    /// What the file's first bytes say that it is.
    pub(crate) fn kind(&self) -> Option<&'static str> {
        match self.read(0, 4, "its start").as_deref() {
            Ok(b"r1cs") => Some("a circuit (.r1cs)"),
            Ok(b"wtns") => Some("a witness (.wtns)"),
            Ok(b"zkey") => Some("a snarkjs key (.zkey)"),
            _ => self.is_json().then_some("JSON"),
        }
    }

    /// The error for a file of another kind, most often one given in the wrong place.
    pub(crate) fn is_not(&self, expected: impl Display) -> Error {
        match self.kind() {
            Some(kind) => self.error(format_args!("this is {kind}, not {expected}")),
            None => self.error(format_args!("this is not {expected}")),
        }
    }
}

impl AsFd for Source {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match &self.contents {
            Contents::File(file) => file.as_fd(),
            Contents::Memory(_) => unreachable!("a source in memory is never handed out"),
        }
    }
}

/// Decodes UTF-8 or, after a byte order mark, UTF-16.
pub fn decode_text(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    (!is_malformed).then_some(text)
}

fn revision(file: &File) -> Option<Revision> {
    file.metadata().and_then(|it| Ok((it.len(), it.modified()?))).ok()
}

fn seekable(mut file: File) -> io::Result<File> {
    let kind = file.metadata()?.file_type();
    if kind.is_file() {
        Ok(file)
    } else if kind.is_fifo() {
        let mut copy = File::from(memfd_create("proofrack-pipe", MemfdFlags::CLOEXEC)?);
        io::copy(&mut file, &mut copy)?;
        Ok(copy)
    } else {
        Err(io::Error::other(if kind.is_dir() {
            "this is a folder, not a file"
        } else {
            "this is not a file"
        }))
    }
}
