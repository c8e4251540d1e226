//! The report of `conform`, for people and for scripts.

use super::Conform;
use crate::exit::{Code, Outcome};
use proofrack_conform::{CaseReport, PluginReport, Report, Speed, Status};
use serde_json::json;

pub(super) fn outcome(report: &Report, args: &Conform) -> Outcome {
    let count = |status| report.cases.iter().filter(|case| case.status == status).count();
    let passed = count(Status::Failed) == 0;
    let mut lines = vec![heading(&report.plugin)];
    lines.extend(report.cases.iter().flat_map(|case| case_lines(case, args)));
    let counts = [Status::Passed, Status::Failed, Status::Unsupported, Status::Skipped].map(count);
    let [good, bad, unsupported, skipped] = counts;
    lines.push(format!("{good} passed, {bad} failed, {unsupported} unsupported, {skipped} skipped"));
    lines.extend(report.cases.iter().filter_map(|case| Some(speed_line(&case.name, case.speed?))));

    let case_json = |case: &CaseReport| {
        let mut fields = json!(case);
        if case.failure.is_some() {
            fields["failure"]["repeat"] = repeat(&case.name, args).into();
        }
        fields
    };
    let cases: Vec<_> = report.cases.iter().map(case_json).collect();
    let json = json!({ "passed": passed, "plugin": report.plugin, "cases": cases });
    Outcome { code: if passed { Code::Success } else { Code::Invalid }, lines, json }
}

fn heading(plugin: &PluginReport) -> String {
    let PluginReport { name, version, curves, quotient_forms, capabilities, max_log_domain, concurrency } =
        plugin;
    let limits = [format!("domains to 2^{max_log_domain}"), format!("concurrency {concurrency}")];
    let named = quotient_forms.iter().chain(capabilities).cloned();
    let declared: Vec<_> = curves.iter().map(ToString::to_string).chain(named).chain(limits).collect();
    format!("{name} {version}: {}", declared.join(", "))
}

fn case_lines(case: &CaseReport, args: &Conform) -> Vec<String> {
    let status = match case.status {
        Status::Passed => "passed",
        Status::Failed => "FAILED",
        Status::Unsupported => "unsupported",
        Status::Skipped => "skipped",
    };
    let mut details: Vec<_> = case
        .refusals
        .iter()
        .map(|refusal| format!("refused {}: {}", refusal.trial, refusal.message))
        .collect();
    if let Some(failure) = &case.failure {
        details.push(format!("{}: {}", failure.trial, failure.message));
        details.push(format!("to repeat it: {}", repeat(&case.name, args)));
    }
    let details = details.into_iter().map(|detail| format!("{:15}{detail}", ""));
    std::iter::once(format!("{status:13}{}", case.name)).chain(details).collect()
}

fn speed_line(case: &str, Speed { log_domain, plugin_ms, cpu_ms }: Speed) -> String {
    let ratio = cpu_ms / plugin_ms;
    format!(
        "{case} at 2^{log_domain}: {plugin_ms:.1} ms, {ratio:.2}x the speed of the CPU backend ({cpu_ms:.1} ms)"
    )
}

/// The command that runs one case as this run did.
fn repeat(case: &str, args: &Conform) -> String {
    let program = std::env::args_os().next().unwrap_or_else(|| "proofrack".into());
    let mut words = vec![program.to_string_lossy().into_owned(), "conform".into()];
    words.extend([args.library.display().to_string(), "--case".into(), case.into()]);
    words.extend(args.quick.then(|| "--quick".into()));
    words.extend(args.device.iter().flat_map(|device| ["--device".into(), device.to_string()]));
    words.extend(args.max_log_domain.iter().flat_map(|size| ["--max-log-domain".into(), size.to_string()]));
    words.extend(args.timeout_ms.iter().flat_map(|ms| ["--timeout-ms".into(), ms.to_string()]));
    words.extend(args.option.iter().map(|(name, value)| format!("--option={name}={value}")));
    shlex::try_join(words.iter().map(String::as_str)).expect("an argument holds no NUL")
}
