//! A backend under test, opened from its shared library.

use crate::backend_list::{BackendEntry, backend_list};
use crate::{Instance, TestKey};
use proofrack_conform::oracle::wrong_points;
use proofrack_conform::{Case, Scope, Status, TestedBackend};
use proofrack_loader::{Backend, Call, Plugin, Settings};
use proofrack_plugin_api::Proof;
use std::env;
use std::path::PathBuf;

/// An entry of the list that this run has chosen, opened.
pub struct ChosenBackend {
    /// Its name in `PROOFRACK_TEST_BACKENDS`.
    pub name: &'static str,
    /// Whether large cases take it too long for a default run.
    pub slow: bool,
    open: TestedBackend,
}

/// Opens every chosen backend.
pub fn all_backends() -> Vec<ChosenBackend> {
    chosen().iter().map(ChosenBackend::open).collect()
}

/// Opens the chosen backends that are fast enough for large cases.
pub fn fast_backends() -> Vec<ChosenBackend> {
    chosen().iter().filter(|entry| !entry.slow).map(ChosenBackend::open).collect()
}

fn chosen() -> Vec<BackendEntry> {
    let Ok(names) = env::var("PROOFRACK_TEST_BACKENDS") else {
        return backend_list().into_iter().filter(|entry| !entry.only_when_named).collect();
    };
    let find = |name: &str| {
        let entry = backend_list().into_iter().find(|entry| entry.name == name);
        entry.unwrap_or_else(|| panic!("PROOFRACK_TEST_BACKENDS: there is no backend `{name}`"))
    };
    names.split(',').map(find).collect()
}

fn plugin_folder() -> PathBuf {
    let own = || env::current_exe().expect("a process knows its program").with_file_name("");
    env::var_os("PROOFRACK_TEST_PLUGINS").map_or_else(own, PathBuf::from)
}

impl ChosenBackend {
    fn open(entry: &BackendEntry) -> Self {
        let BackendEntry { name, expected_proofs, slow, .. } = *entry;
        if entry.emulated {
            proofrack_emulator::install();
        }
        // SAFETY: `backend_list` names only this project's plugins.
        let plugin = unsafe { Plugin::load(&plugin_folder().join(entry.library)) };
        let plugin = plugin.unwrap_or_else(|error| panic!("{name}: {error}"));
        let options = entry.options.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let settings = Settings { options, ..Settings::default() };
        let backend = plugin.open(&settings).unwrap_or_else(|error| panic!("{name}: {error}"));
        let hints = vec![expected_proofs];
        Self { name, slow, open: TestedBackend { plugin, settings, backend, hints, cpu: None } }
    }

    /// The library, opened with the options of its entry.
    pub fn backend(&self) -> &Backend {
        &self.open.backend
    }

    /// Panics unless it passes a case of `proofrack conform` on each of its curves. This project's own
    /// backends declare everything, and may refuse nothing.
    #[track_caller]
    pub fn assert_conforms(&self, check: &str, scope: Scope, with_bn254: bool) {
        let mut cases = Case::all(self.backend().description());
        cases.retain(|case| {
            Case::matches(&case.name, check) && (with_bn254 || !Case::matches(&case.name, "bn254"))
        });
        assert!(!cases.is_empty(), "there is no case `{check}`");
        for case in cases {
            let report = case.run(&self.open, scope, &|_| ());
            assert!(
                report.status == Status::Passed && report.refusals.is_empty(),
                "{}: {report:#?}",
                self.name
            );
        }
    }

    /// Panics unless a key gives exactly this proof, in phases that it reports.
    #[track_caller]
    pub fn assert_proof(&self, key: &TestKey, instance: &Instance, expected: &Proof, case: &str) {
        let (name, call) = (self.name, Call::default());
        let loaded = self.backend().load_key(key.source(self.open.hints[0]), &Call::default());
        let proved = loaded.and_then(|key| key.prove(instance.witness().view(), &call));
        let wrong = wrong_points(&proved.unwrap_or_else(|error| panic!("{name}, {case}: {error}")), expected);
        assert!(wrong.is_empty(), "{name}, {case}: the proof is wrong in {wrong:?}");
        assert!(!call.take_spans().is_empty(), "{name}, {case}: it reports no phases");
    }
}
