//! A key that is resident on the device, with all the memory that its proofs will need.

use super::job::Job;
use crate::cargo::Loader;
use crate::gpu::Errand;
use crate::kernels::Kernels;
use crate::msm::{Layout, Msm, Shape, plan};
use crate::options::Options;
use crate::pool::Pool;
use crate::quotient::{Matrices, Quotient, Twiddles};
use crate::wires::{DeviceWitness, WireSet};
use proofrack_plugin_api::curve::{Curve, Point};
use proofrack_plugin_api::{Bitmap, Call, Key, Lane, Query, Result};

/// One uploads or finishes on the host while the other computes.
pub const JOBS_IN_FLIGHT: u32 = 2;
/// A and L share a sort when at most one in this many of the shared places is a hole.
const PLACES_PER_HOLE: usize = 20;

/// Everything that a proof reads or scribbles on.
pub struct WholeKey<C: Curve> {
    pub(super) alpha: C::G1,
    pub(super) beta: C::G2,
    pub(super) matrices: Matrices,
    pub(super) quotient: Quotient,
    pub(super) quotient_len: usize,
    /// B, then H, then A and L, together or apart.
    pub(super) sums: Vec<Msm>,
    pub(super) jobs: Pool<Job>,
    /// As in [`Options`].
    pub(super) head_start: Option<u32>,
}

/// How a key would lie on the device, before any table is planned.
pub struct Outline {
    a_or_l: Vec<u64>,
    shapes: Vec<Shape>,
    /// All that is no MSM's own.
    shared_bytes: u64,
}

impl Outline {
    /// That of a key.
    pub fn new<C: Curve>(kernels: &Kernels, key: Key<'_>, options: &Options) -> Self {
        let (a_wires, l_wires) = (key.query_wires(Query::A), key.query_wires(Query::L));
        let a_or_l: Vec<u64> = a_wires.words().iter().zip(l_wires.words()).map(|(a, l)| a | l).collect();
        let shape = |(queries, members): Sort<'_>| {
            let points = members.map_or(key.query_len(Query::H), |members| members.count());
            Shape::of::<C>(kernels, queries, points, options)
        };
        let shapes: Vec<_> = sorts(key, Bitmap::new(&a_or_l)).into_iter().map(shape).collect();
        let (wires, log_domain) = (key.wires(), key.log_domain());
        let circuit =
            Matrices::bytes(key) + Matrices::dictionary_bytes(key) + shapes.len() * WireSet::bytes(wires);
        let vectors =
            Quotient::vector_bytes(log_domain) + Twiddles::Whole.bytes(log_domain, shapes[0].scalar_bits);
        // Spreading A or L over their shared places takes a passing copy of it.
        let passing = wires * (8 * C::G1::LIMBS + 5);
        let witnesses = JOBS_IN_FLIGHT as usize * DeviceWitness::bytes(wires, true);
        Self { a_or_l, shapes, shared_bytes: (circuit + vectors + passing + witnesses) as u64 }
    }

    /// The least that it takes. It fails for a key whose sums are too long to be made whole.
    pub fn bytes(&self) -> Result<u64> {
        let sums: Result<u64> = self.shapes.iter().map(|shape| Ok(shape.smallest_layout()?.bytes())).sum();
        Ok(self.shared_bytes + sums?)
    }
}

impl<C: Curve> WholeKey<C> {
    /// Loads a key into `room` bytes, using the current rayon pool.
    pub fn load(
        errand: &Errand<'_>,
        key: Key<'_>,
        (outline, room): (&Outline, u64),
        options: &Options,
        call: Call<'_>,
    ) -> Result<Self> {
        let room = room.saturating_sub(outline.shared_bytes);
        // With no budget to say otherwise, half of the device stays free for the next key.
        let optional_room = if options.memory.is_some() { room } else { room / 2 };
        let layouts = plan(&outline.shapes, key.expected_proofs(), room, optional_room)?;

        let circuit = call.span(c"upload circuit", Lane::Copy);
        let matrices =
            Matrices::new::<C::Scalar>(&mut Loader { errand, allowance: u64::MAX }, key, usize::MAX)?;
        let vectors = errand.allocate(Quotient::vector_bytes(key.log_domain()))?;
        let quotient = Quotient::new::<C::Scalar>(errand, key, &vectors, Twiddles::Whole)?;
        let jobs = (0..JOBS_IN_FLIGHT).map(|_| Job::new(errand, key)).collect::<Result<_>>()?;
        drop(circuit);

        let points = call.span(c"upload points", Lane::Copy);
        let load = |(sort, layout): (Sort<'_>, Layout)| {
            log::debug!("{:?}: {} points, {:?}", sort.0, layout.shape.points, layout.full);
            Msm::new(errand, key, sort, layout, call)
        };
        let sums = sorts(key, Bitmap::new(&outline.a_or_l))
            .into_iter()
            .zip(layouts)
            .map(load)
            .collect::<Result<_>>()?;
        drop(points);

        let _tables = call.span(c"precompute tables", Lane::Compute);
        errand.stream.finish()?;
        let (alpha, beta) = (Point::from_limbs(key.alpha_g1()), Point::from_limbs(key.beta_g2()));
        let (quotient_len, head_start) =
            (key.query_len(Query::H), options.head_start.or(options.serial.then_some(0)));
        Ok(Self { alpha, beta, matrices, quotient, quotient_len, sums, jobs, head_start })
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
