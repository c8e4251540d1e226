//! What a plugin says of itself, and of its options.

use crate::PluginReport;
use crate::exam::{Checked, Exam};
use proofrack_plugin_api::abi;

pub(super) fn description(exam: &Exam<'_>) -> Checked {
    let plugin = &exam.subject.plugin;
    exam.begin("describe");
    let description = plugin.describe();
    let declared = PluginReport::new(&description);
    exam.require(description == *exam.subject.backend.description(), "`open` changed the description")?;
    exam.require(!declared.name.is_empty() && !declared.version.is_empty(), "the name or version is empty")?;
    exam.require(!declared.curves.is_empty(), "it declares no curve that this host knows")?;
    exam.require(!declared.quotient_forms.is_empty(), "it declares no quotient form that this host knows")?;
    exam.require(declared.max_log_domain > 0, "its largest domain is 2^0, which no key has")?;

    // A later host asks for names like these, and calls what it gets.
    for name in [c"proofrack.no_such_table.1", c"proofrack.devices.1000", c"proofrack.fixed_base.1000", c""] {
        exam.begin(format_args!("the extension {name:?}"));
        exam.require(!plugin.offers(name), "it returned a table for a name that means nothing")?;
    }

    exam.begin("listing devices");
    let devices = plugin.devices().map_err(|error| exam.failed_call("list", &error))?;
    let mut numbers: Vec<_> = devices.iter().map(|device| device.index).collect();
    numbers.sort_unstable();
    exam.require(numbers.is_sorted_by(|a, b| a < b), "two devices have the same number")?;

    exam.begin("measuring device memory");
    let memory = exam.subject.backend.device_memory().map_err(|error| exam.failed_call("measure", &error))?;
    exam.require(
        memory.is_none_or(|memory| memory.held_bytes <= memory.peak_bytes),
        "it holds more than its peak",
    )
}

pub(super) fn options(exam: &Exam<'_>) -> Checked {
    const UNKNOWN: &str = "no_such_option";
    exam.begin(format_args!("opening with `{UNKNOWN}`"));
    let mut settings = exam.subject.settings.clone();
    settings.options.insert(UNKNOWN.into(), "1".into());
    match exam.subject.plugin.open(&settings) {
        Ok(_) => Err(exam.failure("`open` accepted an option that it cannot know")),
        Err(error) if error.status() != abi::STATUS_BAD_INPUT => Err(exam.failed_call("open", &error)),
        Err(error) => {
            exam.require(error.to_string().contains(UNKNOWN), "the message does not name the option")
        }
    }
}
