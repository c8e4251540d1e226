//! Loading and dropping several keys and backends, and keys that cannot be read.

use crate::case_run::{CaseResult, CaseRun};
use proofrack_loader::{Call, KeySource, KeyView};
use proofrack_plugin_api::{Error, Query, Result, abi};
use std::sync::Arc;

pub(super) fn several_keys(run: &CaseRun<'_>) -> CaseResult {
    let vectors = [5, 200, 40].map(|constraints| run.random_vector(constraints, 1));
    run.begin_trial("loading three keys");
    let mut keys = vectors.iter().map(|vector| run.load(vector)).collect::<CaseResult<Vec<_>>>()?;
    for round in 0..if run.scope.quick { 3 } else { 12 } {
        let replaced = round % vectors.len();
        run.begin_trial(format_args!("three keys, after a copy replaced that of {}", vectors[replaced].name));
        keys[replaced] = run.load(&vectors[replaced])?;
        keys.iter().zip(&vectors).try_for_each(|(key, vector)| run.prove(key, &vector.answers[0]))?;
    }
    Ok(())
}

pub(super) fn several_backends(run: &CaseRun<'_>) -> CaseResult {
    let [first, second] = [20, 71].map(|constraints| run.random_vector(constraints, 1));
    run.begin_trial("a key on each of two backends");
    let kept = run.load(&first)?;
    let other = run.load_into(&run.open(&run.tested.settings)?, run.source(&second))?;
    run.prove(&other, &second.answers[0])?;
    run.prove(&kept, &first.answers[0])?;
    run.begin_trial("one backend, after the other has closed");
    drop(other);
    run.prove(&kept, &first.answers[0])
}

/// A key whose file is damaged in one query.
struct DamagedKey(Arc<dyn KeySource>, Query);

const DAMAGE: &str = "a point of the test key is damaged";

impl KeySource for DamagedKey {
    fn view(&self) -> KeyView<'_> {
        self.0.view()
    }

    fn read_points(&self, query: Query, first: usize, out: &mut [u64]) -> Result<()> {
        if query == self.1 { Err(Error::bad_input(DAMAGE)) } else { self.0.read_points(query, first, out) }
    }
}

pub(super) fn unreadable_key(run: &CaseRun<'_>) -> CaseResult {
    let (vector, call) = (run.random_vector(30, 1), Call::default());
    for query in [Query::H, Query::L, Query::A, Query::BG2] {
        run.begin_trial(format_args!("`read_points` fails for the query {query:?}"));
        let loaded = run.tested.backend.load_key(Arc::new(DamagedKey(run.source(&vector), query)), &call);
        // A plugin that streams its points meets the damage only now.
        let Err(error) = loaded.and_then(|key| key.prove(vector.answers[0].witness.view(), &call)) else {
            return Err(run.failure("the plugin ignored the failure, and returned a proof"));
        };
        let passed_on = error.status() == abi::STATUS_BAD_INPUT && error.to_string().contains(DAMAGE);
        run.require(passed_on, format_args!("the plugin changed the host's status or message: {error}"))?;
    }
    run.begin_trial("a sound key after the damaged ones");
    run.prove(&run.load(&vector)?, &vector.answers[0])
}
