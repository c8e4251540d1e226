//! Sets of wires on the device, and the witness that is made of them.

use crate::args::{self, ListArgs, RankedSet};
use crate::driver::{Address, Buffer, Stream};
use crate::gpu::{Allocate, LoadContext, SCALAR_BYTES};
use crate::kernels::Kernels;
use crate::transfer::Transfers;
use proofrack_plugin_api::{Bitmap, Result, Witness};

/// A bitmap, with the number of members before each word.
pub struct WireSet {
    words: Buffer,
    ranks: Buffer,
    word_count: usize,
}

impl WireSet {
    /// The memory of a set over that many wires.
    pub fn bytes(wires: usize) -> usize {
        12 * wires.div_ceil(64)
    }

    fn allocate(allocate: Allocate<'_>, words: usize) -> Result<Self> {
        Ok(Self { words: allocate(8 * words)?, ranks: allocate(4 * words)?, word_count: 0 })
    }

    /// Uploads a set on the context's stream.
    pub fn new(loading: &LoadContext<'_>, members: Bitmap<'_>) -> Result<Self> {
        let mut set = Self::allocate(&mut |bytes| loading.allocate(bytes), members.words().len())?;
        set.fill(&loading.gpu.transfers, &loading.stream, members, &mut Vec::new()).map(|()| set)
    }

    fn fill(
        &mut self,
        transfers: &Transfers,
        stream: &Stream,
        members: Bitmap<'_>,
        ranks: &mut Vec<u32>,
    ) -> Result<()> {
        self.word_count = members.words().len();
        ranks.clear();
        let mut before = 0;
        ranks.extend(members.words().iter().map(|word| {
            before += word.count_ones();
            before - word.count_ones()
        }));
        transfers.upload(stream, &self.words, members.words())?;
        transfers.upload(stream, &self.ranks, ranks)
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

/// Device memory for any witness of up to some number of wires.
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
    /// The memory that [`DeviceWitness::new`] asks for.
    pub fn bytes(wires: usize, for_msm: bool) -> usize {
        8 * wires.div_ceil(64) + WireSet::bytes(wires) + (SCALAR_BYTES + 4 * usize::from(for_msm)) * wires
    }

    /// Allocates it. Only MSMs need [`DeviceWitness::index`], and its memory.
    pub fn new(allocate: Allocate<'_>, wires: usize, for_msm: bool) -> Result<Self> {
        let words = wires.div_ceil(64);
        Ok(Self {
            ones: allocate(8 * words)?,
            wide: WireSet::allocate(allocate, words)?,
            values: allocate(SCALAR_BYTES * wires)?,
            wide_wires: allocate(4 * wires * usize::from(for_msm))?,
            ranks: Vec::with_capacity(words),
            one_count: 0,
            wide_count: 0,
        })
    }

    /// Queues a witness's upload, using the current rayon pool. No proof may still be reading the last one.
    pub fn upload(&mut self, transfers: &Transfers, stream: &Stream, witness: Witness<'_>) -> Result<()> {
        self.upload_head(transfers, stream, witness, witness.values().len())
    }

    /// Like [`DeviceWitness::upload`], but leaves out the wide values from `head` on.
    pub fn upload_head(
        &mut self,
        transfers: &Transfers,
        stream: &Stream,
        witness: Witness<'_>,
        head: usize,
    ) -> Result<()> {
        self.wide_count = witness.values().len();
        let (values, bitmaps) = rayon::join(
            || transfers.upload(stream, &self.values, &witness.values()[..head]),
            || {
                transfers.upload(stream, &self.ones, witness.ones().words())?;
                self.wide.fill(transfers, stream, witness.wide(), &mut self.ranks)?;
                self.one_count = witness.ones().count();
                Ok(())
            },
        );
        values.and(bitmaps)
    }

    /// Queues the values that [`DeviceWitness::upload_head`] left out.
    pub fn upload_tail(
        &self,
        transfers: &Transfers,
        stream: &Stream,
        witness: Witness<'_>,
        head: usize,
    ) -> Result<()> {
        let tail = &witness.values()[head..];
        transfers.upload(stream, &self.values.part(SCALAR_BYTES * head, size_of_val(tail)), tail)
    }

    /// Queues finding the wire of each value, after the upload of the bitmaps.
    pub fn index(&self, kernels: &Kernels, stream: &Stream) -> Result<()> {
        // SAFETY: the list's size is checked, and proofs read it only after this point of the stream.
        unsafe { self.wide.list(kernels, stream, self.wide_wires.range(0, 4 * self.wide_count)) }
    }

    /// The witness, as kernels take it.
    pub fn args(&self) -> args::Witness {
        args::Witness { ones: self.ones.address(), wide: self.wide.args(), values: self.values.address() }
    }

    /// The wire of each value.
    pub fn wide_wires(&self) -> Address {
        self.wide_wires.address()
    }

    /// The words in each bitmap.
    pub fn words(&self) -> usize {
        self.wide.word_count
    }
}
