//! Known answers, byte for byte.

use super::{Family, Recipe, Trial};
use crate::exam::{Checked, Exam, Halt};
use proofrack_groth16::on_curve;
use proofrack_loader::Call;
use proofrack_plugin_api::curve::Curve;
use rayon::prelude::*;

pub(super) fn check(exam: &Exam<'_>, family: Family) -> Checked {
    exam.begin("making the keys");
    let trials = on_curve!(exam.curve, C => prepare::<C>(exam, family));
    let mut proved = false;
    for trial in &trials {
        proved |= attempt(exam, trial)?;
    }
    match family {
        _ if proved => Ok(()),
        _ if trials.is_empty() => Err(Halt::Skipped),
        Family::Circuits | Family::Monomial | Family::CosetLagrange => {
            Err(exam.failure("the plugin refused every ordinary key of a kind that it declares"))
        }
        _ => Err(Halt::Unsupported),
    }
}

fn prepare<C: Curve>(exam: &Exam<'_>, family: Family) -> Vec<Trial> {
    let recipes = family.recipes(exam.scope, &exam.forms());
    recipes.into_par_iter().with_max_len(1).map(Recipe::prepare::<C>).collect()
}

/// Whether the plugin proved it, and did not refuse.
fn attempt(exam: &Exam<'_>, trial: &Trial) -> Checked<bool> {
    exam.begin(&trial.name);
    let key = match exam.subject.backend.load_key(exam.source(trial), &Call::default()) {
        Ok(key) => key,
        Err(error) => return exam.refusal("load_key", &error).map(|()| false),
    };
    for (index, answer) in trial.answers.iter().enumerate() {
        if index > 0 {
            exam.begin(format_args!("{}, witness {}", trial.name, index + 1));
        }
        match key.prove(answer.witness.view(), &Call::default()) {
            Err(error) => return exam.refusal("prove", &error).map(|()| false),
            proved => exam.compare(proved, answer)?,
        }
    }
    Ok(true)
}
