//! Chooses tables and windows from a cost model. Nothing here touches a device.

use super::costs::Costs;
use super::expected::ScalarShares;
use super::{Digits, Segments, Windows};
use crate::kernels::{GroupKernels, Kernels};
use crate::options::{MAX_COPIES, MAX_WINDOW_BITS, Options, Overrides};
use ff::PrimeField;
use proofrack_plugin_api::curve::{Curve, Point};
use proofrack_plugin_api::extension::QUOTIENT_PREPARED;
use proofrack_plugin_api::{Error, Key, Query, Result};

/// The proofs that an open-ended key is taken to serve.
pub const MANY_PROOFS: u64 = 10_000;
/// A larger table must save this share of its MSM's time, or the memory is better left to other keys.
const MIN_GAIN: f64 = 0.01;
/// An entry keeps one bit for its sign.
const MAX_TABLE_POINTS: usize = 1 << 31;

/// As in `msm/buckets.cuh`.
const GROUP_POINTS: usize = 4;
/// Making one subset sum takes as long as this many doublings.
const DOUBLINGS_PER_SUBSET: usize = 6;
/// Sorting an Eisenstein digit takes this many times as long as sorting a signed one.
const EISENSTEIN_SORT_FACTOR: f64 = 1.3;

/// The sort's counters for bins, and the alignment of each buffer.
const SMALL_SCRATCH_BYTES: usize = 48 << 10;

/// What is known of an MSM when its key loads.
#[derive(Clone, Copy, Debug)]
pub struct MsmShape {
    /// The points of each query.
    pub points: usize,
    /// The queries that share the sort.
    pub queries: usize,
    pub point_bytes: usize,
    pub in_g2: bool,
    pub costs: Costs,
    pub scalar_bits: u32,
    pub shares: ScalarShares,
    /// Whether it is H with many scalars that are 0. Only the device learns how many.
    pub has_zeros: bool,
    /// How many threads of `accumulate` the device runs at once.
    pub wave_threads: usize,
    /// How many threads of `accumulate_affine` it runs at once.
    pub affine_wave_threads: usize,
    /// How many threads of `fold_buckets` it runs at once.
    pub fold_wave_threads: usize,
    pub overrides: Overrides,
}

impl MsmShape {
    /// The shape of an MSM over one query, all of whose scalars are wide.
    pub fn dense<C: Curve>(kernels: &Kernels, in_g2: bool, points: usize) -> Self {
        let GroupKernels { accumulate, accumulate_affine, fold_buckets, .. } = kernels.group(in_g2);
        Self {
            points,
            queries: 1,
            point_bytes: 8 * if in_g2 { C::G2::LIMBS } else { C::G1::LIMBS },
            in_g2,
            costs: kernels.rates.costs(in_g2),
            scalar_bits: C::Scalar::NUM_BITS,
            shares: ScalarShares::DENSE,
            has_zeros: false,
            wave_threads: accumulate.wave_threads,
            affine_wave_threads: accumulate_affine.wave_threads,
            fold_wave_threads: fold_buckets.wave_threads,
            overrides: Overrides::default(),
        }
    }

    /// The shape of an MSM over some queries of a key, with that many points in each.
    pub fn of<C: Curve>(
        kernels: &Kernels,
        key: Key<'_>,
        queries: &[Query],
        points: usize,
        options: &Options,
    ) -> Self {
        let is_dense = queries == [Query::H];
        let has_zeros = is_dense && key.quotient_form() == QUOTIENT_PREPARED;
        Self {
            queries: queries.len(),
            shares: ScalarShares::of(key, queries[0]),
            has_zeros,
            overrides: if is_dense { options.quotient } else { options.witness },
            ..Self::dense::<C>(kernels, queries == [Query::BG2], points)
        }
    }

    /// The layout with the smallest table that the options allow.
    pub fn smallest_layout(&self) -> Result<MsmLayout> {
        let too_large =
            || Error::unsupported(format!("an MSM of {} points needs indices past 32 bits", self.points));
        self.tables().next().and_then(|table| self.layout_with(table)).ok_or_else(too_large)
    }

