//! Matrices A and B in shared memory, in the form that the ABI passes to a plugin.

use crate::Sealed;
use crate::block::{Block, Dictionary, Rows};
use crate::sealed::Unsealed;
use proofrack_plugin_api::{Bitmap, Matrix, Scalar};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// What another process needs, beside the memory, to view a circuit.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CircuitSizes {
    /// All wires.
    pub wires: usize,
    /// The public wires, with the constant 1.
    pub inputs: usize,
    /// The constraints, and then one row for each input.
    pub rows: usize,
    /// The terms of A and of B.
    pub terms: [usize; 2],
    /// The entries in the dictionary of coefficients.
    pub coefficients: usize,
}

/// One term of a matrix, with the index of its coefficient.
#[derive(Clone, Copy, Default)]
pub(crate) struct Term {
    pub(crate) row: u32,
    pub(crate) wire: u32,
    pub(crate) coefficient: u32,
}

/// The rows that one thread lays out and writes at a time.
const ROWS_IN_A_WRITE: usize = 1 << 14;

/// From this size on, a circuit lies in large pages, of which a smaller one would leave much unused.
const LARGE_CIRCUIT_BYTES: usize = 16 << 20;

/// The byte offset of each array. Those of 64-bit items come first, so that all are aligned.
struct Layout {
    private_wires: usize,
    used_wires: [usize; 2],
    row_offsets: [usize; 2],
    dictionary: usize,
    wires: [usize; 2],
    coefficients: [usize; 2],
    end: usize,
}

impl CircuitSizes {
    fn layout(&self) -> Layout {
        let mut end = 0;
        let mut take = |bytes: usize| {
            end += bytes;
            end - bytes
        };
        let bitmap = self.wires.div_ceil(64) * 8;
        Layout {
            private_wires: take(bitmap),
            used_wires: [bitmap; 2].map(&mut take),
            row_offsets: [(self.rows + 1) * 8; 2].map(&mut take),
            dictionary: take(self.coefficients * size_of::<Scalar>()),
            wires: self.terms.map(|terms| take(terms * 4)),
            coefficients: self.terms.map(|terms| take(terms * 4)),
            end: take(0),
        }
    }
}

/// Matrices A and B, with the rows that bind the inputs.
pub struct Circuit {
    sizes: CircuitSizes,
    memory: Sealed,
}

impl Circuit {
    /// Views a circuit that another process built.
    ///
    /// # Safety
    /// `sizes` and `memory` must be those of one [`Circuit`]: plugins trust its indices.
    pub unsafe fn from_parts(sizes: CircuitSizes, memory: Sealed) -> Self {
        Self { sizes, memory }
    }

    /// Its sizes.
    pub fn sizes(&self) -> CircuitSizes {
        self.sizes
    }

    /// The memory to pass to a worker.
    pub fn memory(&self) -> &Sealed {
        &self.memory
    }

    /// The dictionary that the matrices index.
    pub fn coefficients(&self) -> &[Scalar] {
        self.memory.items(self.sizes.layout().dictionary, self.sizes.coefficients)
    }

    /// A and B.
    pub fn matrices(&self) -> [Matrix<'_>; 2] {
        let (layout, sizes) = (self.sizes.layout(), self.sizes);
        [0, 1].map(|m| Matrix {
            row_offsets: self.memory.items(layout.row_offsets[m], sizes.rows + 1),
            wires: self.memory.items(layout.wires[m], sizes.terms[m]),
            coefficients: self.memory.items(layout.coefficients[m], sizes.terms[m]),
        })
    }

    /// The wires that occur in A, and those that occur in B.
    pub fn used_wires(&self) -> [Bitmap<'_>; 2] {
        self.sizes.layout().used_wires.map(|offset| self.bitmap(offset))
    }

