//! The kernels' arguments. Each struct mirrors the one of the same name in `cuda/`, which documents it.

use crate::driver::Address;
use crate::msm::Windows;

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct RankedSet {
    pub words: Address,
    pub ranks: Address,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Witness {
    pub ones: Address,
    pub wide: RankedSet,
    pub values: Address,
}

#[repr(C)]
pub struct SparseArgs {
    pub row_offsets: Address,
    pub wires: Address,
    pub coefficients: Address,
    pub plain: Address,
    pub montgomery: Address,
    pub long_rows: Address,
    pub witness: Witness,
    pub out: Address,
    pub first_term: u64,
    pub first_row: u32,
    pub rows: u32,
    pub outputs: u32,
    pub long_row_count: u32,
    pub log_domain: u32,
    pub reversed: u32,
    pub first_wire: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Weights {
    pub factors: Address,
    pub addends: Address,
    pub count: u32,
}

#[repr(C)]
pub struct NttArgs {
    pub data: Address,
    pub twiddles: Address,
    pub log_domain: u32,
    pub first_stage: u32,
    pub stages: u32,
    pub skipped: u32,
    pub on_coset: u32,
    pub short_bits: u32,
    pub strides: Address,
    pub source: Address,
    pub weights: Weights,
}

#[repr(C)]
pub struct TensorNttArgs {
    pub data: Address,
    pub matrices: Address,
    pub log_domain: u32,
    pub first_stage: u32,
    pub skipped: u32,
    pub on_coset: u32,
    pub source: Address,
    pub weights: Weights,
}

#[repr(C)]
pub struct MatrixArgs {
    pub matrices: Address,
    pub twiddles: Address,
    pub weights: Address,
    pub count: u32,
}

#[repr(C)]
pub struct TwiddleArgs {
    pub twiddles: Address,
    pub squares: Address,
    pub log_domain: u32,
}

#[repr(C)]
pub struct PointwiseArgs {
    pub x: Address,
    pub y: Address,
    pub out: Address,
    pub weights: Address,
    pub log_domain: u32,
    pub reversed: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct ScanArgs {
    pub counters: Address,
    pub offsets: Address,
    pub tile_totals: Address,
    pub count: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct BinArgs {
    pub counters: Address,
    pub digits: Address,
    pub scalars: Address,
    pub wires: Address,
    pub members: RankedSet,
    pub windows: Windows,
    pub scalar_count: u32,
    pub point_count: u32,
    pub bin_bits: u32,
    pub bins: u32,
    pub tile_scalars: u32,
    pub listed: Address,
    pub listed_count: Address,
}

#[repr(C)]
pub struct NonzeroArgs {
    pub scalars: Address,
    pub listed: Address,
    pub listed_count: Address,
    pub scalar_count: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct BucketArgs {
    pub counters: Address,
    pub entries: Address,
    pub digits: Address,
    pub digit_count: Address,
    pub bin_bits: u32,
}

#[repr(C)]
pub struct OnesArgs {
    pub counters: Address,
    pub entries: Address,
    pub ones: Address,
    pub members: RankedSet,
    pub words: u32,
    pub first_subset: u32,
}

#[repr(C)]
pub struct ListArgs {
    pub set: RankedSet,
    pub wires: Address,
    pub words: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Buckets {
    pub offsets: Address,
    pub count: u32,
    pub segments: u32,
}

#[repr(C)]
pub struct AccumulateArgs {
    pub buckets: Buckets,
    pub entries: Address,
    pub points: Address,
    pub partials: Address,
}

#[repr(C)]
pub struct TransposedEntries {
    pub buckets: Buckets,
    pub rows: Address,
}

#[repr(C)]
pub struct TransposeArgs {
    pub to: TransposedEntries,
    pub entries: Address,
}

#[repr(C)]
pub struct AffineArgs {
    pub entries: TransposedEntries,
    pub points: Address,
    pub partials: Address,
    pub slots: Address,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct MergeArgs {
    pub buckets: Buckets,
    pub partials: Address,
    pub needs_tree: Address,
    pub few: u32,
    pub affine: u32,
    pub level: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct ReduceArgs {
    pub buckets: Buckets,
    pub partials: Address,
    pub folded: Address,
    pub results: Address,
    pub bucket_bits: u32,
    pub fold_bits: u32,
    pub level: u32,
    pub first_turned_bit: u32,
}

#[repr(C)]
pub struct DecodeArgs {
    pub points: Address,
    pub known: Address,
    pub has_invalid: Address,
    pub count: u32,
}

#[repr(C)]
pub struct DoubleArgs {
    pub from: Address,
    pub to: Address,
    pub count: u32,
    pub bits: u32,
}

#[repr(C)]
pub struct PointsArgs {
    pub from: Address,
    pub to: Address,
    pub count: u32,
}

#[repr(C)]
pub struct FixedBaseArgs {
    pub table: Address,
    pub scalars: Address,
    pub out: Address,
    pub count: u32,
}

#[repr(C)]
pub struct ScatterArgs {
    pub from: Address,
    pub to: Address,
    pub wires: Address,
    pub members: RankedSet,
    pub count: u32,
}