    /// The tables that the options allow, the smallest first. Where they give the copies, a table has nothing more unasked.
    fn tables(&self) -> impl Iterator<Item = Table> {
        let Overrides { copies, digits, subsets, .. } = self.overrides;
        // The few wide wires of a circuit of bits would not repay three times the memory.
        let has_bits = self.shares.ones > 0.0;
        let digits = digits.or((copies.is_some() || has_bits).then_some(Digits::Signed));
        let subsets = subsets.or((copies.is_some() || !has_bits).then_some(false));
        let kinds = [Digits::Signed, Digits::Eisenstein].map(|digits| [(digits, false), (digits, true)]);
        let is_allowed =
            move |kind: &(Digits, bool)| *kind == (digits.unwrap_or(kind.0), subsets.unwrap_or(kind.1));
        kinds.into_iter().flatten().filter(is_allowed).flat_map(move |(digits, has_subsets)| {
            (copies.unwrap_or(1)..=copies.unwrap_or(MAX_COPIES)).map(move |copies| Table {
                copies,
                digits,
                has_subsets,
            })
        })
    }

    /// The bytes of a point in XYZZ coordinates.
    pub fn xyzz_bytes(&self) -> usize {
        2 * self.point_bytes
    }

    fn folded_leaves(&self, windows: Windows) -> usize {
        windows.folded_leaves(windows.fold_bits(self.fold_wave_threads))
    }

    /// The time of one proof with that many wide scalars.
    pub fn proof_ns(&self, windows: Windows, wide: usize) -> f64 {
        self.proof_with_ones_ns(windows, wide, 0)
    }

    /// The same, where the wires that are 1 take that many more entries.
    fn proof_with_ones_ns(&self, windows: Windows, wide: usize, one_entries: usize) -> f64 {
        let digits = wide * windows.digits();
        let sort_factor = if windows.kind() == Digits::Eisenstein { EISENSTEIN_SORT_FACTOR } else { 1.0 };
        let entries = digits + one_entries;
        let reduce_ns = windows.reachable_buckets() as f64 * self.costs.bucket;
        let msm_ns = self.accumulate_ns(entries, self.segments(entries)) + reduce_ns;
        digits as f64 * self.costs.sort * sort_factor + self.queries as f64 * msm_ns
    }

    /// The windows that a table allows, narrowest first.
    fn window_choices(&self, digits: Digits, copies: u32) -> impl Iterator<Item = Windows> {
        let widths = self.overrides.window.map_or(1..=MAX_WINDOW_BITS, |width| width..=width);
        widths.map(move |width| Windows::new(digits, self.scalar_bits, copies, width))
    }

    fn fastest(&self, window_choices: impl Iterator<Item = Windows>, wide: usize) -> Option<Windows> {
        window_choices.min_by(|&a, &b| self.proof_ns(a, wide).total_cmp(&self.proof_ns(b, wide)))
    }

    /// The layout with that many copies for signed digits and nothing more, if its indices fit 32 bits.
    pub fn layout(&self, copies: u32) -> Option<MsmLayout> {
        self.layout_with(Table { copies, digits: Digits::Signed, has_subsets: false })
    }

    fn layout_with(&self, Table { copies, digits, has_subsets }: Table) -> Option<MsmLayout> {
        let choices = || self.window_choices(digits, copies);
        let fits_u32 = |windows: &Windows| self.points * windows.digits() < u32::MAX as usize;
        let full = self.fastest(choices().filter(fits_u32), self.points)?;
        let narrower = || choices().filter(|windows| windows.bucket_bits <= full.bucket_bits);
        let layout = MsmLayout {
            shape: *self,
            full,
            has_subsets,
            entries: self.points * full.digits(),
            buckets: narrower().map(|windows| windows.buckets()).max()?,
            folded: narrower().map(|windows| self.folded_leaves(windows)).max()?,
        };
        (layout.table_points() <= MAX_TABLE_POINTS).then_some(layout)
    }
}

/// What a table holds.
#[derive(Clone, Copy)]
struct Table {
    copies: u32,
    digits: Digits,
    has_subsets: bool,
}

