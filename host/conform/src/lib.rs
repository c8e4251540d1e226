//! Certifies a plugin against the ABI. This crate serves the `proofrack` command, and is no stable API.
//!
//! [`certify`] never loads the plugin. It starts a worker process, which calls [`serve`], and asks it
//! for one [`Case`] at a time. The right answers come from the [`oracle`].

pub mod oracle;

mod cases;
mod certify;
mod exam;
mod protocol;
mod report;
mod serve;
mod worker;

pub use cases::{Case, Family, Recipe};
pub use certify::{Error, Request, certify};
pub use exam::{Scope, Subject};
pub use report::{CaseReport, Failure, PluginReport, Refusal, Report, Speed, Status};
pub use serve::serve;
