//! Counters and gauges, in Prometheus' text format.

use crate::ledger::Depth;
use crate::{JobReport, JobState, Kind, lock, word};
use proofrack_engine::{BackendStatus, State, WorkerStatus};
use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Mutex;

/// The upper ends of the histogram's buckets, in seconds: from a small proof on a GPU to a large one on a CPU.
const BUCKETS: [f64; 15] =
    [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0, 1800.0];

/// Each metric's name after `proofrack_`, type and meaning.
const FAMILIES: [(&str, &str, &str); 17] = [
    ("jobs_total", "counter", "Jobs that have ended."),
    ("job_seconds", "histogram", "From a job's arrival to its verified proof."),
    ("proofs_total", "counter", "Verified proofs."),
    ("fallbacks_total", "counter", "Attempts that gave no proof."),
    ("refusals_total", "counter", "Requests that got an error."),
    ("reloads_total", "counter", "Reloads."),
    ("jobs", "gauge", "Jobs that are queued or running."),
    ("queued_bytes", "gauge", "The memory of their witnesses."),
    ("backend_info", "gauge", "Always 1."),
    ("backend_ready", "gauge", "1 for a backend that takes jobs."),
    ("backend_waiting", "gauge", "Jobs in a backend's line."),
    ("worker_starts_total", "counter", "Starts of a worker since its backend was swapped."),
    ("worker_running", "gauge", "Calls that a worker is making."),
    ("worker_host_bytes", "gauge", "A worker's resident set."),
    ("worker_device_bytes", "gauge", "The device memory that a worker holds."),
    ("worker_device_free_bytes", "gauge", "The device memory that it could still take."),
    ("key_bytes", "gauge", "A key's memory in a worker."),
];

#[derive(Default)]
pub(crate) struct Metrics(Mutex<Samples>);

#[derive(Clone, Default)]
struct Samples {
    /// By family, then by labels.
    plain: BTreeMap<&'static str, BTreeMap<String, f64>>,
    /// By key.
    durations: BTreeMap<String, Histogram>,
}

#[derive(Clone, Default)]
struct Histogram {
    within: [u64; BUCKETS.len()],
    count: u64,
    seconds: f64,
}

/// A plugin's words are among the values, and must stay inside their quotes.
fn labels(pairs: &[(&str, &str)]) -> String {
    let escape =
        |value: &str| value.replace('\\', "\\\\").replace('"', "\\\"").replace(char::is_control, " ");
    let pairs: Vec<_> = pairs.iter().map(|(name, value)| format!("{name}=\"{}\"", escape(value))).collect();
    if pairs.is_empty() { String::new() } else { format!("{{{}}}", pairs.join(",")) }
}

impl Samples {
    fn add(&mut self, family: &'static str, pairs: &[(&str, &str)], value: f64) {
        *self.plain.entry(family).or_default().entry(labels(pairs)).or_default() += value;
    }

    fn add_backend(&mut self, status: &BackendStatus) {
        let backend = ("backend", status.name.as_str());
        let (plugin, version) = status.plugin.as_ref().map_or(("", ""), |it| (&it.name, &it.version));
        let sha256 = status.library.as_ref().map_or("", |library| &library.sha256);
        self.add(
            "backend_info",
            &[backend, ("plugin", plugin), ("version", version), ("sha256", sha256)],
            1.0,
        );
        self.add("backend_ready", &[backend], (status.state == State::Ready).into());
        self.add("backend_waiting", &[backend], status.waiting as f64);
        for (index, worker) in status.workers.iter().enumerate() {
            self.add_worker([backend, ("worker", &index.to_string())], worker);
        }
    }

    fn add_worker(&mut self, pairs: [(&str, &str); 2], worker: &WorkerStatus) {
        for (family, value) in [
            ("worker_starts_total", Some(worker.starts.into())),
            ("worker_running", Some(worker.running.into())),
            ("worker_host_bytes", worker.host_bytes),
            ("worker_device_bytes", worker.device_memory.map(|memory| memory.held_bytes)),
            ("worker_device_free_bytes", worker.device_memory.map(|memory| memory.free_bytes)),
        ] {
            value.inspect(|value| self.add(family, &pairs, *value as f64));
        }
        for key in &worker.keys {
            let name = ("key", key.name.as_deref().unwrap_or_default());
            self.add("key_bytes", &[pairs[0], pairs[1], name], key.bytes as f64);
        }
    }

    fn write(&self, out: &mut String) -> std::fmt::Result {
        for (family, kind, help) in FAMILIES {
            let name = format!("proofrack_{family}");
            writeln!(out, "# HELP {name} {help}\n# TYPE {name} {kind}")?;
            for (labels, value) in self.plain.get(family).into_iter().flatten() {
                writeln!(out, "{name}{labels} {value}")?;
            }
            for (key, histogram) in self.durations.iter().filter(|_| kind == "histogram") {
                let buckets = BUCKETS.map(|end| end.to_string()).into_iter().zip(histogram.within);
                for (end, count) in buckets.chain([("+Inf".into(), histogram.count)]) {
                    writeln!(out, "{name}_bucket{} {count}", labels(&[("key", key), ("le", &end)]))?;
                }
                let labels = labels(&[("key", key)]);
                writeln!(
                    out,
                    "{name}_sum{labels} {}\n{name}_count{labels} {}",
                    histogram.seconds, histogram.count
                )?;
            }
        }
        Ok(())
    }
}

impl Metrics {
    pub(crate) fn count_job(&self, job: &JobReport) {
        let mut samples = lock(&self.0);
        samples.add("jobs_total", &[("key", &job.key), ("state", &word(job.state))], 1.0);
        for attempt in &job.attempts {
            let pairs = [("backend", attempt.backend.as_str()), ("cause", &word(attempt.fault.cause))];
            samples.add("fallbacks_total", &pairs, 1.0);
        }
        if let (JobState::Done, Some(backend), Some(ms)) = (job.state, &job.backend, job.total_ms) {
            samples.add("proofs_total", &[("backend", backend)], 1.0);
            let (histogram, seconds) = (samples.durations.entry(job.key.clone()).or_default(), ms / 1000.0);
            histogram
                .within
                .iter_mut()
                .zip(BUCKETS)
                .for_each(|(count, end)| *count += u64::from(seconds <= end));
            histogram.count += 1;
            histogram.seconds += seconds;
        }
    }

    pub(crate) fn count_refusal(&self, kind: Kind) {
        lock(&self.0).add("refusals_total", &[("kind", &word(kind))], 1.0);
    }

    pub(crate) fn count_reload(&self, succeeded: bool) {
        lock(&self.0).add("reloads_total", &[("result", if succeeded { "done" } else { "failed" })], 1.0);
    }

    pub(crate) fn render(&self, depth: &Depth, backends: &[BackendStatus]) -> String {
        let (mut samples, mut text) = (lock(&self.0).clone(), String::new());
        samples.add("jobs", &[("state", "queued")], depth.queued as f64);
        samples.add("jobs", &[("state", "running")], depth.running as f64);
        samples.add("queued_bytes", &[], depth.bytes as f64);
        backends.iter().for_each(|backend| samples.add_backend(backend));
        samples.write(&mut text).expect("writing to a string cannot fail");
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_labels_value_cannot_leave_its_quotes() {
        assert_eq!(labels(&[("version", "1\"} 9\nup{a=\"\\")]), r#"{version="1\"} 9 up{a=\"\\"}"#);
    }
}
