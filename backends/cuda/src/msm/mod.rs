//! Multi-scalar multiplication: signed-digit Pippenger over tables of precomputed multiples.
//!
//! An [`Msm`] is one sort and the sums that it serves, so queries over nearly the same wires sort once.

mod costs;
mod plan;
mod segments;
mod sort;
mod summer;
mod table;
mod windows;

pub use plan::{Layout, Shape, plan};
pub use sort::{Scalars, Sorted};
pub use summer::Summer;
pub use windows::Windows;
#[cfg(test)]
pub(crate) use {costs::Costs, plan::tests::shape as h100_shape};

use crate::driver::Buffer;
use crate::gpu::Errand;
use crate::wires::WireSet;
use proofrack_plugin_api::{Bitmap, Call, Key, Query, Result};
use segments::Segments;

/// The resident tables of some queries, and the scratch memory for summing them.
pub struct Msm {
    /// The wires that the tables are indexed by. H has none.
    pub members: Option<WireSet>,
    pub tables: Vec<(Query, Buffer)>,
    pub summer: Summer,
}

impl Msm {
    /// Loads the queries, whose wires are all among `members`, using the current rayon pool.
    pub fn new(
        errand: &Errand<'_>,
        key: Key<'_>,
        (queries, members): (&[Query], Option<Bitmap<'_>>),
        layout: Layout,
        call: Call<'_>,
    ) -> Result<Self> {
        let members = members.map(|members| WireSet::new(errand, members)).transpose()?;
        let table = |&query| Ok((query, table::load(errand, key, query, members.as_ref(), &layout, call)?));
        Ok(Self {
            tables: queries.iter().map(table).collect::<Result<_>>()?,
            summer: Summer::new(errand.kernels, layout, &mut |bytes| errand.allocate(bytes))?,
            members,
        })
    }
}
