//! Brings a query's points to the device, and precomputes their multiples.

use super::plan::MsmLayout;
use crate::args::{DoubleArgs, ScatterArgs};
use crate::driver::Buffer;
use crate::gpu::LoadContext;
use crate::kernels::AFFINE_BATCH;
use crate::wires::WireSet;
use proofrack_plugin_api::{Call, Key, Query, Result};

/// Queues making the table. Each copy is the one before times 2^stride. Points are in the order of `members`.
pub fn load(
    loading: &LoadContext<'_>,
    key: Key<'_>,
    query: Query,
    members: Option<&WireSet>,
    layout: &MsmLayout,
    call: Call<'_>,
) -> Result<Buffer> {
    let points = layout.shape.points;
    let copies = layout.full.copies as usize;
    let copy_bytes = points * layout.shape.point_bytes;
    let table = loading.allocate(copies * copy_bytes)?;
    match members.filter(|_| key.query_len(query) < points) {
        None => read(loading, key, query, &table, call)?,
        Some(members) => {
            loading.stream.clear(&table, copy_bytes / 4)?;
            read_scattered(loading, key, query, members, &table, call)?;
        }
    }
    for copy in 1..copies {
        call.check_stop()?;
        let [from, to] = [copy - 1, copy].map(|copy| table.range(copy * copy_bytes, copy_bytes));
        let args =
            DoubleArgs { from, to, count: points as u32, bits: layout.full.stride_after(copy as u32 - 1) };
        let kernel = &loading.kernels.group(layout.shape.in_g2).double_points;
        // SAFETY: both ranges are whole copies.
        unsafe { kernel.launch(&loading.stream, points.div_ceil(AFFINE_BATCH), args)? };
    }
    Ok(table)
}

/// Has the host decode the query straight into pinned buffers.
fn read(loading: &LoadContext<'_>, key: Key<'_>, query: Query, to: &Buffer, call: Call<'_>) -> Result<()> {
    let point_bytes = 8 * key.point_limbs(query);
    loading.gpu.transfers.upload_with(
        &loading.stream,
        to,
        key.query_len(query),
        point_bytes,
        |first, bytes| {
            call.check_stop()?;
            key.read_points(query, first, bytemuck::cast_slice_mut(bytes))
        },
    )
}

/// Reads a query that lacks some of `members`, and leaves their points in the table as they are.
fn read_scattered(
    loading: &LoadContext<'_>,
    key: Key<'_>,
    query: Query,
    members: &WireSet,
    table: &Buffer,
    call: Call<'_>,
) -> Result<()> {
    let count = key.query_len(query);
    let packed = loading.allocate(8 * key.point_limbs(query) * count)?;
    let wires = loading.allocate(4 * count)?;
    let own = WireSet::new(loading, key.query_wires(query))?;
    read(loading, key, query, &packed, call)?;
    let (from, to) = (packed.address(), table.address());
    let args = ScatterArgs { from, to, wires: wires.address(), members: members.args(), count: count as u32 };
    // SAFETY: there is a point and a place in the list for each of the query's wires, all of them members.
    unsafe {
        own.list(loading.kernels, &loading.stream, wires.address())?;
        loading.kernels.group(query == Query::BG2).scatter_points.launch(&loading.stream, count, args)
    }
}
