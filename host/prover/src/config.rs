//! The prover's part of the config, with the engine's inside it.

use crate::{Key, KeyFiles, StandardCircuit};
use proofrack_engine::{self as engine, ConfigFile, Program, Result, Size};
use serde::Deserialize;
use serde::de::IgnoredAny;
use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use toml::Spanned;

/// The `synthesis` table: how witnesses are computed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [synthesis] table")]
pub struct SynthesisConfig {
    /// The folder of recorded circuits.
    pub cache: Option<PathBuf>,
    /// The threads that run circuits.
    pub threads: Option<NonZero<u16>>,
    /// The memory that all witnesses take, from their synthesis to their proof.
    pub memory: Option<Size>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [filecoin] table")]
struct FilecoinTable {
    allow_test_keys: bool,
    key_folder: Option<PathBuf>,
}

/// Every top-level key that a config may have. Those that other layers read are only named.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[allow(dead_code, reason = "an unread field still makes its name known")]
struct Tables {
    backends: IgnoredAny,
    cuzk: IgnoredAny,
    filecoin: FilecoinTable,
    keys: BTreeMap<Spanned<String>, KeyFiles>,
    routes: IgnoredAny,
    service: IgnoredAny,
    nats: IgnoredAny,
    synthesis: SynthesisConfig,
    worker: IgnoredAny,
}

/// Backends, routes, keys and synthesis, checked.
#[derive(Clone)]
pub struct Config {
    /// The backends and the routes.
    pub engine: engine::Config,
    /// The `keys` table, in the file's order.
    pub keys: Vec<KeyFiles>,
    /// Their names, and those of the standard circuits' keys.
    pub key_names: Vec<String>,
    /// The `synthesis` table.
    pub synthesis: SynthesisConfig,
    /// Whether the program takes test keys for standard circuits, whatever the file says.
    pub always_allow_test_keys: bool,
    filecoin_allows_test_keys: bool,
    /// Where the standard circuits' keys are, in place of their usual folder.
    standard_key_folder: Option<PathBuf>,
    standard_circuits: &'static [&'static dyn StandardCircuit],
}

