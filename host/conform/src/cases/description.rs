//! Checks of what a plugin declares about itself, and of how it treats unknown options.

use crate::PluginReport;
use crate::case_run::{CaseResult, CaseRun};
use proofrack_plugin_api::abi;

pub(super) fn declarations(run: &CaseRun<'_>) -> CaseResult {
    let plugin = &run.tested.plugin;
    run.begin_trial("describe");
    let description = plugin.describe();
    let declared = PluginReport::new(&description);
    run.require(description == *run.tested.backend.description(), "`open` changed the description")?;
    run.require(!declared.name.is_empty() && !declared.version.is_empty(), "the name or version is empty")?;
    run.require(!declared.curves.is_empty(), "it declares no curve that this host knows")?;
    run.require(!declared.quotient_forms.is_empty(), "it declares no quotient form that this host knows")?;
    run.require(declared.max_log_domain > 0, "its largest domain is 2^0, which no key has")?;

    // A later host asks for names like these, and calls what it gets.
    for name in [c"proofrack.no_such_table.1", c"proofrack.devices.1000", c"proofrack.fixed_base.1000", c""] {
        run.begin_trial(format_args!("the extension {name:?}"));
        run.require(!plugin.offers(name), "it returned a table for a name that means nothing")?;
    }

    run.begin_trial("listing devices");
    let devices = plugin.devices().map_err(|error| run.failed_call("list", &error))?;
    let mut numbers: Vec<_> = devices.iter().map(|device| device.index).collect();
    numbers.sort_unstable();
    run.require(numbers.is_sorted_by(|a, b| a < b), "two devices have the same number")?;

    run.begin_trial("measuring device memory");
    let memory = run.tested.backend.device_memory().map_err(|error| run.failed_call("measure", &error))?;
    run.require(
        memory.is_none_or(|memory| memory.held_bytes <= memory.peak_bytes),
        "it holds more than its peak",
    )
}

pub(super) fn options(run: &CaseRun<'_>) -> CaseResult {
    const UNKNOWN: &str = "no_such_option";
    run.begin_trial(format_args!("opening with `{UNKNOWN}`"));
    let mut settings = run.tested.settings.clone();
    settings.options.insert(UNKNOWN.into(), "1".into());
    match run.tested.plugin.open(&settings) {
        Ok(_) => Err(run.failure("`open` accepted an option that it cannot know")),
        Err(error) if error.status() != abi::STATUS_BAD_INPUT => Err(run.failed_call("open", &error)),
        Err(error) => {
            run.require(error.to_string().contains(UNKNOWN), "the message does not name the option")
        }
    }
}
