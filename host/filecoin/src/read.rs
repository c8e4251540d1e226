//! Checked reading of vanilla proofs, whose lengths and values come from the user.

use bincode::Options;
use blstrs::Scalar as Fr;
use filecoin_hashers::Domain;
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fmt::Display;

/// A vanilla proof that does not fit its circuit. The message names the part and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub(crate) String);

pub(crate) type Result<T, E = Malformed> = std::result::Result<T, E>;

impl Malformed {
    /// For an error of the Filecoin crates.
    pub(crate) fn of(cause: impl Display) -> Self {
        Self(cause.to_string())
    }
}

pub(crate) fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Malformed(otherwise())) }
}

/// Puts the name of a part before the message of an error in that part.
pub(crate) fn within<T>(part: impl Display, result: Result<T>) -> Result<T> {
    result.map_err(|cause| Malformed(format!("{part}: {cause}")))
}

pub(crate) fn check_count(noun: &str, found: usize, expected: usize) -> Result<()> {
    if found != expected {
        return Err(Malformed(format!("the {noun} count is {found}, and the circuit takes {expected}")));
    }
    Ok(())
}

/// Reads a list of `expected` items on the current rayon pool. An error names the first bad one, from 1.
pub(crate) fn each<T: Sync, U: Send>(
    noun: &str,
    items: &[T],
    expected: usize,
    read: impl Fn(&T) -> Result<U> + Sync + Send,
) -> Result<Vec<U>> {
    check_count(noun, items.len(), expected)?;
    in_order(
        items
            .par_iter()
            .enumerate()
            .map(|(index, item)| within(format_args!("{noun} {}", index + 1), read(item))),
    )
}

/// Collects results. The error is the first in the list, where rayon's own would be any.
pub(crate) fn in_order<T: Send>(results: impl ParallelIterator<Item = Result<T>>) -> Result<Vec<T>> {
    results.collect::<Vec<_>>().into_iter().collect()
}

/// Decodes bincode as the Filecoin crates write it, with nothing after it.
///
/// A list's length is not trusted: serde reserves at most 1 MiB for it, and then grows it as its items arrive.
pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    bincode::options().with_fixint_encoding().deserialize(bytes).map_err(|cause| match *cause {
        bincode::ErrorKind::Io(_) => Malformed("its bytes end too soon".into()),
        cause => Malformed(format!("its bytes are not a vanilla proof of this type: {cause}")),
    })
}

/// A commitment as a hash of its tree.
pub(crate) fn commitment<Hash: Domain>(name: &str, bytes: [u8; 32]) -> Result<Hash> {
    let number: Option<Fr> = Fr::from_bytes_le(&bytes).into();
    number.map(Hash::from).ok_or_else(|| Malformed(format!("{name} is not below the field's modulus")))
}

/// A hash as a field element. The Filecoin crates' own conversion panics where this fails.
pub(crate) fn number(hash: &impl Domain) -> Result<Fr> {
    let bytes = AsRef::<[u8]>::as_ref(hash).try_into().ok();
    let number = bytes.and_then(|bytes| Fr::from_bytes_le(bytes).into());
    number.ok_or_else(|| Malformed("a hash is not below the field's modulus".into()))
}

pub(crate) fn numbers(hashes: &[impl Domain]) -> Result<Vec<Fr>> {
    hashes.iter().map(number).collect()
}

/// A struct's fields as a tuple. Some vanilla proofs keep their fields private, and show them only to serde.
pub(crate) fn fields<Tuple: DeserializeOwned>(value: &impl Serialize) -> Result<Tuple> {
    let tuple = bincode::serialize(value).and_then(|bytes| bincode::deserialize(&bytes));
    tuple.map_err(Malformed::of)
}
