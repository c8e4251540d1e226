//! Multi-scalar multiplication: signed-digit Pippenger over tables of precomputed multiples.
//!
//! An [`Msm`] may have the tables of two queries: A and L are over nearly the same wires, so they can share one sort.

mod costs;
mod expected;
mod plan;
mod reduce;
mod scratch;
mod segments;
mod sort;
mod table;
mod windows;

pub use costs::Costs;
#[cfg(test)]
pub(crate) use plan::tests::shape as h100_shape;
pub use plan::{MANY_PROOFS, MsmLayout, MsmShape, plan};
pub use scratch::MsmScratch;
pub use sort::{MsmScalars, SortedDigits};
pub use windows::{Digits, Windows};

use crate::driver::Buffer;
use crate::gpu::LoadContext;
use crate::wires::WireSet;
use proofrack_plugin_api::extension::QUOTIENT_PREPARED;
use proofrack_plugin_api::{Bitmap, Call, Key, Query, Result};
use segments::Segments;

/// The points of a query that proofs use, which are its first ones. A prepared H has a point for each row of the domain,
/// and the scalars past the circuit's last row are always 0.
pub fn used_points(key: Key<'_>, query: Query) -> usize {
    match query {
        Query::H if key.quotient_form() == QUOTIENT_PREPARED => key.matrices()[0].rows(),
        _ => key.query_len(query),
    }
}

/// Which MSM to load, and how.
#[derive(Clone, Copy)]
pub struct MsmPlan<'a> {
    /// The queries that share its sort.
    pub queries: &'static [Query],
    /// The wires that index its tables, which include those of each query. H has none.
    pub members: Option<Bitmap<'a>>,
    pub layout: MsmLayout,
}

/// The resident tables of the queries that share a sort, and their scratch memory.
pub struct Msm {
    /// The wires that the tables are indexed by. H has none.
    pub members: Option<WireSet>,
    pub tables: Vec<(Query, Buffer)>,
    pub scratch: MsmScratch,
}

impl Msm {
    /// Loads the queries, using the current rayon pool.
    pub fn new(loading: &LoadContext<'_>, key: Key<'_>, plan: MsmPlan<'_>, call: Call<'_>) -> Result<Self> {
        let MsmPlan { queries, members, layout } = plan;
        let segments = layout.segments(layout.entries);
        let MsmLayout { shape, full, has_subsets, .. } = layout;
        log::debug!(
            "plan of {queries:?}: {} points, {full:?}, {segments:?}, subset sums: {has_subsets}",
            shape.points
        );
        let members = members.map(|members| WireSet::new(loading, members)).transpose()?;
        let table = |&query| Ok((query, table::load(loading, key, query, members.as_ref(), &layout, call)?));
        Ok(Self {
            tables: queries.iter().map(table).collect::<Result<_>>()?,
            scratch: MsmScratch::new(loading.kernels, layout, &mut |bytes| loading.allocate(bytes))?,
            members,
        })
    }
}
