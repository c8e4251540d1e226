//! Borrowed inputs in read-only memory, as the host's workers have them. A write ends the process.

use crate::exam::{Checked, Exam};
use memmap2::{Mmap, MmapMut};
use proofrack_loader::{Call, KeySource, KeyView};
use proofrack_plugin_api::{Bitmap, Matrix, Query, Result, Scalar, Witness};
use std::io;
use std::marker::PhantomData;
use std::sync::Arc;

/// A read-only copy of some items.
struct Frozen<T> {
    pages: Mmap,
    count: usize,
    items: PhantomData<T>,
}

impl<T: Copy> Frozen<T> {
    fn new(items: &[T]) -> io::Result<Self> {
        let mut pages = MmapMut::map_anon(size_of_val(items).max(1))?;
        // SAFETY: the mapping is new, aligned to a page and large enough.
        unsafe { items.as_ptr().copy_to_nonoverlapping(pages.as_mut_ptr().cast(), items.len()) };
        Ok(Self { pages: pages.make_read_only()?, count: items.len(), items: PhantomData })
    }

    fn get(&self) -> &[T] {
        // SAFETY: `new` put this many items there, and nothing can have changed them.
        unsafe { std::slice::from_raw_parts(self.pages.as_ptr().cast(), self.count) }
    }
}

struct FrozenMatrix(Frozen<u64>, Frozen<u32>, Frozen<u32>);

impl FrozenMatrix {
    fn new(matrix: Matrix<'_>) -> io::Result<Self> {
        Ok(Self(
            Frozen::new(matrix.row_offsets)?,
            Frozen::new(matrix.wires)?,
            Frozen::new(matrix.coefficients)?,
        ))
    }

    fn get(&self) -> Matrix<'_> {
        Matrix { row_offsets: self.0.get(), wires: self.1.get(), coefficients: self.2.get() }
    }
}

struct FrozenKey {
    coefficients: Frozen<Scalar>,
    matrices: [FrozenMatrix; 2],
    bitmaps: [Frozen<u64>; 3],
    source: Arc<dyn KeySource>,
}

impl FrozenKey {
    fn new(source: Arc<dyn KeySource>) -> io::Result<Self> {
        let view = source.view();
        let [l, a, b] = [view.l_wires, view.a_wires, view.b_wires].map(|set| Frozen::new(set.words()));
        let matrices = [FrozenMatrix::new(view.a)?, FrozenMatrix::new(view.b)?];
        Ok(Self { coefficients: Frozen::new(view.coefficients)?, matrices, bitmaps: [l?, a?, b?], source })
    }
}

impl KeySource for FrozenKey {
    fn view(&self) -> KeyView<'_> {
        let [a, b] = self.matrices.each_ref().map(FrozenMatrix::get);
        let [l_wires, a_wires, b_wires] = self.bitmaps.each_ref().map(|words| Bitmap::new(words.get()));
        let (header, coefficients) = (self.source.view().header, self.coefficients.get());
        KeyView { header, coefficients, a, b, l_wires, a_wires, b_wires }
    }

    fn read_points(&self, query: Query, first: usize, out: &mut [u64]) -> Result<()> {
        self.source.read_points(query, first, out)
    }
}

pub(super) fn read_only(exam: &Exam<'_>) -> Checked {
    let trial = exam.ordinary(200, 1);
    let (answer, no_pages) =
        (&trial.answers[0], |cause| exam.failure(format_args!("cannot map memory: {cause}")));

    exam.begin("a witness in read-only memory");
    let view = answer.witness.view();
    let [ones, wide] = [view.ones(), view.wide()].map(|set| Frozen::new(set.words()).map_err(no_pages));
    let (ones, wide, values) = (ones?, wide?, Frozen::new(view.values()).map_err(no_pages)?);
    let witness = Witness::new(view.wires(), ones.get(), wide.get(), values.get()).expect("it is a copy");
    exam.compare(exam.load(&trial)?.prove(witness, &Call::default()), answer)?;

    exam.begin("a key in read-only memory");
    let source = Arc::new(FrozenKey::new(exam.source(&trial)).map_err(no_pages)?);
    let key = exam.load_into(&exam.subject.backend, source.clone())?;
    exam.prove(&key, answer)?;
    exam.require(*key.header() == source.view().header, "the plugin wrote to α, β or δ")
}
