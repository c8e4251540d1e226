//! The `synthesis` table. The engine only reads it, so that its mistakes have lines like any other.

use super::Size;
use serde::Deserialize;
use std::num::NonZero;
use std::path::PathBuf;

/// How circuits in Rust are turned into matrices and witnesses.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [synthesis] table")]
#[non_exhaustive]
pub struct SynthesisConfig {
    /// The folder of recorded circuits.
    pub cache: Option<PathBuf>,
    /// The threads that run circuits.
    pub threads: Option<NonZero<u16>>,
    /// The memory that all witnesses take, from their synthesis to their proof.
    pub memory: Option<Size>,
}
