//! Reads a JSON list one item at a time, so that a long list takes no memory beyond its text.

use super::malformed;
use crate::{Result, Source};
use serde::Deserializer;
use serde::de::{Error as _, SeqAccess, Visitor};
use serde_json::value::RawValue;
use std::fmt;

/// Calls `take` with each item's index and text, and returns how many there are.
pub(crate) fn for_each_item<'a>(
    source: &Source,
    expected: &str,
    text: &'a str,
    mut take: impl FnMut(usize, &'a RawValue) -> Result<()>,
) -> Result<usize> {
    let (mut parser, mut failure) = (serde_json::Deserializer::from_str(text), None);
    let visitor = Items(|index, item| take(index, item).map_err(|error| failure = Some(error)).is_ok());
    let parsed = parser.deserialize_seq(visitor).and_then(|count| parser.end().map(|()| count));
    parsed.map_err(|cause| failure.unwrap_or_else(|| malformed(source, expected, &cause)))
}

/// The function returns whether to go on.
struct Items<F>(F);

impl<'a, F: FnMut(usize, &'a RawValue) -> bool> Visitor<'a> for Items<F> {
    type Value = usize;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut items: A) -> std::result::Result<usize, A::Error> {
        let mut count = 0;
        while let Some(item) = items.next_element()? {
            if !(self.0)(count, item) {
                return Err(A::Error::custom("an item was refused"));
            }
            count += 1;
        }
        Ok(count)
    }
}
