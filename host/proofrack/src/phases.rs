//! A job's spans, as JSON and as a table.

pub use proofrack_engine::ms;
use proofrack_engine::{Lane, Phase, Span};
use serde_json::{Value, json};

fn duration_ns(span: &Span) -> u64 {
    span.end_ns.saturating_sub(span.start_ns)
}

/// Each span, with its start counted from `origin_ns`.
pub fn to_json(spans: &[Span], origin_ns: u64) -> Value {
    spans.iter().map(|span| json!(Phase::of(span, origin_ns))).collect()
}

/// A line for each of the host's phases, and under it one for each name that the plugin reported.
pub fn table(spans: &[Span]) -> Vec<String> {
    let mut rows: Vec<(String, u64)> = Vec::new();
    for phase in spans.chunk_by(|_, next| next.lane != Lane::Host) {
        let first = rows.len();
        for span in phase {
            let label = if span.lane == Lane::Host { span.name.clone() } else { format!("  {}", span.name) };
            match rows[first..].iter_mut().find(|(known, _)| *known == label) {
                Some((_, total)) => *total += duration_ns(span),
                None => rows.push((label, duration_ns(span))),
            }
        }
    }
    rows.into_iter().map(|(label, total)| format!("  {label:<28}{:>10.2} ms", ms(total))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plugins_spans_are_summed_by_name_within_each_phase_of_the_host() {
        let span =
            |name: &str, lane, ms: u64| Span { name: name.into(), lane, start_ns: 0, end_ns: ms * 1_000_000 };
        let (host, copy) = (|name| span(name, Lane::Host, 9), |ms| span("upload", Lane::Copy, ms));
        let lines = table(&[host("load"), copy(1), copy(2), host("prove"), copy(4)]);
        let words: Vec<String> =
            lines.iter().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
        assert_eq!(words, ["load 9.00 ms", "upload 3.00 ms", "prove 9.00 ms", "upload 4.00 ms"]);
    }
}
