//! Spans in the Trace Event format, which Perfetto opens.

use proofrack_engine::{Lane, Span};
use proofrack_formats::Output;
use serde_json::{Value, json};
use std::path::Path;

const LANES: [(Lane, &str); 4] =
    [(Lane::Host, "host"), (Lane::Cpu, "cpu"), (Lane::Copy, "copy"), (Lane::Compute, "compute")];

/// The file. Each group of spans, such as one backend's, is shown as a process of that name.
pub fn output(path: &Path, groups: &[(String, Vec<Span>)]) -> Output {
    Output::bytes(path, json!({ "traceEvents": events(groups) }).to_string().into_bytes())
}

fn events(groups: &[(String, Vec<Span>)]) -> Vec<Value> {
    let origin_ns = groups.iter().flat_map(|(_, spans)| spans).map(|span| span.start_ns).min().unwrap_or(0);
    let micros = |ns: u64| ns.saturating_sub(origin_ns) as f64 / 1000.0;
    let mut events = Vec::new();
    for (pid, (group, spans)) in (1..).zip(groups) {
        events.push(json!({ "ph": "M", "name": "process_name", "pid": pid, "args": { "name": group } }));
        let lane_tracks = |(lane, name)| tracks(spans, lane).into_iter().map(move |track| (name, track));
        for (tid, (lane, track)) in (1000 * pid..).zip(LANES.into_iter().flat_map(lane_tracks)) {
            events.push(
                json!({ "ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": { "name": lane } }),
            );
            events.extend(track.into_iter().map(|span| {
                let (ts, dur) = (micros(span.start_ns), span.end_ns.saturating_sub(span.start_ns) as f64 / 1000.0);
                json!({ "ph": "X", "name": span.name, "cat": lane, "pid": pid, "tid": tid, "ts": ts, "dur": dur })
            }));
        }
    }
    events
}

/// A viewer drops spans that overlap on one track without nesting, so a lane gets as many as it needs.
fn tracks(spans: &[Span], lane: Lane) -> Vec<Vec<&Span>> {
    let mut spans: Vec<_> = spans.iter().filter(|span| span.lane == lane).collect();
    spans.sort_by_key(|span| span.start_ns);
    let mut tracks: Vec<Vec<&Span>> = Vec::new();
    for span in spans {
        match tracks.iter_mut().find(|track| track.last().is_some_and(|last| last.end_ns <= span.start_ns)) {
            Some(track) => track.push(span),
            None => tracks.push(vec![span]),
        }
    }
    tracks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_that_overlap_get_tracks_of_their_own() {
        let span = |lane, start: u64, end: u64| Span {
            name: "x".into(),
            lane,
            start_ns: 1000 * start,
            end_ns: 1000 * end,
        };
        let spans = vec![
            span(Lane::Compute, 5, 9),
            span(Lane::Compute, 7, 12),
            span(Lane::Compute, 9, 10),
            span(Lane::Copy, 6, 8),
        ];
        let events = events(&[("cuda".into(), spans)]);
        let placed = events
            .iter()
            .filter(|event| event["ph"] == "X")
            .map(|e| json!([e["cat"], e["tid"], e["ts"], e["dur"]]));
        let expected = json!([
            ["copy", 1000, 1.0, 2.0],
            ["compute", 1001, 0.0, 4.0],
            ["compute", 1001, 4.0, 1.0],
            ["compute", 1002, 2.0, 5.0]
        ]);
        assert_eq!(placed.collect::<Value>(), expected);
    }
}