/// An MSM's table, and the capacity of its scratch memory.
#[derive(Clone, Copy, Debug)]
pub struct MsmLayout {
    pub shape: MsmShape,
    /// The windows for a proof in which every scalar is wide.
    pub full: Windows,
    /// Whether the table ends with subset sums, for the wires that are 1.
    pub has_subsets: bool,
    /// The most entries to sort: one for each digit of each scalar.
    pub entries: usize,
    /// The most buckets.
    pub buckets: usize,
    /// The most leaves that folding the buckets makes.
    pub folded: usize,
}

impl MsmLayout {
    /// The fastest windows that fit, for a proof with that many wide scalars.
    pub fn windows(&self, wide: usize) -> Windows {
        let entries = |windows: &Windows| wide * windows.digits() + (self.shape.points - wide);
        let fits = |windows: &Windows| {
            windows.bucket_bits <= self.full.bucket_bits && entries(windows) <= self.entries
        };
        self.shape
            .fastest(self.shape.window_choices(self.full.kind(), self.full.copies).filter(fits), wide)
            .unwrap_or(self.full)
    }

    /// The segments for a proof's entries. Which coordinates are faster can change more than once as the entries
    /// grow, so affine ones are only taken where the layout has memory for their slots.
    pub fn segments(&self, entries: usize) -> Segments {
        match self.shape.segments(self.entries).slots {
            Some(_) => self.shape.segments(entries),
            None => self.shape.xyzz_segments(entries),
        }
    }

    /// The most partial sums that any proof makes.
    pub fn partials(&self) -> usize {
        self.buckets + self.segments(self.entries).count().max(self.shape.xyzz_segments(self.entries).count())
    }

    /// The memory for digits between the two sorts, which then holds the transposed entries and their two extra rows.
    pub fn digit_bytes(&self) -> usize {
        4 * self.entries + 4 * self.entries.max(2 * self.segments(self.entries).count())
    }

    /// The most memory that any proof's slots take: each has a cursor and three coordinates.
    pub fn slot_bytes(&self) -> usize {
        let most = self.segments(self.entries);
        most.slots.map_or(0, |_| most.count() * (16 + self.shape.point_bytes / 2 * 3))
    }

    /// The points of a query's table that come before its subset sums.
    pub fn multiples(&self) -> usize {
        self.shape.points * (self.full.copies * self.full.turns) as usize
    }

    /// All points of a query's table.
    pub fn table_points(&self) -> usize {
        let groups = if self.has_subsets { self.shape.points.div_ceil(GROUP_POINTS) } else { 0 };
        self.multiples() + groups * ((1 << GROUP_POINTS) - 1)
    }

    /// About how many entries that many wires take if they are 1, and lie anywhere.
    pub fn one_entries(&self, ones: usize) -> usize {
        if !self.has_subsets || ones == 0 {
            return ones;
        }
        let points = self.shape.points as f64;
        let empty_share = (1.0 - ones as f64 / points).powi(GROUP_POINTS as i32);
        (points / GROUP_POINTS as f64 * (1.0 - empty_share)) as usize
    }

    fn table_bytes(&self) -> u64 {
        (self.table_points() * self.shape.queries * self.shape.point_bytes) as u64
    }

    /// The most memory that an [`MsmScratch`](super::MsmScratch) takes.
    pub fn scratch_bytes(&self) -> usize {
        let sort = 4 * self.entries + self.digit_bytes() + 9 * self.buckets + SMALL_SCRATCH_BYTES;
        sort + self.shape.xyzz_bytes() * (self.partials() + self.folded) + self.slot_bytes()
    }

    /// The bytes of its tables and its scratch memory.
    pub fn bytes(&self) -> u64 {
        self.table_bytes() + self.scratch_bytes() as u64
    }

    /// The time of one proof, with its share of making the table.
    fn amortised_ns(&self, proofs: u64) -> f64 {
        let Self { shape, full, .. } = self;
        let [wide, ones] =
            [shape.shares.wide, shape.shares.ones].map(|share| (shape.points as f64 * share) as usize);
        let for_subsets = (self.table_points() - self.multiples()) * DOUBLINGS_PER_SUBSET;
        let doublings = (shape.points * (full.stride * (full.copies - 1)) as usize + for_subsets) as f64;
        shape.proof_with_ones_ns(self.windows(wide), wide, self.one_entries(ones))
            + shape.queries as f64 * doublings * shape.costs.double / proofs as f64
    }
}

