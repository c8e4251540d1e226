//! The head start: an idle device starts A's MSM on the first wide values of a witness, its head, while the rest are
//! uploaded. The rest then get a second MSM, so the head's length trades the hidden upload against a second reduction.

use crate::msm::MsmLayout;
use std::time::Duration;

/// What is assumed until an upload has been timed: 25 GB/s.
const INITIAL_NS_PER_VALUE: f64 = 1.3;
/// The time of a shorter upload is mostly that of its bitmaps and its threads.
const MIN_TIMED_VALUES: usize = 1 << 18;
/// The lengths that are tried are multiples of the witness's over this.
const STEPS: usize = 32;
/// A smaller gain would go into the launches of the extra MSMs.
const MIN_GAIN_NS: f64 = 3e5;

/// How fast the last witness was uploaded. The host's memory decides that as much as the link.
pub struct UploadRate {
    ns_per_value: f64,
}

impl Default for UploadRate {
    fn default() -> Self {
        Self { ns_per_value: INITIAL_NS_PER_VALUE }
    }
}

impl UploadRate {
    /// Records the time of an upload.
    pub fn record(&mut self, values: usize, took: Duration) {
        if values >= MIN_TIMED_VALUES {
            self.ns_per_value = took.as_nanos() as f64 / values as f64;
        }
    }

    /// The length of head with which an MSM of that layout ends soonest, or 0 where a head start would not pay.
    pub fn head(&self, layout: &MsmLayout, values: usize) -> usize {
        let msm_ns = |values: usize| {
            let wide = values.min(layout.shape.points);
            layout.shape.proof_ns(layout.windows(wide), wide)
        };
        let upload_ns = |values: usize| values as f64 * self.ns_per_value;
        if upload_ns(values) < MIN_GAIN_NS {
            return 0;
        }
        let end_ns =
            |head: usize| upload_ns(values).max(upload_ns(head) + msm_ns(head)) + msm_ns(values - head);
        let plain_ns = upload_ns(values) + msm_ns(values);
        (1..STEPS)
            .map(|step| values * step / STEPS)
            .map(|head| (head, end_ns(head)))
            .min_by(|(_, a), (_, b)| a.total_cmp(b))
            .filter(|(_, end_ns)| end_ns + MIN_GAIN_NS < plain_ns)
            .map_or(0, |(head, _)| head)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::msm::{MsmShape, h100_shape};

    fn head(values: usize, upload_us: u64) -> usize {
        let mut rate = UploadRate::default();
        rate.record(values, Duration::from_micros(upload_us));
        rate.head(&MsmShape { queries: 2, ..h100_shape(22) }.layout(13).unwrap(), values)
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
    fn a_witness_of_bits_says_nothing_of_the_rate() {
        let mut rate = UploadRate::default();
        rate.record(100, Duration::from_millis(2));
        assert_eq!(rate.ns_per_value, INITIAL_NS_PER_VALUE);
    }

    #[test]
    fn a_quick_upload_or_a_witness_of_bits_gets_none() {
        assert_eq!([head(1 << 22, 200), head(100, 2_000), head(0, 2_000)], [0; 3]);
    }
}
