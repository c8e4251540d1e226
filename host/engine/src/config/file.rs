//! A config file, from which each layer reads its own tables. Errors name the line.

use crate::{Error, Result};
use proofrack_formats::Source;
use serde::de::DeserializeOwned;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use toml::Spanned;

/// Enough for 5,000 keys. Parsing can take 75 times the size of the text.
const MAX_BYTES: u64 = 1 << 20;

/// What serde calls the numbers in a config, and what people do.
const NUMBER_TYPES: [(&str, &str); 7] = [
    ("u16", "a whole number up to 65535"),
    ("f64", "a number such as 0.1"),
    ("a nonzero u32", "a whole number from 1 to 4294967295"),
    ("a nonzero u16", "a whole number from 1 to 65535"),
    ("a nonzero u64", "a whole number above 0"),
    ("u32", "a whole number"),
    ("usize", "a whole number"),
];

/// The text of a TOML config. The default is no file, and has no tables.
#[derive(Clone, Debug, Default)]
pub struct ConfigFile {
    name: String,
    folder: PathBuf,
    text: String,
}

impl ConfigFile {
    /// Reads a file, if there is one.
    pub fn read(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else { return Ok(Self::default()) };
        let source = Source::open(path)?;
        let absolute = std::path::absolute(path).map_err(|cause| source.error(cause))?;
        Ok(Self::new(
            source.name(),
            absolute.parent().unwrap_or(&absolute),
            source.text_within(MAX_BYTES, "a TOML config")?,
        ))
    }

    /// Takes text that errors call `name`, and whose paths are relative to `folder`.
    pub fn new(name: &str, folder: impl Into<PathBuf>, text: String) -> Self {
        Self { name: name.into(), folder: folder.into(), text }
    }

    /// The folder that its paths are relative to.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Reads the tables that `T` has fields for.
    pub fn tables<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text)
            .map_err(|error| self.error_at(error.span().map_or(0, |it| it.start), error.message()))
    }

    /// An error in a value.
    pub fn error<T>(&self, value: &Spanned<T>, message: impl AsRef<str>) -> Error {
        self.error_at(value.span().start, message.as_ref())
    }

    /// The entries of a table such as `backends`, in the file's order. Their names reach logs, URLs and lists
    /// with commas, so they must keep to characters that are safe in all.
    pub fn named_entries<T>(&self, table: BTreeMap<Spanned<String>, T>) -> Result<Vec<(String, T)>> {
        let mut entries = Vec::from_iter(table);
        entries.sort_by_key(|(name, _)| name.span().start);
        let is_safe =
            |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
        let check = |(name, entry): (Spanned<String>, T)| match name.get_ref() {
            text if is_safe(text) => Ok((name.into_inner(), entry)),
            text => Err(self.error(
                &name,
                format!("the name {text:?} must be made of letters, digits, `-`, `_` and `.`"),
            )),
        };
        entries.into_iter().map(check).collect()
    }

    fn error_at(&self, offset: usize, message: &str) -> Error {
        let text = &self.text;
        let index = text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
        let mut message = message.replace(char::is_control, " ");
        for (rust, plain) in NUMBER_TYPES {
            message = message.replace(&format!("expected {rust}"), &format!("expected {plain}"));
        }
        // Text that is pasted from a web page or a word processor has these, and they pass for ASCII.
        let passes_for_ascii = |c: &char| !c.is_ascii() && c.is_whitespace() || "‘’“”\u{200b}".contains(*c);
        if let Some(found) = text.lines().nth(index).and_then(|line| line.chars().find(passes_for_ascii)) {
            message += &format!(" (the line has U+{:04X}: retype its spaces and quotes)", u32::from(found));
        }
        Error::bad_input(format_args!("{}: line {}: {message}", self.name, index + 1))
    }
}
