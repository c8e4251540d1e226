//! The files of a key, as the config, the command line or a standard circuit names them.

use proofrack_circuits::R1cs;
use proofrack_engine::{PreparedFile, Result};
use proofrack_formats::{Error, PreparedKey, ProvingKey, Source, read_verifying_key};
use proofrack_groth16::VerifyingKey;
use serde::{Deserialize, Deserializer, de};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

/// A circuit that proofrack itself can record, as it can Filecoin's. Its key has a name and a usual place, and so
/// needs neither an entry in the config nor an `.r1cs`.
pub trait StandardCircuit: Sync {
    /// The key's name, such as `porep-32GiB`.
    fn key_name(&self) -> String;

    /// Where the key is unless the config says otherwise.
    fn key_path(&self) -> Result<PathBuf>;

    /// A quick test, which must hold for that file under any path, and for any file of its name.
    fn may_be_key(&self, path: &Path) -> bool;

    /// Whether a key that starts with these bytes is the one that its verifiers use, and not a test key.
    fn is_official_key(&self, verifying_key: &[u8]) -> Result<bool>;

    /// What to tell a user who lacks the key.
    fn missing_key_advice(&self) -> String;

    /// The matrices.
    fn record(&self) -> Result<R1cs>;

    /// A bound on how many of so many wires are neither 0 nor 1.
    fn wide_wires(&self, wires: usize) -> usize;
}

/// The files of a key: an entry of the config's `keys` table.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `key` and `r1cs`")]
pub struct KeyFiles {
    /// The name that routes match, for a key in the config.
    #[serde(skip)]
    pub name: Option<String>,
    /// The zkey or the parameter file.
    #[serde(deserialize_with = "file_name")]
    pub key: PathBuf,
    /// The circuit, which a parameter file does not hold. Beside a zkey, it lets an error name the
    /// constraint that a witness fails.
    #[serde(default, deserialize_with = "optional_file_name")]
    pub r1cs: Option<PathBuf>,
    /// What `proofrack prepare` made from the key. If it cannot be used, the key itself is.
    #[serde(default, deserialize_with = "optional_file_name")]
    pub prepared: Option<PathBuf>,
    /// What computes its witnesses from inputs: circom's `.wasm`, or a graph from circom-witnesscalc.
    #[serde(default, deserialize_with = "optional_file_name")]
    pub witness: Option<PathBuf>,
    /// The verifying key that the deployed verifier uses. A key with another one is refused.
    #[serde(default, deserialize_with = "optional_file_name")]
    pub verifying_key: Option<PathBuf>,
    /// Without `r1cs`, take an invalid proof for a bad witness, and try no other backend.
    #[serde(default)]
    pub stop_at_invalid_proof: bool,
    /// The name that it has as the key of a [`StandardCircuit`].
    #[serde(skip)]
    pub standard_name: Option<String>,
}

/// Joined to the config's folder, an empty name would be taken for that folder.
fn file_name<'de, D: Deserializer<'de>>(deserializer: D) -> std::result::Result<PathBuf, D::Error> {
    let path = PathBuf::deserialize(deserializer)?;
    if path.as_os_str().is_empty() {
        Err(de::Error::custom("the name of a file cannot be empty"))
    } else {
        Ok(path)
    }
}

fn optional_file_name<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> std::result::Result<Option<PathBuf>, D::Error> {
    file_name(deserializer).map(Some)
}

/// The inode, length and modification time of each of a key's files.
#[derive(Default, PartialEq, Eq)]
pub(crate) struct Stamps(Vec<Option<(u64, u64, SystemTime)>>);

impl Stamps {
    pub(crate) fn are_of_same_files(&self, other: &Self) -> bool {
        let inodes =
            |stamps: &Self| Vec::from_iter(stamps.0.iter().map(|stamp| stamp.map(|(inode, ..)| inode)));
        inodes(self) == inodes(other)
    }

    pub(crate) fn any_is_after(&self, time: SystemTime) -> bool {
        self.0.iter().flatten().any(|(.., modified)| *modified > time)
    }
}

impl KeyFiles {
    /// Opens the key's own file, and checks it against the pinned verifying key.
    pub fn open_proving_key(&self) -> Result<ProvingKey> {
        let file = ProvingKey::open(Source::open(&self.key)?)?;
        if let Some(reason) = file.verifying_key().forgeable() {
            log::warn!("{}: {reason}", self.key.display());
        }
        self.check_pin(file.verifying_key()).map(|()| file)
    }

    /// Reads only the verifying key, and checks it likewise.
    pub fn read_verifying_key(&self) -> Result<VerifyingKey> {
        let key = read_verifying_key(&Source::open(&self.key)?)?;
        self.check_pin(&key).map(|()| key)
    }

    /// Opens its prepared file, if it names one. One that cannot be used is reported, and passed over.
    pub(crate) fn open_prepared(&self, key: &ProvingKey) -> Option<Arc<PreparedFile>> {
        let opened = Source::open(self.prepared.as_ref()?).and_then(|source| PreparedKey::open(source, key));
        opened.map(PreparedFile::new).map_err(PreparedFile::report_unusable).ok()
    }

    /// Where a standard circuit's key finds its prepared form.
    pub fn usual_prepared_path(&self) -> PathBuf {
        self.key.with_extension("prepared")
    }

    /// Each file that it names.
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.key]
            .into_iter()
            .chain([&self.r1cs, &self.prepared, &self.witness, &self.verifying_key].into_iter().flatten())
    }

    /// What changes when any of its files does.
    pub(crate) fn stamps(&self) -> Stamps {
        let stamp = |file: std::fs::Metadata| Some((file.ino(), file.len(), file.modified().ok()?));
        Stamps(self.paths().map(|path| path.metadata().ok().and_then(stamp)).collect())
    }

    pub(crate) fn is_at(&self, path: &Path) -> bool {
        path.canonicalize().is_ok_and(|path| self.key.canonicalize().is_ok_and(|key| key == path))
    }

    /// Makes it a standard circuit's key. A `.vk` file beside it is then its pin, and a `.prepared` file its prepared
    /// form, unless it names others.
    pub(crate) fn into_standard(self, standard_name: String) -> Self {
        let [pin, prepared] = [self.key.with_extension("vk"), self.usual_prepared_path()]
            .map(|path| path.exists().then_some(path));
        let name = self.name.or_else(|| Some(standard_name.clone()));
        Self {
            name,
            verifying_key: self.verifying_key.or(pin),
            prepared: self.prepared.or(prepared),
            standard_name: Some(standard_name),
            ..self
        }
    }

    fn check_pin(&self, found: &VerifyingKey) -> Result<()> {
        let key = self.key.display();
        match &self.verifying_key {
            Some(pin) if read_verifying_key(&Source::open(pin)?)? != *found => Err(Error::new(
                key,
                format_args!("its verifying key is not the pinned one, {}", pin.display()),
            )
            .into()),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proofrack_engine::ConfigFile;

    #[test]
    fn an_empty_name_of_a_file_is_reported_with_its_line() {
        for field in ["key", "r1cs", "verifying_key", "prepared"] {
            let file = ConfigFile::new("c.toml", "/", format!("stop_at_invalid_proof = true\n{field} = ''"));
            let error = file.tables::<KeyFiles>().unwrap_err();
            assert_eq!(error.message, "c.toml: line 2: the name of a file cannot be empty");
        }
    }
}
