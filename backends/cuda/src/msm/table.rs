//! Brings a query's points to the device, and precomputes their multiples.

use super::plan::Layout;
use crate::args::{DoubleArgs, ScatterArgs};
use crate::driver::Buffer;
use crate::gpu::Errand;
use crate::kernels::AFFINE_BATCH;
use crate::wires::WireSet;
use proofrack_plugin_api::{Call, Key, Query, Result};

/// Queues making the table. Each copy has the points of the one before, a stride higher, in the order of `members`.
pub fn load(
    errand: &Errand<'_>,
    key: Key<'_>,
    query: Query,
    members: Option<&WireSet>,
    layout: &Layout,
    call: Call<'_>,
) -> Result<Buffer> {
    let (points, copies) = (layout.shape.points, layout.full.copies as usize);
    let copy_bytes = points * layout.shape.point_bytes;
    let table = errand.allocate(copies * copy_bytes)?;
    match members.filter(|_| key.query_len(query) < points) {
        None => read(errand, key, query, &table, call)?,
        Some(members) => {
            errand.stream.clear(&table, copy_bytes / 4)?;
            spread(errand, key, query, members, &table, call)?;
        }
    }
    for copy in 1..copies {
        call.check_stop()?;
        let [from, to] = [copy - 1, copy].map(|copy| table.range(copy * copy_bytes, copy_bytes));
        let args =
            DoubleArgs { from, to, count: points as u32, bits: layout.full.stride_after(copy as u32 - 1) };
        let kernel = &errand.kernels.group(layout.shape.in_g2).double_points;
        // SAFETY: both ranges are whole copies.
        unsafe { kernel.launch(&errand.stream, points.div_ceil(AFFINE_BATCH), args)? };
    }
    Ok(table)
}

/// Has the host decode the query straight into pinned chunks.
fn read(errand: &Errand<'_>, key: Key<'_>, query: Query, to: &Buffer, call: Call<'_>) -> Result<()> {
    let items = (key.query_len(query), 8 * key.point_limbs(query));
    errand.gpu.transfers.upload_with(&errand.stream, to, items, |first, bytes| {
        call.check_stop()?;
        key.read_points(query, first, bytemuck::cast_slice_mut(bytes))
    })
}

/// Reads a query that lacks some of `members`, and leaves their places as they are.
fn spread(
    errand: &Errand<'_>,
    key: Key<'_>,
    query: Query,
    members: &WireSet,
    table: &Buffer,
    call: Call<'_>,
) -> Result<()> {
    let count = key.query_len(query);
    let (packed, wires) = (errand.allocate(8 * key.point_limbs(query) * count)?, errand.allocate(4 * count)?);
    let own = WireSet::new(errand, key.query_wires(query))?;
    read(errand, key, query, &packed, call)?;
    let (from, to) = (packed.address(), table.address());
    let args = ScatterArgs { from, to, wires: wires.address(), members: members.args(), count: count as u32 };
    // SAFETY: there is a point and a place in the list for each of the query's wires, all of them members.
    unsafe {
        own.list(errand.kernels, &errand.stream, wires.address())?;
        errand.kernels.group(query == Query::BG2).scatter_points.launch(&errand.stream, count, args)
    }
}
