//! Sets of wires on the device, and the witness that is made of them.

use crate::args::{self, ListArgs, RankedSet};
use crate::driver::{Address, Buffer, Stream};
use crate::gpu::{Errand, Gpu, SCALAR_BYTES, scalar_limbs};
use crate::kernels::Kernels;
use proofrack_plugin_api::{Bitmap, Result, Witness};

/// A bitmap, with the number of members before each word.
pub struct WireSet {
    words: Buffer,
    ranks: Buffer,
    word_count: usize,
}

impl WireSet {
    fn allocate(errand: &Errand<'_>, word_count: usize) -> Result<Self> {
        Ok(Self {
            words: errand.allocate(8 * word_count)?,
            ranks: errand.allocate(4 * word_count)?,
            word_count,
        })
    }

    /// Uploads a set on the errand's stream.
    pub fn new(errand: &Errand<'_>, members: Bitmap<'_>) -> Result<Self> {
        let set = Self::allocate(errand, members.words().len())?;
        set.fill(errand.gpu, &errand.stream, members, &mut Vec::new()).map(|()| set)
    }

    fn fill(&self, gpu: &Gpu, stream: &Stream, members: Bitmap<'_>, ranks: &mut Vec<u32>) -> Result<()> {
        ranks.clear();
        let mut before = 0;
        ranks.extend(members.words().iter().map(|word| {
            before += word.count_ones();
            before - word.count_ones()
        }));
        gpu.transfers.upload(stream, &self.words, members.words())?;
        gpu.transfers.upload(stream, &self.ranks, ranks)
    }

    /// The set, as kernels take it.
    pub fn args(&self) -> RankedSet {
        RankedSet { words: self.words.address(), ranks: self.ranks.address() }
    }

    /// Queues writing the members' numbers to `out`.
    ///
    /// # Safety
    /// `out` must have 4 bytes for each member, and no user on another stream.
    pub unsafe fn list(&self, kernels: &Kernels, stream: &Stream, out: Address) -> Result<()> {
        let args = ListArgs { set: self.args(), wires: out, words: self.word_count as u32 };
        // SAFETY: the caller's promise.
        unsafe { kernels.scalar.list_members.launch(stream, self.word_count, args) }
    }
}

/// Room on the device for any witness of one key.
pub struct DeviceWitness {
    ones: Buffer,
    wide: WireSet,
    values: Buffer,
    /// The wire of each value.
    wide_wires: Buffer,
    ranks: Vec<u32>,
    /// How many wires are 1.
    pub one_count: usize,
    /// How many wires are neither 0 nor 1.
    pub wide_count: usize,
}

impl DeviceWitness {
    /// Allocates it.
    pub fn new(errand: &Errand<'_>, wires: usize) -> Result<Self> {
        let words = wires.div_ceil(64);
        Ok(Self {
            ones: errand.allocate(8 * words)?,
            wide: WireSet::allocate(errand, words)?,
            values: errand.allocate(SCALAR_BYTES * wires)?,
            wide_wires: errand.allocate(4 * wires)?,
            ranks: Vec::with_capacity(words),
            one_count: 0,
            wide_count: 0,
        })
    }

    /// Queues a witness's upload, using the current rayon pool. No proof may still be reading the last one.
    pub fn upload(&mut self, gpu: &Gpu, stream: &Stream, witness: Witness<'_>) -> Result<()> {
        let (values, rest) = rayon::join(
            || gpu.transfers.upload(stream, &self.values, scalar_limbs(witness.values())),
            || {
                gpu.transfers.upload(stream, &self.ones, witness.ones().words())?;
                self.wide.fill(gpu, stream, witness.wide(), &mut self.ranks).map(|()| witness.ones().count())
            },
        );
        (self.one_count, self.wide_count) = (values.and(rest)?, witness.values().len());
        Ok(())
    }

    /// Queues finding the wire of each value, after the upload.
    pub fn index(&self, kernels: &Kernels, stream: &Stream) -> Result<()> {
        // SAFETY: the list has room for every wire, and proofs read it only after this stream's mark.
        unsafe { self.wide.list(kernels, stream, self.wide_wires.address()) }
    }

    /// The witness, as kernels take it.
    pub fn args(&self) -> args::Witness {
        args::Witness { ones: self.ones.address(), wide: self.wide.args(), values: self.values.address() }
    }

    /// The wire of each value.
    pub fn wide_wires(&self) -> Address {
        self.wide_wires.address()
    }

    /// The length of each bitmap.
    pub fn words(&self) -> usize {
        self.wide.word_count
    }
}
