//! A key that is resident on the device, with all the memory that its proofs will need.

use crate::gpu::Errand;
use crate::job::Job;
use crate::kernels::GroupKernels;
use crate::msm::{Costs, Layout, Msm, Shape, plan};
use crate::options::Options;
use crate::pool::Pool;
use crate::quotient::Quotient;
use ff::PrimeField;
use proofrack_plugin_api::curve::{Curve, Point};
use proofrack_plugin_api::{Bitmap, Call, Key, Lane, Query, Result};

/// One uploads or finishes on the host while the other computes.
pub const JOBS_IN_FLIGHT: u32 = 2;
/// A and L share a sort when at most one in this many of the shared places is a hole.
const PLACES_PER_HOLE: usize = 20;
/// A key does not tell how many wires will be wide. This share makes H's table, which always pays, grow first.
const EXPECTED_WIDE_SHARE: f64 = 0.5;
/// Kept free for the driver's own needs, such as the kernels' stacks.
const DRIVER_SHARE: u64 = 50;

/// Everything that a proof reads or scribbles on.
pub struct ResidentKey<C: Curve> {
    pub alpha: C::G1,
    pub beta: C::G2,
    pub quotient: Quotient,
    /// B, then H, then A and L, together or apart.
    pub sums: Vec<Msm>,
    pub jobs: Pool<Job>,
}

impl<C: Curve> ResidentKey<C> {
    /// Loads a key, using the current rayon pool.
    pub fn load(errand: &Errand<'_>, key: Key<'_>, options: &Options, call: Call<'_>) -> Result<Self> {
        let circuit = call.span(c"upload circuit", Lane::Copy);
        let quotient = Quotient::new::<C::Scalar>(errand, key)?;
        let jobs = (0..JOBS_IN_FLIGHT).map(|_| Job::new(errand, key)).collect::<Result<_>>()?;
        drop(circuit);

        let points = call.span(c"upload points", Lane::Copy);
        let (a_wires, l_wires) = (key.query_wires(Query::A), key.query_wires(Query::L));
        let either: Vec<u64> = a_wires.words().iter().zip(l_wires.words()).map(|(a, l)| a | l).collect();
        let sorts = sorts(key, Bitmap::new(&either));
        let shapes: Vec<_> = sorts.iter().map(|&sort| shape::<C>(errand, key, sort, options)).collect();
        // Spreading A or L over their shared places takes a passing copy of it.
        let passing = (key.wires() * (8 * C::G1::LIMBS + 5)) as u64;
        let room = errand.gpu.context.room()?;
        let room = room.saturating_sub(passing + room / DRIVER_SHARE);
        // With no budget to say otherwise, half of the device stays free for the next key.
        let optional_room = if options.memory.is_some() { room } else { room / 2 };
        let layouts = plan(&shapes, key.expected_proofs(), room, optional_room)?;
        let load = |(sort, layout): (Sort<'_>, Layout)| {
            log::debug!("{:?}: {} points, {:?}", sort.0, layout.shape.points, layout.full);
            Msm::new(errand, key, sort, layout, call)
        };
        let sums = sorts.into_iter().zip(layouts).map(load).collect::<Result<_>>()?;
        drop(points);

        let _tables = call.span(c"precompute tables", Lane::Compute);
        errand.stream.finish()?;
        Ok(Self {
            alpha: Point::from_limbs(key.alpha_g1()),
            beta: Point::from_limbs(key.beta_g2()),
            quotient,
            sums,
            jobs,
        })
    }
}

/// The queries that share a sort, and the wires that index their tables.
type Sort<'a> = (&'static [Query], Option<Bitmap<'a>>);

fn sorts<'a>(key: Key<'a>, a_or_l: Bitmap<'a>) -> Vec<Sort<'a>> {
    let alone = |queries: &'static [Query]| (queries, Some(key.query_wires(queries[0])));
    let mut sorts: Vec<Sort<'a>> = vec![alone(&[Query::BG2]), (&[Query::H], None)];
    let places = a_or_l.count();
    let holes = 2 * places - key.query_len(Query::A) - key.query_len(Query::L);
    match holes * PLACES_PER_HOLE <= places {
        true => sorts.push((&[Query::A, Query::L], Some(a_or_l))),
        false => sorts.extend([alone(&[Query::A]), alone(&[Query::L])]),
    }
    sorts
}

fn shape<C: Curve>(
    errand: &Errand<'_>,
    key: Key<'_>,
    (queries, members): Sort<'_>,
    options: &Options,
) -> Shape {
    let in_g2 = queries == [Query::BG2];
    let GroupKernels { accumulate, accumulate_affine, .. } = errand.kernels.group(in_g2);
    Shape {
        points: members.map_or(key.query_len(Query::H), |members| members.count()),
        queries: queries.len(),
        point_bytes: 8 * key.point_limbs(queries[0]),
        in_g2,
        costs: Costs::of(C::ID, in_g2),
        scalar_bits: C::Scalar::NUM_BITS,
        wide_share: if members.is_some() { EXPECTED_WIDE_SHARE } else { 1.0 },
        wave_threads: accumulate.wave_threads,
        block_threads: accumulate.block_threads,
        affine_wave_threads: accumulate_affine.wave_threads,
        overrides: if members.is_some() { options.witness } else { options.quotient },
    }
}
