//! The cases, and what each needs a plugin to declare.

mod answers;
mod calls;
mod family;
mod fixed_base;
mod inputs;
mod keys;
mod recipe;
mod soak;
mod speed;
mod table;
mod threads;

pub use family::Family;
pub use recipe::Recipe;
pub(crate) use recipe::{Answer, Trial};

use crate::exam::{Checked, Exam, Halt};
use crate::{CaseReport, PluginReport, Scope, Status, Subject};
use proofrack_groth16::CurveKind;
use proofrack_loader::Description;
use std::sync::PoisonError;

#[derive(Clone, Copy)]
enum Check {
    /// Of the plugin as a whole.
    Once(fn(&Exam<'_>) -> Checked),
    /// Known answers, on each curve.
    Answers(Family),
    /// Behaviour, on each curve.
    Calls(fn(&Exam<'_>) -> Checked),
}

const CHECKS: [(&str, Check); 28] = [
    ("description", Check::Once(table::description)),
    ("options", Check::Once(table::options)),
    ("circuits", Check::Answers(Family::Circuits)),
    ("monomial", Check::Answers(Family::Monomial)),
    ("coset-lagrange", Check::Answers(Family::CosetLagrange)),
    ("other-roots", Check::Answers(Family::OtherRoots)),
    ("shapes", Check::Answers(Family::Shapes)),
    ("empty-queries", Check::Answers(Family::EmptyQueries)),
    ("query-wires", Check::Answers(Family::QueryWires)),
    ("witnesses", Check::Answers(Family::Witnesses)),
    ("witness-sequence", Check::Answers(Family::Sequence)),
    ("repeated-points", Check::Answers(Family::RepeatedPoints)),
    ("opposite-points", Check::Answers(Family::OppositePoints)),
    ("colliding-sums", Check::Answers(Family::CollidingSums)),
    ("infinity", Check::Answers(Family::Infinity)),
    ("fixed-base", Check::Calls(fixed_base::multiples)),
    ("several-keys", Check::Calls(keys::several_keys)),
    ("several-backends", Check::Calls(keys::several_backends)),
    ("unreadable-key", Check::Calls(keys::unreadable_key)),
    ("concurrent-proofs", Check::Calls(calls::concurrent_proofs)),
    ("concurrent-loads", Check::Calls(calls::concurrent_loads)),
    ("batches", Check::Calls(calls::batches)),
    ("cancellation", Check::Calls(calls::cancellation)),
    ("spans", Check::Calls(calls::spans)),
    ("thread-budget", Check::Calls(threads::budget)),
    ("read-only-inputs", Check::Calls(inputs::read_only)),
    ("memory-growth", Check::Calls(soak::memory_growth)),
    ("speed", Check::Calls(speed::beside_cpu)),
];

/// One check, on one curve if it involves one.
#[derive(Clone)]
pub struct Case {
    /// Such as `options` or `bn254/infinity`.
    pub name: String,
    curve: CurveKind,
    check: Check,
}

impl Case {
    /// The cases for a plugin: those of the plugin as a whole, then those of each of its curves.
    pub fn all(plugin: &Description) -> Vec<Self> {
        let mut cases = Vec::new();
        let (once, per_curve): (Vec<_>, Vec<_>) =
            CHECKS.iter().copied().partition(|(_, check)| matches!(check, Check::Once(_)));
        let curve = CurveKind::ALL[0];
        cases.extend(once.into_iter().map(|(name, check)| Self { name: name.into(), curve, check }));
        let declared = PluginReport::new(plugin);
        // With no form there is no key to try, which `description` reports.
        for &curve in declared.curves.iter().filter(|_| !declared.quotient_forms.is_empty()) {
            let prefix = serde_json::json!(curve);
            let prefix = prefix.as_str().expect("a curve is written as its name");
            let case = |&(name, check)| Self { name: format!("{prefix}/{name}"), curve, check };
            cases.extend(per_curve.iter().map(case));
        }
        cases
    }

    /// Whether a case's name is `pattern`, or has it for its curve or for its check.
    pub fn matches(name: &str, pattern: &str) -> bool {
        name == pattern || name.split('/').any(|part| part == pattern)
    }

    /// Runs the case in this process. `on_trial` hears of each thing that it is about to try.
    pub fn run(&self, subject: &Subject, scope: Scope, on_trial: &(dyn Fn(&str) + Sync)) -> CaseReport {
        let exam = Exam::new(subject, self.curve, scope, on_trial);
        let checked = match self.check {
            Check::Once(check) | Check::Calls(check) => check(&exam),
            Check::Answers(family) => answers::check(&exam, family),
        };
        let (status, failure) = match checked {
            Ok(()) => (Status::Passed, None),
            Err(Halt::Failed(failure)) => (Status::Failed, Some(failure)),
            Err(Halt::Skipped) => (Status::Skipped, None),
            Err(Halt::Unsupported) => (Status::Unsupported, None),
        };
        let refusals = exam.refusals.into_inner().unwrap_or_else(PoisonError::into_inner);
        CaseReport { name: self.name.clone(), status, failure, refusals, speed: exam.speed.into_inner() }
    }
}

/// Skips a case unless the plugin declares a capability.
fn needs(exam: &Exam<'_>, capability: u64) -> Checked {
    if exam.subject.backend.description().capabilities & capability == 0 {
        Err(Halt::Skipped)
    } else {
        Ok(())
    }
}
