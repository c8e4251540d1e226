//! Certifies a plugin against the ABI. This crate serves the `proofrack` command, and is no stable API.
//!
//! [`certify`] never loads the plugin. It starts a worker process, which calls [`serve`], and asks it
//! for one [`Case`] at a time. The right answers come from the [`oracle`].

pub mod oracle;

mod case_run;
mod cases;
mod certify;
mod protocol;
mod report;
mod serve;
mod worker;

pub use case_run::{Scope, TestedBackend};
pub use cases::{Case, VectorSet, VectorSpec};
pub use certify::{Error, Request, certify};
pub use report::{CaseFailure, CaseReport, PluginReport, RefusedKey, Report, Speed, Status};
pub use serve::serve;
