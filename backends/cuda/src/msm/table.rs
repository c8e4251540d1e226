//! Brings a query's points to the device, and precomputes their multiples.

use super::{MsmLayout, used_points};
use crate::args::{DoubleArgs, ScatterArgs};
use crate::driver::Buffer;
use crate::gpu::LoadContext;
use crate::kernels::AFFINE_BATCH;
use crate::point_reader::PointReader;
use crate::wires::WireSet;
use proofrack_plugin_api::{Call, Key, Query, Result};

/// Makes the table. Each copy is the one before times 2^stride. Points are in the order of `members`.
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
    let reader = PointReader::new(loading, key, call)?;
    match members.filter(|_| key.query_len(query) < points) {
        None => reader.read(query, 0..used_points(key, query), &table)?,
        Some(members) => {
            loading.stream.clear(&table, copy_bytes / 4)?;
            read_scattered(loading, key, query, members, &table, &reader)?;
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
        // With one copy queued at a time, the load can be stopped, and no proof's upload waits long behind it.
        loading.stream.finish()?;
    }
    Ok(table)
}

/// Reads a query that lacks some of `members`, and leaves their points in the table as they are.
fn read_scattered(
    loading: &LoadContext<'_>,
    key: Key<'_>,
    query: Query,
    members: &WireSet,
    table: &Buffer,
    reader: &PointReader<'_>,
) -> Result<()> {
    let count = key.query_len(query);
    let packed = loading.allocate(8 * key.point_limbs(query) * count)?;
    let wires = loading.allocate(4 * count)?;
    let own = WireSet::new(loading, key.query_wires(query))?;
    reader.read(query, 0..count, &packed)?;
    let (from, to) = (packed.address(), table.address());
    let args = ScatterArgs { from, to, wires: wires.address(), members: members.args(), count: count as u32 };
    // SAFETY: there is a point and a place in the list for each of the query's wires, all of them members.
    unsafe {
        own.list(loading.kernels, &loading.stream, wires.address())?;
        loading.kernels.group(query == Query::BG2).scatter_points.launch(&loading.stream, count, args)
    }
}
