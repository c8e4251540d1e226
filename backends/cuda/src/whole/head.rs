//! The head start: an idle device sums the first values of a witness while the rest are uploaded.

use crate::msm::Layout;
use std::time::Duration;

/// What is assumed until an upload has been timed: 25 GB/s.
const FIRST_NS_PER_VALUE: f64 = 1.3;
/// The time of a shorter upload is mostly that of its bitmaps and its threads.
const FEWEST_TIMED: usize = 1 << 18;
/// The lengths that are tried are multiples of the witness's over this.
const STEPS: usize = 32;
/// A smaller gain would go into the launches of the extra sums.
const LEAST_GAIN_NS: f64 = 3e5;

/// How fast a job's last witness came in. The host's memory decides that as much as the link.
pub struct Pace {
    ns_per_value: f64,
}

impl Default for Pace {
    fn default() -> Self {
        Self { ns_per_value: FIRST_NS_PER_VALUE }
    }
}

impl Pace {
    /// Takes note of an upload.
    pub fn note(&mut self, values: usize, took: Duration) {
        if values >= FEWEST_TIMED {
            self.ns_per_value = took.as_nanos() as f64 / values as f64;
        }
    }

    /// How many of a witness's values to sum early with that layout. It is 0 where that would not pay.
    pub fn head(&self, layout: &Layout, values: usize) -> usize {
        let sum_ns = |values: usize| {
            let wide = values.min(layout.shape.points);
            layout.shape.proof_ns(layout.windows(wide), wide)
        };
        let upload_ns = |values: usize| values as f64 * self.ns_per_value;
        if upload_ns(values) < LEAST_GAIN_NS {
            return 0;
        }
        let end_ns =
            |head: usize| upload_ns(values).max(upload_ns(head) + sum_ns(head)) + sum_ns(values - head);
        let plain_ns = upload_ns(values) + sum_ns(values);
        (1..STEPS)
            .map(|step| values * step / STEPS)
            .map(|head| (head, end_ns(head)))
            .min_by(|(_, a), (_, b)| a.total_cmp(b))
            .filter(|(_, end_ns)| end_ns + LEAST_GAIN_NS < plain_ns)
            .map_or(0, |(head, _)| head)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::msm::{Shape, h100_shape};

    fn head(values: usize, upload_us: u64) -> usize {
        let mut pace = Pace::default();
        pace.note(values, Duration::from_micros(upload_us));
        pace.head(&Shape { queries: 2, ..h100_shape(22) }.layout(13).unwrap(), values)
    }

    #[test]
    fn a_slower_upload_gets_a_longer_head() {
        let heads = [5_000, 10_000, 40_000].map(|upload_us| head(1 << 22, upload_us));
        assert!(
            0 < heads[0] && heads[0] < heads[1] && heads[1] < heads[2] && heads[2] < 1 << 22,
            "{heads:?}"
        );
    }

    #[test]
    fn a_witness_of_bits_says_nothing_of_the_pace() {
        let mut pace = Pace::default();
        pace.note(100, Duration::from_millis(2));
        assert_eq!(pace.ns_per_value, FIRST_NS_PER_VALUE);
    }

    #[test]
    fn a_quick_upload_or_a_witness_of_bits_gets_none() {
        assert_eq!([head(1 << 22, 200), head(100, 2_000), head(0, 2_000)], [0; 3]);
    }
}
