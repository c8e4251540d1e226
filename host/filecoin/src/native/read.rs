//! Checked reading of vanilla proofs, whose lengths and values come from the user.

use blstrs::Scalar as Fr;
use filecoin_hashers::Domain;
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fmt::Display;

/// A vanilla proof that does not fit its circuit. The message names the part and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub(super) String);

pub(super) type Result<T> = std::result::Result<T, Malformed>;

/// Puts the name of a part before the message of an error in that part.
pub(super) fn within<T>(part: impl Display, result: Result<T>) -> Result<T> {
    result.map_err(|cause| Malformed(format!("{part}: {cause}")))
}

pub(super) fn check_count(noun: &str, found: usize, expected: usize) -> Result<()> {
    if found != expected {
        return Err(Malformed(format!("the {noun} count is {found}, and the circuit takes {expected}")));
    }
    Ok(())
}

/// Reads a list of `expected` items on the current rayon pool. An error names the first bad one, from 1.
pub(super) fn each<T: Sync, U: Send>(
    noun: &str,
    items: &[T],
    expected: usize,
    read: impl Fn(&T) -> Result<U> + Sync + Send,
) -> Result<Vec<U>> {
    check_count(noun, items.len(), expected)?;
    let results: Vec<_> = items.par_iter().map(read).collect();
    results.into_iter().zip(1..).map(|(item, number)| within(format_args!("{noun} {number}"), item)).collect()
}

/// A hash as a field element. The Filecoin crates' own conversion panics where this fails.
pub(super) fn number(hash: &impl Domain) -> Result<Fr> {
    let bytes = AsRef::<[u8]>::as_ref(hash).try_into().ok();
    let number = bytes.and_then(|bytes| Fr::from_bytes_le(bytes).into());
    number.ok_or_else(|| Malformed("a hash is not below the field's modulus".into()))
}

pub(super) fn numbers(hashes: &[impl Domain]) -> Result<Vec<Fr>> {
    hashes.iter().map(number).collect()
}

/// A struct's fields as a tuple. Some vanilla proofs keep their fields private, and show them only to serde.
pub(super) fn fields<Tuple: DeserializeOwned>(value: &impl Serialize) -> Result<Tuple> {
    let tuple = bincode::serialize(value).and_then(|bytes| bincode::deserialize(&bytes));
    tuple.map_err(|cause| Malformed(cause.to_string()))
}
