//! Sums over spans and over runs.

use proofrack_engine::Span;
use std::ops::Range;

/// The middle value, or the mean of the middle two. There must be at least one.
pub fn median(values: impl Iterator<Item = u64>) -> u64 {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable();
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

/// The nanoseconds of `window` in which at least one of the spans runs.
pub fn covered_ns<'a>(spans: impl Iterator<Item = &'a Span>, window: Range<u64>) -> u64 {
    let mut spans: Vec<_> = spans.collect();
    spans.sort_by_key(|span| span.start_ns);
    let (mut covered, mut reached) = (0, window.start);
    for span in spans {
        let end = span.end_ns.min(window.end);
        covered += end.saturating_sub(span.start_ns.max(reached));
        reached = reached.max(end);
    }
    covered
}

#[cfg(test)]
mod tests {
    use super::*;
    use proofrack_engine::Lane;

    #[test]
    fn the_median_ignores_outliers() {
        assert_eq!(median([9, 1000, 7].into_iter()), 9);
        assert_eq!(median([10, 1000, 1, 20].into_iter()), 15);
    }

    #[test]
    fn overlaps_count_once_and_only_inside_the_window() {
        let spans = [(30, 45), (0, 15), (12, 20), (13, 14), (50, 60)].map(|(start_ns, end_ns)| Span {
            name: String::new(),
            lane: Lane::Compute,
            start_ns,
            end_ns,
        });
        assert_eq!(covered_ns(spans.iter(), 10..40), 20);
    }
}