/// Lays out a key's MSMs in `budget` bytes, of which `table_budget` at most go to tables that only
/// make proofs faster. It grows whichever table saves most time for each byte, until none pays.
pub fn plan(
    shapes: &[MsmShape],
    proofs: Option<u64>,
    budget: u64,
    table_budget: u64,
) -> Result<Vec<MsmLayout>> {
    let mut layouts: Vec<MsmLayout> = shapes.iter().map(MsmShape::smallest_layout).collect::<Result<_>>()?;
    let total = |layouts: &[MsmLayout]| layouts.iter().map(MsmLayout::bytes).sum::<u64>();
    let needed = total(&layouts);
    if needed > budget {
        let (needed, budget) = (needed.div_ceil(1 << 20), budget >> 20);
        return Err(Error::out_of_memory(format!(
            "the key's points need {needed} MiB of the device, and {budget} are left"
        )));
    }
    let limit = budget.min(needed.saturating_add(table_budget));
    let proofs = proofs.unwrap_or(MANY_PROOFS);
    loop {
        let spare = limit - total(&layouts);
        let candidates = layouts
            .iter()
            .enumerate()
            .filter_map(|(index, now)| Some((index, best_larger_layout(now, proofs, spare)?)));
        match candidates.max_by(|(_, (_, a)), (_, (_, b))| a.total_cmp(b)) {
            Some((index, (layout, _))) => layouts[index] = layout,
            None => return Ok(layouts),
        }
    }
}

