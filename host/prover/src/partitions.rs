//! Several circuits that arrive as one message, for callers that must not depend on where those are defined.

use crate::{Key, Options, Pipeline, Result};
use proofrack_engine::{Config, KeyFiles, Proved, Rack};

/// The circuits of one statement, which share a key. Its proof is their proofs' bytes, in order.
pub trait Partitions: Send {
    /// How many there are.
    fn count(&self) -> usize;

    /// Their key, which has a name even if the config does not list it.
    fn key_files(&self, config: &Config) -> Result<KeyFiles>;

    /// A proof of each, which has verified against the statement.
    fn prove(&self, pipeline: &Pipeline, rack: &Rack, key: &Key, options: Options<'_>)
    -> Result<Vec<Proved>>;
}
