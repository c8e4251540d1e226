//! A circuit's input signals, and the check of an input against them.

use super::Input;
use crate::error::excerpt;
use crate::field::{Element, ZERO};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::ops::Range;

/// How many missing signals an error names.
const NAMED_IN_AN_ERROR: usize = 8;

/// The 64-bit FNV-1a hash of a signal's name, which is all that a module keeps of it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct NameHash(pub(crate) u64);

impl NameHash {
    pub(crate) fn of(name: &str) -> Self {
        Self(0xcbf2_9ce4_8422_2325).then(name)
    }

    /// The hash of the name with `suffix` after it.
    pub(crate) fn then(self, suffix: &str) -> Self {
        Self(suffix.bytes().fold(self.0, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)))
    }
}

/// Where each name's values lie among all the input values. A bus's range contains those of its fields.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Signals {
    /// Each range ends within `count`.
    pub(crate) places: HashMap<NameHash, Range<u32>>,
    pub(crate) count: u32,
    /// Those of the outermost names that are known.
    pub(crate) names: Vec<String>,
}

impl Signals {
    /// All the input values in order, if the input gives each exactly once.
    pub(crate) fn arrange(&self, input: &Input) -> Result<Vec<Element>, String> {
        let mut given = Vec::new();
        for signal in &input.signals {
            let (name, count) = (|| excerpt(&signal.name), signal.values.len());
            match self.places.get(&NameHash::of(&signal.name)) {
                // A module need not list an array of no signals.
                None if count == 0 => {}
                None => return Err(format!("the circuit has no input signal `{}`", name())),
                Some(place) if place.len() != count => {
                    return Err(format!(
                        "signal `{}` takes {}, and has {count}",
                        name(),
                        values(place.len())
                    ));
                }
                Some(place) => given.extend((count > 0).then_some((place, signal))),
            }
        }
        given.sort_by_key(|(place, _)| place.start);
        if let Some(pair) = given.windows(2).find(|pair| pair[0].0.end > pair[1].0.start) {
            return Err(format!("signal `{}` is given twice", excerpt(&pair[1].1.name)));
        }
        let places = Vec::from_iter(given.iter().map(|(place, _)| *place));
        if places.iter().map(|place| place.len()).sum::<usize>() < self.count as usize {
            return Err(self.describe_missing(&places));
        }
        let mut arranged = vec![ZERO; self.count as usize];
        for (place, signal) in given {
            arranged[place.start as usize..place.end as usize].copy_from_slice(&signal.values);
        }
        Ok(arranged)
    }

    /// `given` is sorted, and no two of it overlap.
    fn describe_missing(&self, given: &[&Range<u32>]) -> String {
        let covered = |whole: &Range<u32>| {
            let from = &given[given.partition_point(|part| part.start < whole.start)..];
            from.iter().take_while(|part| part.end <= whole.end).map(|part| part.len()).sum::<usize>()
        };
        let is_missing =
            |name: &&String| self.places.get(&NameHash::of(name)).is_some_and(|it| covered(it) < it.len());
        let mut missing = self.names.iter().filter(is_missing).map(|name| format!("`{}`", excerpt(name)));
        let named = Vec::from_iter(missing.by_ref().take(NAMED_IN_AN_ERROR)).join(", ");
        let count = self.count as usize - covered(&(0..self.count));
        let counted = format!("it lacks {count} of the circuit's {}", values(self.count as usize));
        match missing.next() {
            _ if named.is_empty() => counted,
            Some(_) => format!("{counted}, for {named} and more"),
            None => format!("{counted}, for {named}"),
        }
    }
}

fn values(count: usize) -> String {
    format!("{count} value{}", if count == 1 { "" } else { "s" })
}
