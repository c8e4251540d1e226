//! What a job is doing, from the events of its parts.

use proofrack_engine::Event;
use std::collections::BTreeMap;

/// In the order in which a part goes through them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Recording,
    Synthesizing,
    Waiting,
    /// With the percentage that has been read.
    LoadingKey(u8),
    Proving,
    Diagnosing,
}

/// The stage of each part that is under way.
#[derive(Default)]
pub(crate) struct Stages(BTreeMap<usize, Stage>);

impl Stages {
    pub(crate) fn note(&mut self, part: usize, event: Event<'_>) {
        match event {
            Event::Recording => self.0.insert(part, Stage::Recording),
            Event::Synthesizing => self.0.insert(part, Stage::Synthesizing),
            Event::Waiting(_) => self.0.insert(part, Stage::Waiting),
            Event::LoadingKey(_, percent) => self.0.insert(part, Stage::LoadingKey(percent)),
            Event::Proving(_) => self.0.insert(part, Stage::Proving),
            Event::Diagnosing => self.0.insert(part, Stage::Diagnosing),
            _ => self.0.remove(&part),
        };
    }

    pub(crate) fn any_is_on_a_worker(&self) -> bool {
        self.0.values().any(|stage| matches!(stage, Stage::LoadingKey(_) | Stage::Proving))
    }

    /// The stage of the part that has come furthest.
    pub(crate) fn describe(&self) -> String {
        match self.0.values().max() {
            None => "waiting".into(),
            Some(Stage::Recording) => "recording the circuit".into(),
            Some(Stage::Synthesizing) => "computing the witness".into(),
            Some(Stage::Waiting) => "waiting for a worker".into(),
            Some(Stage::LoadingKey(percent)) => format!("loading the key, {percent}%"),
            Some(Stage::Proving) => "proving".into(),
            Some(Stage::Diagnosing) => "checking the witness".into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_shows_its_furthest_part_that_is_not_proved() {
        let mut stages = Stages::default();
        for (part, event, expected) in [
            (0, Event::Synthesizing, "computing the witness"),
            (0, Event::LoadingKey("gpu", 40), "loading the key, 40%"),
            (0, Event::Proving("gpu"), "proving"),
            (1, Event::Waiting("gpu"), "proving"),
            (0, Event::Proved, "waiting for a worker"),
        ] {
            stages.note(part, event);
            assert_eq!(stages.describe(), expected);
        }
    }
}
