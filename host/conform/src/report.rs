//! What a run found. These types are the fields of `proofrack conform --json`.

use proofrack_groth16::CurveKind;
use proofrack_loader::Description;
use proofrack_plugin_api::abi::{self, QuotientForm};
use proofrack_plugin_api::extension::QUOTIENT_PREPARED;
use serde::{Deserialize, Serialize};

/// The forms of the H query, with their names.
pub(crate) const FORMS: [(QuotientForm, &str); 3] = [
    (abi::QUOTIENT_MONOMIAL, "monomial"),
    (abi::QUOTIENT_COSET_LAGRANGE, "coset-lagrange"),
    (QUOTIENT_PREPARED, "prepared"),
];

const CAPABILITIES: [(u64, &str); 3] = [
    (abi::CAPABILITY_CANCELLATION, "cancellation"),
    (abi::CAPABILITY_DEVICE_CHOICE, "device-choice"),
    (abi::CAPABILITY_THREAD_BUDGET, "thread-budget"),
];

/// The result of a run.
#[derive(Clone, Debug)]
pub struct Report {
    /// What the plugin declares.
    pub plugin: PluginReport,
    /// Each case, in the order of the run.
    pub cases: Vec<CaseReport>,
}

/// What a plugin declares, as far as this version knows it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PluginReport {
    /// Its name.
    pub name: String,
    /// Its own version.
    pub version: String,
    /// Its curves.
    pub curves: Vec<CurveKind>,
    /// The names of its quotient forms.
    pub quotient_forms: Vec<String>,
    /// The names of its capabilities.
    pub capabilities: Vec<String>,
    /// log₂ of its largest domain.
    pub max_log_domain: u32,
    /// How many calls it takes at once.
    pub concurrency: u32,
}

impl PluginReport {
    pub(crate) fn new(plugin: &Description) -> Self {
        let forms = FORMS.iter().filter(|(form, _)| plugin.quotient_forms & form != 0);
        let flags = CAPABILITIES.iter().filter(|(flag, _)| plugin.capabilities & flag != 0);
        let flags = flags.map(|(_, name)| *name).chain(plugin.fixed_base.then_some("fixed-base"));
        Self {
            name: plugin.name.clone(),
            version: plugin.version.clone(),
            curves: CurveKind::ALL.into_iter().filter(|curve| plugin.curves & curve.id() != 0).collect(),
            quotient_forms: forms.map(|(_, name)| name.to_string()).collect(),
            capabilities: flags.map(String::from).collect(),
            max_log_domain: plugin.max_log_domain,
            concurrency: plugin.concurrency,
        }
    }
}

/// How a case ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Every answer was right.
    Passed,
    /// The plugin broke the contract.
    Failed,
    /// The plugin refused every key of the case, as the contract allows.
    Unsupported,
    /// The plugin does not declare what the case checks, or the case's keys are over the size limit.
    Skipped,
}

/// The result of one case.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CaseReport {
    /// The name that selects it.
    pub name: String,
    /// How it ended.
    pub status: Status,
    /// Why it failed.
    pub failure: Option<CaseFailure>,
    /// The keys that the plugin refused.
    pub refusals: Vec<RefusedKey>,
    /// What it measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub speed: Option<Speed>,
}

/// The first thing that went wrong in a case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CaseFailure {
    /// What was being tried.
    pub trial: String,
    /// Which of `"A"`, `"B"` and `"C"` were wrong. It is empty when there was no proof to compare.
    pub wrong: Vec<String>,
    /// What happened.
    pub message: String,
}

/// A key that the plugin refused as unsupported or as too large for its memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RefusedKey {
    /// What was being tried.
    pub trial: String,
    /// The plugin's reason.
    pub message: String,
}

/// The median time of a proof with a resident key.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Speed {
    /// log₂ of the domain, which the constraints and the wires both fill.
    pub log_domain: u32,
    /// On the plugin.
    pub plugin_ms: f64,
    /// On the CPU backend.
    pub cpu_ms: f64,
}
