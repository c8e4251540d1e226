//! The log's line for each job that ends or is refused.

use crate::job::Job;
use crate::{JobState, ServiceError, json_name, one_line};
use log::Level;
use proofrack_engine::Cause;

/// A message may quote a part of its input, which can be of any length.
pub(crate) const MAX_MESSAGE_CHARS: usize = 1000;

/// The line for the job, after one for each fallback that is news.
pub(crate) fn ended(job: &Job) {
    let report = job.report();
    for attempt in report.fallbacks() {
        // These are true of every job while they last, and the status says so.
        let is_standing =
            matches!(attempt.fault.cause, Cause::Unavailable | Cause::Unsupported | Cause::Resting);
        let level = if is_standing { Level::Debug } else { Level::Warn };
        let message = one_line(&attempt.fault.message, MAX_MESSAGE_CHARS);
        log::log!(level, "job {}: backend {}: {message}", job.id, attempt.backend);
    }
    let label = report.label.as_ref().map(|label| format!(" ({label})")).unwrap_or_default();
    let detail = match report.why_it_failed() {
        Some(reason) => format!(": {}", one_line(&reason, MAX_MESSAGE_CHARS)),
        None => format!(" on {}", report.backend.as_deref().unwrap_or_default()),
    };
    log::log!(
        if report.state == JobState::Failed { Level::Warn } else { Level::Info },
        "job {}{label} for {}: {} after {:.3} s{detail}",
        job.id,
        report.key,
        json_name(report.state),
        report.total_ms.unwrap_or_default() / 1000.0,
    );
}

/// `request` says what was asked, as far as that is known.
pub(crate) fn refused(request: &str, error: &ServiceError) {
    let [request, message] = [request, &error.message].map(|text| one_line(text, MAX_MESSAGE_CHARS));
    log::warn!("refused {request}: {message}");
}