impl Config {
    /// Reads the tables for a program, which brings its stock backends and its standard circuits.
    pub fn new(
        file: &ConfigFile,
        program: &Program,
        standard_circuits: &'static [&'static dyn StandardCircuit],
    ) -> Result<Self> {
        let Tables { keys, mut synthesis, filecoin, .. } = file.tables()?;
        let locate = |path: PathBuf| file.folder().join(path);
        synthesis.cache = synthesis.cache.map(locate);
        let entry = |(name, files): (String, KeyFiles)| KeyFiles {
            name: Some(name),
            key: locate(files.key),
            r1cs: files.r1cs.map(locate),
            prepared: files.prepared.map(locate),
            witness: files.witness.map(locate),
            verifying_key: files.verifying_key.map(locate),
            ..files
        };
        let keys: Vec<_> = file.named_entries(keys)?.into_iter().map(entry).collect();
        let standard_names = standard_circuits.iter().map(|circuit| circuit.key_name());
        let key_names: Vec<_> =
            keys.iter().flat_map(|files| files.name.clone()).chain(standard_names).collect();
        let engine = engine::Config::new(file, program, &key_names)?;
        Ok(Self {
            engine,
            keys,
            key_names,
            synthesis,
            always_allow_test_keys: false,
            filecoin_allows_test_keys: filecoin.allow_test_keys,
            standard_key_folder: filecoin.key_folder.map(locate),
            standard_circuits,
        })
    }

    /// Reads another file for the same program.
    pub fn reread(&self, file: &ConfigFile) -> Result<Self> {
        let config = Self::new(file, self.engine.program(), self.standard_circuits)?;
        Ok(Self { always_allow_test_keys: self.always_allow_test_keys, ..config })
    }

    /// What a name or a path stands for. A file that the config lists keeps its name and its pin.
    pub fn key_files(&self, name_or_path: &Path) -> Result<KeyFiles> {
        if let Some(circuit) = name_or_path.to_str().and_then(|name| self.standard_circuit(name)) {
            return self.standard_key_files(circuit);
        }
        let named = self.keys.iter().find(|files| files.name.as_deref().map(Path::new) == Some(name_or_path));
        let entry = named.or_else(|| self.keys.iter().find(|files| files.is_at(name_or_path)));
        Ok(entry.cloned().unwrap_or_else(|| KeyFiles { key: name_or_path.into(), ..KeyFiles::default() }))
    }

    /// The entry that has the circuit's name, its usual file or a file of that name, or else the usual file.
    pub fn standard_key_files(&self, circuit: &dyn StandardCircuit) -> Result<KeyFiles> {
        let (name, path) = (circuit.key_name(), self.standard_key_path(circuit)?);
        let entries = self.keys.iter().filter_map(|files| Some((match_rank(files, &name, &path)?, files)));
        let entry = entries.min_by_key(|(rank, _)| *rank).map(|(_, files)| files.clone());
        Ok(entry.unwrap_or_else(|| KeyFiles { key: path, ..KeyFiles::default() }).into_standard(name))
    }

    /// The circuit's usual file, in the config's folder of keys if it names one.
    fn standard_key_path(&self, circuit: &dyn StandardCircuit) -> Result<PathBuf> {
        let usual = circuit.key_path()?;
        let moved = self.standard_key_folder.as_ref().zip(usual.file_name());
        Ok(moved.map(|(folder, file)| folder.join(file)).unwrap_or(usual))
    }

    pub(crate) fn standard_circuit(&self, name: &str) -> Option<&'static dyn StandardCircuit> {
        self.standard_circuits.iter().copied().find(|circuit| circuit.key_name() == name)
    }

    /// Refuses a standard circuit's test key, unless those are allowed.
    pub(crate) fn check_is_official(&self, key: Arc<Key>) -> Result<Arc<Key>> {
        let circuit = key.files.standard_name.as_deref().and_then(|name| self.standard_circuit(name));
        match circuit.filter(|_| !self.always_allow_test_keys && !self.filecoin_allows_test_keys) {
            Some(circuit) if !circuit.is_official_key(&key.file.verifying_key_bytes()?)? => {
                let cause = "this is not Filecoin's key, so the network would accept no proof from it. Fetch the real \
                             one, or for a test give --allow-test-keys, or `allow_test_keys = true` under [filecoin]";
                Err(key.file.source().error(cause).into())
            }
            _ => Ok(key),
        }
    }

    /// Marks those of some keys that are standard circuits' keys.
    pub(crate) fn mark_standard_keys(&self, keys: &[KeyFiles]) -> Vec<KeyFiles> {
        // Finding a circuit's path takes a moment, which other keys are spared.
        let may_be_asked_for = |circuit: &&&dyn StandardCircuit| {
            keys.iter().any(|files| files.name == Some(circuit.key_name()) || circuit.may_be_key(&files.key))
        };
        let usual = Vec::from_iter(
            self.standard_circuits
                .iter()
                .filter(may_be_asked_for)
                .filter_map(|it| Some((it.key_name(), self.standard_key_path(*it).ok()?))),
        );
        let mark = |files: &KeyFiles| match usual
            .iter()
            .find(|(name, path)| match_rank(files, name, path).is_some())
        {
            Some((name, _)) => files.clone().into_standard(name.clone()),
            None => files.clone(),
        };
        keys.iter().map(mark).collect()
    }

    /// The standard circuits' keys that this machine has.
    pub(crate) fn installed_standard_keys(&self) -> impl Iterator<Item = KeyFiles> {
        let all = self.standard_circuits.iter().filter_map(|circuit| self.standard_key_files(*circuit).ok());
        all.filter(|files| files.key.exists())
    }
}

/// Whether an entry is the key that a standard circuit gives this name and path. The lowest rank is the surest.
fn match_rank(entry: &KeyFiles, name: &str, path: &Path) -> Option<usize> {
    let signs =
        [entry.name.as_deref() == Some(name), entry.is_at(path), entry.key.file_name() == path.file_name()];
    signs.into_iter().position(|holds| holds)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Config> {
        Config::new(
            &ConfigFile::new("c.toml", "/etc/proofrack", text.into()),
            &Program::without_worker(Vec::new()),
            &[],
        )
    }

    #[test]
    fn a_keys_paths_are_relative_to_the_file() {
        let files =
            parse("[keys.k]\nkey = 'k.params'\nr1cs = '/k.r1cs'").unwrap().key_files("k".as_ref()).unwrap();
        assert_eq!((files.key, files.r1cs), ("/etc/proofrack/k.params".into(), Some("/k.r1cs".into())));
    }

    #[test]
    fn an_unknown_table_or_field_is_reported_with_its_line() {
        for (text, expected) in [
            ("\n[backend.x]", "c.toml: line 2: unknown field `backend`"),
            ("[keys.k]\nkey = 'k'\nvk = 'v'", "c.toml: line 3: unknown field `vk`"),
            ("[keys.k]\nkey = 'k'\nname = 'v'", "c.toml: line 3: unknown field `name`"),
        ] {
            let error = parse(text).err().unwrap();
            assert!(error.message.starts_with(expected), "{error}");
        }
    }
}
