//! Borrowed inputs in read-only memory, as the host's workers have them. A write ends the process.

use crate::case_run::{CaseResult, CaseRun};
use bytemuck::{Pod, cast_slice};
use memmap2::{Mmap, MmapMut};
use proofrack_loader::{Call, KeySource, KeyView};
use proofrack_plugin_api::{Bitmap, Matrix, Query, Result, Witness};
use std::io;
use std::sync::Arc;

/// A copy of some items in a read-only mapping.
fn read_only_copy<T: Pod>(items: &[T]) -> io::Result<Mmap> {
    let mut pages = MmapMut::map_anon(size_of_val(items))?;
    pages.copy_from_slice(cast_slice(items));
    pages.make_read_only()
}

struct ReadOnlyKey {
    coefficients: Mmap,
    /// The row offsets, wires and coefficient indices of A and of B.
    matrices: [[Mmap; 3]; 2],
    /// The wires of the L, A and B queries.
    bitmaps: [Mmap; 3],
    source: Arc<dyn KeySource>,
}

impl ReadOnlyKey {
    fn new(source: Arc<dyn KeySource>) -> io::Result<Self> {
        let view = source.view();
        let copy = |Matrix { row_offsets, wires, coefficients }| -> io::Result<_> {
            Ok([read_only_copy(row_offsets)?, read_only_copy(wires)?, read_only_copy(coefficients)?])
        };
        let (coefficients, matrices) = (read_only_copy(view.coefficients)?, [copy(view.a)?, copy(view.b)?]);
        let [l, a, b] = [view.l_wires, view.a_wires, view.b_wires].map(|set| read_only_copy(set.words()));
        Ok(Self { coefficients, matrices, bitmaps: [l?, a?, b?], source })
    }
}

impl KeySource for ReadOnlyKey {
    fn view(&self) -> KeyView<'_> {
        let [a, b] = self.matrices.each_ref().map(|[row_offsets, wires, coefficients]| Matrix {
            row_offsets: cast_slice(row_offsets),
            wires: cast_slice(wires),
            coefficients: cast_slice(coefficients),
        });
        let [l_wires, a_wires, b_wires] = self.bitmaps.each_ref().map(|words| Bitmap::new(cast_slice(words)));
        let (header, coefficients) = (self.source.view().header, cast_slice(&self.coefficients));
        KeyView { header, coefficients, a, b, l_wires, a_wires, b_wires }
    }

    fn read_points(&self, query: Query, first: usize, out: &mut [u64]) -> Result<()> {
        self.source.read_points(query, first, out)
    }
}

pub(super) fn read_only(run: &CaseRun<'_>) -> CaseResult {
    let vector = run.random_vector(200, 1);
    let (answer, cannot_map) =
        (&vector.answers[0], |cause| run.failure(format_args!("cannot map memory: {cause}")));

    run.begin_trial("a witness in read-only memory");
    let view = answer.witness.view();
    let [ones, wide] = [view.ones(), view.wide()].map(|set| read_only_copy(set.words()).map_err(cannot_map));
    let (ones, wide, values) = (ones?, wide?, read_only_copy(view.values()).map_err(cannot_map)?);
    let witness = Witness::new(view.wires(), cast_slice(&ones), cast_slice(&wide), cast_slice(&values));
    run.compare(run.load(&vector)?.prove(witness.expect("it is a copy"), &Call::default()), answer)?;

    run.begin_trial("a key in read-only memory");
    let source = Arc::new(ReadOnlyKey::new(run.source(&vector)).map_err(cannot_map)?);
    let key = run.load_into(&run.tested.backend, source.clone())?;
    run.prove(&key, answer)?;
    run.require(*key.header() == source.view().header, "the plugin wrote to α, β or δ")
}
