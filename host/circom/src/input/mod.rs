//! A circuit's input, from the JSON that snarkjs and circom's own script take.

mod number;
mod signals;

pub(crate) use signals::{NameHash, Signals};

use crate::error::excerpt;
use crate::field::{Element, Field};
use proofrack_groth16::CurveKind;
use serde::Deserializer;
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use std::fmt;

/// Each level of nesting is scanned once more, and takes stack.
const MAX_DEPTH: usize = 32;

/// No signal's name is longer, with the names of the buses around it.
const MAX_NAME_BYTES: usize = 1024;

/// Values for a circuit's input signals. It is secret, so it has no `Debug`.
pub struct Input {
    /// What errors call it.
    pub(crate) name: String,
    pub(crate) curve: CurveKind,
    pub(crate) signals: Vec<GivenSignal>,
}

/// One signal or array of signals. A bus's field has a name such as `points[1].x`.
pub(crate) struct GivenSignal {
    pub(crate) name: String,
    pub(crate) values: Vec<Element>,
}

impl Input {
    /// Stops at more values or names than a circuit with `expected` input values could take.
    pub(crate) fn parse(name: &str, text: &str, field: &Field, expected: usize) -> Result<Self, String> {
        // serde_json's message for a syntax error has a line and a column, and none of the text.
        let whole: &RawValue =
            serde_json::from_str(text).map_err(|cause| format!("this is not JSON: {cause}"))?;
        if !whole.get().starts_with('{') {
            return Err("a circuit's input is a JSON object, with a field for each input signal".into());
        }
        // The excess is room to say which signal has too many values.
        let mut reader = Reader { field, signals: Vec::new(), room: 4 * expected + (1 << 16) };
        reader.read("", whole, 0)?;
        Ok(Self { name: name.into(), curve: field.curve, signals: reader.signals })
    }
}

struct Reader<'a> {
    field: &'a Field,
    signals: Vec<GivenSignal>,
    /// How many more values, lists and objects it will read.
    room: usize,
}

impl Reader<'_> {
    /// Reads what is given for a name: a bus, a list of buses, or a signal's values.
    fn read(&mut self, name: &str, json: &RawValue, depth: usize) -> Result<(), String> {
        self.count(name, depth)?;
        if !json.get().trim_start_matches(|c: char| c == '[' || c.is_whitespace()).starts_with('{') {
            let mut values = Vec::new();
            self.flatten(name, json, depth, &mut values)?;
            self.signals.push(GivenSignal { name: name.into(), values });
            return Ok(());
        }
        let mut indices = 0..;
        for_each_child(json, |key, child| {
            let child_name = match key {
                Some(key) if depth == 0 => key,
                Some(key) => format!("{name}.{key}"),
                None => format!("{name}[{}]", indices.next().unwrap_or(0usize)),
            };
            self.read(&child_name, child, depth + 1)
        })
    }

    fn flatten(
        &mut self,
        name: &str,
        json: &RawValue,
        depth: usize,
        values: &mut Vec<Element>,
    ) -> Result<(), String> {
        self.count(name, depth)?;
        if json.get().starts_with('[') {
            return for_each_child(json, |_, child| self.flatten(name, child, depth + 1, values));
        }
        let value = number::parse(json.get(), self.field).map_err(|cause| match values.len() {
            0 => format!("the value of signal `{}` {cause}", excerpt(name)),
            index => format!("value {index} of signal `{}`, counting from 0, {cause}", excerpt(name)),
        })?;
        values.push(value);
        Ok(())
    }

    fn count(&mut self, name: &str, depth: usize) -> Result<(), String> {
        let cause = match self.room.checked_sub(1) {
            _ if name.len() > MAX_NAME_BYTES => "has too long a name",
            _ if depth > MAX_DEPTH => "is nested too deeply",
            None => "brings the input to far more values than the circuit takes",
            Some(room) => {
                self.room = room;
                return Ok(());
            }
        };
        Err(format!("signal `{}` {cause}", excerpt(name)))
    }
}

/// Visits a list's items, or an object's fields with their keys, until `visit` fails.
fn for_each_child(
    json: &RawValue,
    visit: impl FnMut(Option<String>, &RawValue) -> Result<(), String>,
) -> Result<(), String> {
    let mut children = Children { visit, failure: None };
    let outcome = serde_json::Deserializer::from_str(json.get()).deserialize_any(&mut children);
    outcome.map_err(|cause| children.failure.unwrap_or_else(|| format!("this is not JSON: {cause}")))
}

struct Children<F> {
    visit: F,
    failure: Option<String>,
}

impl<F: FnMut(Option<String>, &RawValue) -> Result<(), String>> Children<F> {
    fn take<E: serde::de::Error>(&mut self, key: Option<String>, child: &RawValue) -> Result<(), E> {
        self.failure = (self.visit)(key, child).err();
        if self.failure.is_some() { Err(E::custom("stopped")) } else { Ok(()) }
    }
}

impl<'de, F: FnMut(Option<String>, &RawValue) -> Result<(), String>> Visitor<'de> for &mut Children<F> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a list or an object")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element()? {
            self.take(None, item)?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while let Some((key, value)) = fields.next_entry()? {
            self.take(Some(key), value)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<String, String> {
        let input = Input::parse("input", text, &Field::of(CurveKind::Bn254), 1)?;
        let show =
            |it: &GivenSignal| format!("{}={:?} ", it.name, Vec::from_iter(it.values.iter().map(|it| it[0])));
        Ok(input.signals.iter().map(show).collect())
    }

    #[test]
    fn lists_are_flattened_and_a_buss_fields_get_their_full_names() {
        let text = r#" {"a": [[1, "2"], [3]], "p": {"x": 4, "q": [[ {"y": [5, 6]}, {"y": []} ]]}} "#;
        assert_eq!(parse(text).unwrap(), "a=[1, 2, 3] p.x=[4] p.q[0][0].y=[5, 6] p.q[0][1].y=[] ");
    }

    #[test]
    fn a_bad_input_is_refused_with_the_signals_name_and_none_of_its_value() {
        let deep = format!(r#"{{"a": {}{}}}"#, "[".repeat(9999), "]".repeat(9999));
        let long = format!(r#"{{"a": [{}1]}}"#, "1,".repeat(70_000));
        for (text, expected) in [
            (r#"{"a": [1, "77x"]}"#, "value 1 of signal `a`, counting from 0, is not an integer"),
            (r#"{"a\n": [1, {"b": 77}]}"#, r"value 1 of signal `a\n`, counting from 0, is an object"),
            (r#"{"a": 77,}"#, "this is not JSON"),
            (r#""77""#, "a circuit's input is a JSON object"),
            (&deep, "signal `a` is nested too deeply"),
            (&long, "signal `a` brings the input to far more values"),
        ] {
            let error = parse(text).unwrap_err();
            assert!(error.starts_with(expected) && !error.contains("77"), "{error}");
        }
    }
}