/// The layout with a larger table that saves most time for each added byte, and those nanoseconds a byte.
fn best_larger_layout(now: &MsmLayout, proofs: u64, spare: u64) -> Option<(MsmLayout, f64)> {
    let before = now.amortised_ns(proofs);
    now.shape
        .tables()
        .filter_map(|table| now.shape.layout_with(table))
        .filter(|next| next.table_bytes() > now.table_bytes())
        .map(|next| (next, before - next.amortised_ns(proofs)))
        .filter(|(next, gain)| next.bytes() <= now.bytes() + spare && *gain > MIN_GAIN * before)
        .map(|(next, gain)| (next, gain / (next.table_bytes() - now.table_bytes()) as f64))
        .max_by(|(_, a), (_, b)| a.total_cmp(b))
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    const GIB: u64 = 1 << 30;

    pub(crate) fn shape(log_points: u32) -> MsmShape {
        MsmShape {
            points: 1 << log_points,
            queries: 1,
            point_bytes: 96,
            in_g2: false,
            costs: Costs::of(proofrack_plugin_api::abi::CURVE_BLS12_381, false),
            scalar_bits: 255,
            shares: ScalarShares::DENSE,
            has_zeros: false,
            wave_threads: 132 * 384,
            affine_wave_threads: 132 * 384,
            fold_wave_threads: 132 * 256,
            overrides: Overrides::default(),
        }
    }

    fn copies(shape: MsmShape, proofs: Option<u64>, budget: u64) -> u32 {
        plan(&[shape], proofs, budget, budget).unwrap()[0].full.copies
    }

    #[test]
    fn tables_are_made_only_when_proofs_repay_them() {
        assert_eq!(copies(shape(22), Some(1), 80 * GIB), 1);
        assert!(copies(shape(22), None, 80 * GIB) > 4);
    }

    #[test]
    fn a_plan_stays_within_its_budget_or_says_what_it_needs() {
        for budget in [10, 11, 12, 20, 40].map(|gib| gib * GIB) {
            let layouts = plan(&[shape(24), shape(22)], None, budget, u64::MAX).unwrap();
            assert!(layouts.iter().map(MsmLayout::bytes).sum::<u64>() <= budget);
        }
        let refusal = plan(&[shape(24)], None, GIB, GIB).unwrap_err().to_string();
        assert!(refusal.contains("MiB of the device, and 1024 are left"), "{refusal}");
    }

    #[test]
    fn overrides_replace_the_model() {
        let shape = MsmShape {
            overrides: Overrides { copies: Some(3), window: Some(17), ..Overrides::default() },
            ..shape(20)
        };
        let layout = plan(&[shape], Some(1), GIB, 0).unwrap()[0];
        assert_eq!(
            layout.windows(5),
            Windows { copies: 3, stride: 85, sets: 5, bucket_bits: 16, short_copies: 0, turns: 1 }
        );
    }

    #[test]
    fn spare_memory_goes_to_eisenstein_digits_for_h_and_to_subset_sums_for_bits() {
        let table = |shape, gib| {
            let layout = plan(&[shape], None, gib * GIB, gib * GIB).unwrap()[0];
            (layout.full.kind(), layout.has_subsets)
        };
        let bits = MsmShape { shares: ScalarShares::BITS, ..shape(20) };
        assert_eq!(
            [table(shape(20), 40), table(shape(20), 2)],
            [(Digits::Eisenstein, false), (Digits::Signed, false)]
        );
        assert_eq!(table(bits, 40), (Digits::Signed, true));
        let copies_only = Overrides { copies: Some(13), ..Overrides::default() };
        for shape in [shape(20), bits] {
            assert_eq!(table(MsmShape { overrides: copies_only, ..shape }, 40), (Digits::Signed, false));
        }
    }

    #[test]
    fn every_proof_fits_the_scratch_memory() {
        for (log_points, proofs) in (0..=27).flat_map(|log| [(log, Some(1)), (log, None)]) {
            let layout = plan(&[shape(log_points)], proofs, 140 * GIB, 140 * GIB).unwrap()[0];
            let points = layout.shape.points;
            assert!(layout.entries < u32::MAX as usize && layout.table_points() <= 1 << 31);
            for wide in (0..=log_points + 1).map(|halvings| points >> halvings) {
                let windows = layout.windows(wide);
                let entries = wide * windows.digits() + points - wide;
                assert!(entries <= layout.entries && layout.shape.folded_leaves(windows) <= layout.folded);
                let segments = layout.segments(entries);
                assert!(windows.buckets() + segments.count() <= layout.partials());
                assert!(segments.slots.is_none() || segments.count() * 160 <= layout.slot_bytes());
            }
        }
    }

    #[test]
    fn a_smaller_proof_fits_even_where_the_faster_form_flips_back() {
        let costs = Costs {
            sort: 0.02,
            add: 0.548,
            affine_add: 0.3,
            invert: 0.7,
            merge: 0.7,
            bucket: 2.1,
            double: 0.42,
        };
        let shape = MsmShape { costs, wave_threads: 108 * 384, affine_wave_threads: 108 * 128, ..shape(18) };
        let base = shape.layout(1).unwrap();
        let is_affine = |entries| shape.segments(entries).slots.is_some();
        let sizes = || (100_000..5_000_000).step_by(1000);
        assert!(sizes().any(|entries| is_affine(entries - 1000) && !is_affine(entries)));
        for layout in sizes().map(|entries| MsmLayout { entries, ..base }) {
            for segments in (0..40).map(|fewer| layout.segments(layout.entries - 1000 * fewer)) {
                assert!(layout.buckets + segments.count() <= layout.partials());
                assert!(segments.slots.is_none() || segments.count() * 160 <= layout.slot_bytes());
            }
        }
    }

    #[test]
    fn g1_is_accumulated_in_affine_coordinates_only_from_past_a_million_points() {
        let is_affine = |log_points| {
            let layout = plan(&[shape(log_points)], None, 80 * GIB, 80 * GIB).unwrap()[0];
            layout.segments(layout.entries).slots.is_some()
        };
        assert_eq!([16, 20, 22, 24].map(is_affine), [false, false, true, true]);
    }

    #[test]
    fn a_small_msm_in_g2_does_not_repay_the_start_of_affine_accumulation() {
        // As measured on an H100.
        let costs = Costs { add: 0.979, affine_add: 0.571, invert: 0.646, merge: 1.558, ..shape(0).costs };
        let shape = MsmShape { costs, wave_threads: 132 * 256, affine_wave_threads: 132 * 256, ..shape(16) };
        assert_eq!([850_000, 3_400_000].map(|entries| shape.segments(entries).slots), [None, Some(7)]);
    }

    #[test]
    fn few_wide_scalars_get_narrow_windows() {
        let layout = plan(&[shape(22)], None, 80 * GIB, 80 * GIB).unwrap()[0];
        assert!(layout.windows(100).bucket_bits < 10 && layout.windows(1 << 22).bucket_bits > 16);
    }
}
