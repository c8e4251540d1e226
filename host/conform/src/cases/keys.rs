//! The life of keys and of backends.

use crate::exam::{Checked, Exam};
use proofrack_loader::{Call, KeySource, KeyView};
use proofrack_plugin_api::{Error, Query, Result, abi};
use std::sync::Arc;

pub(super) fn several_keys(exam: &Exam<'_>) -> Checked {
    let trials = [5, 200, 40].map(|constraints| exam.ordinary(constraints, 1));
    exam.begin("loading three keys");
    let mut keys = trials.iter().map(|trial| exam.load(trial)).collect::<Checked<Vec<_>>>()?;
    for round in 0..if exam.scope.quick { 3 } else { 12 } {
        let replaced = round % trials.len();
        exam.begin(format_args!("three keys, after a copy replaced that of {}", trials[replaced].name));
        keys[replaced] = exam.load(&trials[replaced])?;
        keys.iter().zip(&trials).try_for_each(|(key, trial)| exam.prove(key, &trial.answers[0]))?;
    }
    Ok(())
}

pub(super) fn several_backends(exam: &Exam<'_>) -> Checked {
    let [first, second] = [20, 71].map(|constraints| exam.ordinary(constraints, 1));
    exam.begin("a key on each of two backends");
    let kept = exam.load(&first)?;
    let other = exam.load_into(&exam.open(&exam.subject.settings)?, exam.source(&second))?;
    exam.prove(&other, &second.answers[0])?;
    exam.prove(&kept, &first.answers[0])?;
    exam.begin("one backend, after the other has closed");
    drop(other);
    exam.prove(&kept, &first.answers[0])
}

/// A key whose file is damaged in one query.
struct Damaged(Arc<dyn KeySource>, Query);

const DAMAGE: &str = "a point of the test key is damaged";

impl KeySource for Damaged {
    fn view(&self) -> KeyView<'_> {
        self.0.view()
    }

    fn read_points(&self, query: Query, first: usize, out: &mut [u64]) -> Result<()> {
        if query == self.1 { Err(Error::bad_input(DAMAGE)) } else { self.0.read_points(query, first, out) }
    }
}

pub(super) fn unreadable_key(exam: &Exam<'_>) -> Checked {
    let (trial, call) = (exam.ordinary(30, 1), Call::default());
    for query in [Query::H, Query::L, Query::A, Query::BG2] {
        exam.begin(format_args!("`read_points` fails for the query {query:?}"));
        let loaded = exam.subject.backend.load_key(Arc::new(Damaged(exam.source(&trial), query)), &call);
        // A plugin that streams its points meets the damage only now.
        let Err(error) = loaded.and_then(|key| key.prove(trial.answers[0].witness.view(), &call)) else {
            return Err(exam.failure("the plugin ignored the failure, and returned a proof"));
        };
        let passed_on = error.status() == abi::STATUS_BAD_INPUT && error.to_string().contains(DAMAGE);
        exam.require(passed_on, format_args!("the plugin changed the host's status or message: {error}"))?;
    }
    exam.begin("a sound key after the damaged ones");
    exam.prove(&exam.load(&trial)?, &trial.answers[0])
}