    /// The wires that are not inputs.
    pub fn private_wires(&self) -> Bitmap<'_> {
        self.bitmap(self.sizes.layout().private_wires)
    }

    fn bitmap(&self, offset: usize) -> Bitmap<'_> {
        Bitmap::new(self.memory.items(offset, self.sizes.wires.div_ceil(64)))
    }

    /// Joins blocks of constraints, in order, and appends the row `input × 0 = 0` for each input.
    pub(crate) fn join(wires: usize, inputs: usize, mut blocks: Vec<Block<2>>) -> io::Result<Self> {
        blocks.push(Block::input_rows(inputs));
        let mut sizes = CircuitSizes { wires, inputs, rows: 0, terms: [0; 2], coefficients: 0 };
        let mut dictionary = Dictionary::default();
        let mut placed = Vec::new();
        for block in blocks {
            let indices: Vec<_> =
                block.dictionary.values.iter().map(|value| dictionary.index(value)).collect();
            let start = BlockStart { row: sizes.rows, terms: sizes.terms };
            sizes.rows += block.matrices[0].row_ends.len();
            sizes.terms = [0, 1].map(|m| sizes.terms[m] + block.matrices[m].wires.len());
            placed.push((block.matrices, start, indices));
        }
        sizes.coefficients = dictionary.values.len();
        if u32::try_from(sizes.coefficients).is_err() {
            return Err(io::Error::other("it has 2^32 or more coefficients"));
        }
        let writer = CircuitWriter::new(sizes)?;
        placed.into_par_iter().try_for_each(|(mut matrices, start, indices)| {
            let all = matrices.iter_mut().flat_map(|rows| &mut rows.coefficients);
            all.for_each(|index| *index = indices[*index as usize]);
            writer.write(matrices, &start)
        })?;
        writer.finish(&dictionary.values)
    }

    /// As [`Circuit::join`], for blocks that share `dictionary` and are read only as they are needed.
    /// `bounds` has where each starts, and then where the last one ends.
    pub(crate) fn of_blocks(
        (wires, inputs): (usize, usize),
        dictionary: &[Scalar],
        bounds: &[BlockStart],
        read: impl Fn(usize) -> io::Result<[Rows; 2]> + Sync,
    ) -> io::Result<Self> {
        let (end, starts) = bounds.split_last().expect("the last bound is the end");
        let (rows, terms) = (end.row + inputs, [end.terms[0] + inputs, end.terms[1]]);
        let sizes = CircuitSizes { wires, inputs, rows, terms, coefficients: dictionary.len() + 1 };
        let writer = CircuitWriter::new(sizes)?;
        starts.par_iter().enumerate().try_for_each(|(block, start)| writer.write(read(block)?, start))?;
        let mut input_rows = Block::input_rows(inputs);
        input_rows.matrices[0].coefficients.fill(dictionary.len() as u32);
        writer.write(input_rows.matrices, end)?;
        writer.finish(&[dictionary, &input_rows.dictionary.values].concat())
    }

    /// Lays out terms that come in any order, and are inside `sizes`. They include the inputs' rows.
    pub(crate) fn of_terms(
        sizes: CircuitSizes,
        mut matrices: [Vec<Term>; 2],
        dictionary: &[Scalar],
    ) -> io::Result<Self> {
        // snarkjs' terms are already sorted, and then this takes one pass.
        matrices.par_iter_mut().for_each(|terms| terms.par_sort_unstable_by_key(|term| term.row));
        let writer = CircuitWriter::new(sizes)?;
        (0..sizes.rows).into_par_iter().step_by(ROWS_IN_A_WRITE).try_for_each(|first| {
            let end = sizes.rows.min(first + ROWS_IN_A_WRITE);
            let before = |row| {
                matrices.each_ref().map(|terms| terms.partition_point(|term| (term.row as usize) < row))
            };
            let (starts, ends) = (before(first), before(end));
            let rows = [0, 1].map(|m| Rows::of_terms(first..end, &matrices[m][starts[m]..ends[m]]));
            writer.write(rows, &BlockStart { row: first, terms: starts })
        })?;
        writer.finish(dictionary)
    }
}

/// Where a block's rows and terms start.
pub(crate) struct BlockStart {
    pub(crate) row: usize,
    pub(crate) terms: [usize; 2],
}

struct CircuitWriter {
    sizes: CircuitSizes,
    memory: Unsealed,
    used_wires: [Vec<AtomicU64>; 2],
}

impl CircuitWriter {
    fn new(sizes: CircuitSizes) -> io::Result<Self> {
        let used_wires = [(); 2].map(|()| (0..sizes.wires.div_ceil(64)).map(|_| AtomicU64::new(0)).collect());
        let (memory, bytes) = (Unsealed::new("proofrack-circuit")?, sizes.layout().end);
        // Writes to one file take turns, so getting its pages first, on many threads, saves most of their time.
        if bytes >= LARGE_CIRCUIT_BYTES {
            memory.reserve(0..bytes).and_then(|()| memory.trim(bytes))?;
        }
        Ok(Self { sizes, memory, used_wires })
    }

    fn write(&self, matrices: [Rows; 2], start: &BlockStart) -> io::Result<()> {
        let layout = self.sizes.layout();
        for (m, mut rows) in matrices.into_iter().enumerate() {
            rows.row_ends.iter_mut().for_each(|end| *end += start.terms[m] as u64);
            for &wire in &rows.wires {
                // Reading first keeps threads from contending for the word of a common wire.
                let (word, bit) = (&self.used_wires[m][wire as usize / 64], 1 << (wire % 64));
                if word.load(Relaxed) & bit == 0 {
                    word.fetch_or(bit, Relaxed);
                }
            }
            self.memory.write(layout.row_offsets[m] + (start.row + 1) * 8, &rows.row_ends)?;
            self.memory.write(layout.wires[m] + start.terms[m] * 4, &rows.wires)?;
            self.memory.write(layout.coefficients[m] + start.terms[m] * 4, &rows.coefficients)?;
        }
        Ok(())
    }

    fn finish(self, dictionary: &[Scalar]) -> io::Result<Circuit> {
        let (layout, sizes) = (self.sizes.layout(), self.sizes);
        let below = |limit: usize, word: usize| match limit.saturating_sub(word * 64) {
            64.. => u64::MAX,
            bits => (1 << bits) - 1,
        };
        let private = |word| below(sizes.wires, word) & !below(sizes.inputs, word);
        let private: Vec<u64> = (0..sizes.wires.div_ceil(64)).map(private).collect();
        self.memory.write(layout.private_wires, &private)?;
        for (offset, words) in layout.used_wires.into_iter().zip(self.used_wires) {
            self.memory.write(offset, &words.into_iter().map(AtomicU64::into_inner).collect::<Vec<_>>())?;
        }
        self.memory.write(layout.dictionary, dictionary)?;
        Ok(Circuit { sizes, memory: self.memory.seal()? })
    }
}
