//! A curve's kernels. `images` gets their code onto the card.

use crate::args::*;
use crate::driver::{Context, Kernel, Module, SharedMemory};
use crate::images::load_unit;
use crate::rates::Rates;
use proofrack_plugin_api::{Result, abi};
use std::sync::Arc;
use std::thread;

/// The threads of a warp.
pub const WARP: usize = 32;
/// The points that one thread of `double_points` or `multiply_base` makes.
pub const AFFINE_BATCH: usize = 16;
/// The size of `TileBuffer` in `msm/tile.cuh`.
const TILE_BUFFER_BYTES: usize = 96 << 10;

/// Defines a struct of kernels, each found by its field's name, with its dynamic shared memory if any: a
/// function of the bytes of an element of the base field, and of a point's coordinate.
macro_rules! kernels {
    ($(#[$doc:meta])* $name:ident { $($kernel:ident: $args:ty $(= $shared:expr)?,)* }) => {
        $(#[$doc])*
        pub struct $name {
            $(pub $kernel: Kernel<$args>,)*
        }

        impl $name {
            fn find(module: &Arc<Module>, unit: &str, field: usize, coordinate: usize) -> Result<Self> {
                Ok(Self { $($kernel: {
                    let shared: &[fn(usize, usize) -> SharedMemory] = &[$($shared)?];
                    let shared = shared.first().map_or(SharedMemory::Block(0), |shared| shared(field, coordinate));
                    module.kernel(&format!("{unit}_{}", stringify!($kernel)), shared)?
                },)* })
            }
        }
    };
}
pub(crate) use kernels;

kernels! {
    /// The kernels of `scalar.cu`.
    ScalarKernels {
        sparse_product: SparseArgs,
        make_twiddles: TwiddleArgs,
        forward_pass: NttArgs,
        inverse_pass: NttArgs,
        forward_pass_short: NttArgs,
        inverse_pass_short: NttArgs,
        derivative_pass: NttArgs,
        derivative_pass_short: NttArgs,
        make_twiddle_matrices: MatrixArgs,
        forward_tensor_pass: TensorNttArgs,
        inverse_tensor_pass: TensorNttArgs,
        multiply_pointwise: PointwiseArgs,
        combine: PointwiseArgs,
        list_nonzero: NonzeroArgs,
        list_members: ListArgs,
        count_bins: BinArgs,
        fill_bins: BinArgs = |_, _| SharedMemory::Block(TILE_BUFFER_BYTES),
        count_eisenstein_bins: BinArgs,
        fill_eisenstein_bins: BinArgs = |_, _| SharedMemory::Block(TILE_BUFFER_BYTES),
        count_buckets: BucketArgs,
        fill_buckets: BucketArgs = |_, _| SharedMemory::Block(TILE_BUFFER_BYTES),
        sort_ones: OnesArgs,
        transpose_entries: TransposeArgs,
        total_tiles: ScanArgs,
        scan_tiles: ScanArgs,
    }
}

/// `WarpMemory` in `group.cu`, where a lane has that many bytes of coordinates.
fn warp_memory(field_bytes: usize, coordinates: usize) -> SharedMemory {
    SharedMemory::Thread(coordinates + 3 * field_bytes / 2 + 72)
}

kernels! {
    /// The kernels of `group.cu`.
    GroupKernels {
        accumulate: AccumulateArgs = |field, coordinate| warp_memory(field, 4 * coordinate),
        accumulate_affine: AffineArgs = |field, coordinate| warp_memory(field, 6 * coordinate),
        merge_few: MergeArgs,
        merge_level: MergeArgs,
        merge_subtrees: MergeArgs,
        fold_buckets: ReduceArgs,
        reduce_subtrees: ReduceArgs,
        write_results: ReduceArgs,
        decode_points: DecodeArgs,
        double_points: DoubleArgs,
        turn_points: PointsArgs,
        sum_subsets: PointsArgs,
        multiply_base: FixedBaseArgs,
        scatter_points: ScatterArgs,
    }
}

/// A curve, as the kernels' source knows it.
pub struct KernelCurve {
    pub id: abi::CurveId,
    /// Its namespace in `curves.cuh`.
    pub namespace: &'static str,
    /// The size of an element of its base field.
    pub field_bytes: usize,
}

/// All kernels of one curve.
pub struct Kernels {
    pub scalar: ScalarKernels,
    g1: GroupKernels,
    g2: GroupKernels,
    /// How fast they are on this device.
    pub rates: Rates,
}

impl Kernels {
    /// Loads them, compiling on up to `threads` threads.
    pub fn load(context: &Arc<Context>, curve: &KernelCurve, threads: usize) -> Result<Self> {
        let &KernelCurve { namespace, field_bytes, .. } = curve;
        let units = ["scalar", "g1", "g2"].map(|part| format!("{namespace}_{part}"));
        let mut modules = Vec::new();
        for batch in units.chunks(threads) {
            thread::scope(|scope| {
                let loads: Vec<_> =
                    batch.iter().map(|unit| scope.spawn(|| load_unit(context, unit))).collect();
                modules.extend(loads.into_iter().map(|load| load.join().expect("loading does not panic")));
            });
        }
        let modules: Vec<_> = modules.into_iter().collect::<Result<_>>()?;
        let scalar = ScalarKernels::find(&modules[0].module, &units[0], 0, 0)?;
        let g1 = GroupKernels::find(&modules[1].module, &units[1], field_bytes, field_bytes)?;
        let g2 = GroupKernels::find(&modules[2].module, &units[2], field_bytes, 2 * field_bytes)?;
        let code: String = modules.iter().flat_map(|loaded| [&loaded.origin, loaded.unit.source]).collect();
        Ok(Self { rates: Rates::new(context, curve.id, [&g1, &g2], &code), scalar, g1, g2 })
    }

    /// The kernels of one group.
    pub fn group(&self, in_g2: bool) -> &GroupKernels {
        if in_g2 { &self.g2 } else { &self.g1 }
    }
}
