//! From the times of a few MSMs to the cost model's rates. Nothing here touches a device.

use crate::msm::Costs;

/// Two times agree when the longer is within this factor of the shorter,
const AGREEMENT: f64 = 1.05;
/// or within the jitter of a launch.
const JITTER_NS: f64 = 5e4;
/// A rate that comes from a difference of times is kept within this factor of what the XYZZ additions suggest.
const MAX_SURPRISE: f64 = 4.0;

/// One MSM, with the ns of its phases.
#[derive(Clone, Copy, Debug)]
pub struct TimedMsm {
    pub entries: f64,
    pub buckets: f64,
    pub segments: f64,
    /// The segments of each thread.
    pub slots: f64,
    pub sort_ns: f64,
    pub accumulate_ns: f64,
    pub reduce_ns: f64,
}

/// The shortest of some times for the same work, if another confirms it. Other work on the card only ever adds time.
pub fn steady_time(times: impl Iterator<Item = f64>) -> Option<f64> {
    let mut times: Vec<f64> = times.collect();
    times.sort_by(f64::total_cmp);
    let &[shortest, next, ..] = &times[..] else { return None };
    (shortest > 0.0 && next <= shortest * AGREEMENT + JITTER_NS).then_some(shortest)
}

/// Solves the model for its rates. `many` and `few` are one MSM in affine form, with many and with few slots.
/// It leaves out the start of affine accumulation, which is under 1% of so large an MSM.
pub fn fit(estimate: Costs, [xyzz, many, few]: [TimedMsm; 3], double: f64) -> Costs {
    let add = xyzz.accumulate_ns / xyzz.entries;
    let plausible = |rate: f64, estimated: f64| {
        let expected = estimated * add / estimate.add;
        if rate.is_finite() { rate.clamp(expected / MAX_SURPRISE, expected * MAX_SURPRISE) } else { expected }
    };
    let entry_ns = |msm: TimedMsm| msm.accumulate_ns / msm.entries;
    let invert = (entry_ns(few) - entry_ns(many)) / (1.0 / few.slots - 1.0 / many.slots);
    let invert = plausible(invert, estimate.invert);
    let merge = plausible((many.reduce_ns - few.reduce_ns) / (many.segments - few.segments), estimate.merge);
    Costs {
        sort: xyzz.sort_ns / xyzz.entries,
        add,
        affine_add: (entry_ns(many) - invert / many.slots).max(entry_ns(many) / 2.0),
        invert,
        merge,
        bucket: plausible((xyzz.reduce_ns - merge * xyzz.segments) / xyzz.buckets, estimate.bucket),
        double,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proofrack_plugin_api::abi::CURVE_BLS12_381;

    const CARD: Costs =
        Costs { sort: 0.07, add: 0.6, affine_add: 0.9, invert: 2.5, merge: 0.8, bucket: 3.0, double: 0.5 };

    /// The times that the model predicts for `CARD`.
    fn timed() -> [TimedMsm; 3] {
        let (entries, buckets) = (3e7, 5e5);
        let affine = |slots: f64| (slots, CARD.affine_add + CARD.invert / slots);
        [(1.0, CARD.add), affine(32.0), affine(8.0)].map(|(slots, entry_ns)| TimedMsm {
            entries,
            buckets,
            segments: 5e4 * slots,
            slots,
            sort_ns: entries * CARD.sort,
            accumulate_ns: entries * entry_ns,
            reduce_ns: buckets * CARD.bucket + 5e4 * slots * CARD.merge,
        })
    }

    fn rates(msms: [TimedMsm; 3]) -> [f64; 7] {
        bytemuck::cast(fit(Costs::of(CURVE_BLS12_381, false), msms, CARD.double))
    }

    #[test]
    fn the_fit_recovers_the_rates_of_a_card_that_follows_the_model() {
        let expected: [f64; 7] = bytemuck::cast(CARD);
        let found = rates(timed());
        assert!(found.iter().zip(expected).all(|(found, expected)| (found / expected - 1.0).abs() < 1e-9));
    }

    #[test]
    fn times_that_contradict_the_model_still_give_positive_rates() {
        let [xyzz, many, few] = timed();
        let quick = TimedMsm { accumulate_ns: 1.0, reduce_ns: 1.0, ..many };
        for msms in [[xyzz, many, many], [xyzz, quick, few], [quick, many, quick]] {
            assert!(rates(msms).iter().all(|ns| ns.is_normal() && *ns > 0.0), "{msms:?}");
        }
    }

    #[test]
    fn a_time_counts_once_a_second_run_confirms_it() {
        let steady = |ms: &[f64]| steady_time(ms.iter().map(|ms| ms * 1e6));
        assert_eq!([steady(&[10.0]), steady(&[25.0, 10.0]), steady(&[0.0, 0.0])], [None; 3]);
        assert_eq!(steady(&[25.0, 10.2, 10.0]), Some(1e7));
    }
}
