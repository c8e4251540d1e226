//! A branch on a signal. Both sides are run from the same state, and what they leave is merged.

use super::code::{If, Instruction};
use super::machine::{Control, Goal, Machine, UNKNOWN};
use super::memory::Changes;
use super::{Result, Stop, UNUSUAL};
use crate::operator::Operator;
use crate::program::Value;
use std::collections::BTreeSet;

/// Each branch within another takes some of the host's stack. A search that returns from a loop nests one per turn.
const MAX_NESTING: usize = 300;

/// What one side left.
struct Side {
    control: Control,
    changes: Changes,
}

impl Machine<'_> {
    /// Takes the instructions after a call of `isTrue` on a value that is not known.
    pub(super) fn branch_on(&mut self, tested: Value) -> Result<()> {
        let (is_negated, branch) = match self.code.instructions[self.control.next..] {
            [Instruction::If(branch), ..] => (false, branch),
            [Instruction::IsZero, Instruction::If(branch), ..] => (true, branch),
            _ => return Err(Stop::Unsupported("a signal decides when a loop ends")),
        };
        if self.conditions.len() == MAX_NESTING || !self.errors.is_empty() {
            return Err(Stop::Unsupported("its branches on signals nest too deeply"));
        }
        let is_true = self.builder.apply(Operator::NotEqual, tested, Value::ZERO);
        let is_false = self.builder.apply(Operator::Equal, tested, Value::ZERO);
        let (takes_first, takes_second) = if is_negated { (is_false, is_true) } else { (is_true, is_false) };
        let first = self.control.next + 1 + usize::from(is_negated);
        if branch.fails {
            self.assert(takes_second, first)?;
            self.control.next = branch.otherwise as usize;
            return Ok(());
        }
        self.run_both(branch, first, takes_first, takes_second)
    }

    /// Makes the program fail with this message where the branches that it is within are taken, and `holds` is 0.
    pub(super) fn require(&mut self, holds: Value, message: &str) {
        let holds = match self.conditions.last() {
            Some(&is_taken) => {
                let is_skipped = self.builder.apply(Operator::Equal, is_taken, Value::ZERO);
                self.builder.apply(Operator::Or, is_skipped, holds)
            }
            None => holds,
        };
        self.builder.require(holds, message);
    }

    /// The code at `failure` builds the message, which is slow. So it is run only once for each way to reach it.
    fn assert(&mut self, holds: Value, failure: usize) -> Result<()> {
        let way = Vec::from_iter(self.control.frames.iter().map(|frame| frame.return_to).chain([failure]));
        let message = match self.assertions.remove(&way) {
            Some(message) => message,
            None => {
                let to_the_end = Goal { frames: self.control.frames.len(), at: None };
                self.run_side(failure, Value::ONE, to_the_end)?.err().ok_or(UNUSUAL)?
            }
        };
        self.require(holds, &message);
        self.assertions.insert(way, message);
        Ok(())
    }

    fn run_both(&mut self, branch: If, first: usize, takes_first: Value, takes_second: Value) -> Result<()> {
        // Where a side may return, the two meet again only in the caller.
        let goal =
            Goal { frames: self.control.frames.len(), at: (!branch.escapes).then_some(branch.end as usize) };
        let first = self.run_side(first, takes_first, goal)?;
        if let Err(message) = &first {
            self.require(takes_second, message);
        }
        match (first, self.run_side(branch.otherwise as usize, takes_second, goal)?) {
            (Ok(first), Ok(second)) => return self.merge(takes_first, first, second),
            (Ok(first), Err(message)) => {
                self.require(takes_first, &message);
                self.resume(first);
            }
            (Err(_), Ok(second)) => self.resume(second),
            (Err(_), Err(message)) => return Err(Stop::Failed(message)),
        }
        Ok(())
    }

    /// Leaves the machine as it found it. The inner error is the message of a side that fails.
    fn run_side(&mut self, start: usize, condition: Value, goal: Goal) -> Result<Result<Side, String>> {
        let outer = self.conditions.last().copied().unwrap_or(Value::ONE);
        self.conditions.push(self.builder.apply(Operator::Mul, outer, condition));
        self.instructions_left = self.instructions_left.saturating_sub(self.control.stack.len());
        let (before, checkpoint) = (self.control.clone(), self.memory.checkpoint());
        self.control.next = start;
        let failure = match self.run(goal, true) {
            Ok(()) if self.errors.is_empty() => None,
            Ok(()) => return Err(UNUSUAL),
            Err(Stop::Failed(message)) => Some(message),
            Err(unsupported) => return Err(unsupported),
        };
        self.conditions.pop();
        self.errors.clear();
        let control = std::mem::replace(&mut self.control, before);
        let changes = self.memory.roll_back(checkpoint)?;
        Ok(failure.map_or(Ok(Side { control, changes }), Err))
    }

    fn resume(&mut self, side: Side) {
        self.control = side.control;
        side.changes.into_iter().for_each(|(word, contents)| self.memory.set(word, contents));
    }

    fn merge(&mut self, takes_first: Value, first: Side, second: Side) -> Result<()> {
        const DIFFERS: Stop =
            Stop::Unsupported("a signal decides more than the values of variables and signals");
        self.control = first.control;
        let (frame, other) = (self.frame(), second.control);
        if (self.control.next, &self.control.frames, self.control.stack.len())
            != (other.next, &other.frames, other.stack.len())
        {
            return Err(DIFFERS);
        }
        for (index, (ours, theirs)) in self.control.stack.iter_mut().zip(other.stack).enumerate() {
            match *ours == theirs {
                true => {}
                false if (frame.base..frame.base + frame.locals).contains(&index) => *ours = UNKNOWN,
                false => return Err(DIFFERS),
            }
        }
        for &word in BTreeSet::from_iter(first.changes.keys().chain(second.changes.keys())) {
            let [a, b] = [&first.changes, &second.changes]
                .map(|it| it.get(&word).copied().unwrap_or(self.memory.get(word)));
            let merged = match a == b {
                true => a,
                false if self.memory.holds_value(word) => {
                    self.builder.select(takes_first, Value(a), Value(b)).0
                }
                false => return Err(DIFFERS),
            };
            self.memory.set(word, merged);
        }
        Ok(())
    }
}
