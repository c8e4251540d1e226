//! Brings streamed cargo to the device through two bays, one chunk ahead of its use.

use crate::cargo::Cargo;
use crate::driver::{Address, Buffer, Event, Pinned, Stream};
use crate::gpu::Errand;
use proofrack_plugin_api::Result;

pub(super) struct Belt {
    pub(super) stream: Stream,
    bays: [Bay; 2],
}

struct Bay {
    buffer: Buffer,
    /// Marks the end of the last copy into it.
    filled: Event,
    /// Marks the end of the last work that read it.
    emptied: Event,
}

/// One call's use of a belt. Chunk i goes through bay i % 2.
pub(super) struct Run<'a> {
    belt: &'a Belt,
    chunks: Vec<&'a Pinned>,
    sent: usize,
    used: usize,
}

impl Belt {
    pub(super) fn new(errand: &Errand<'_>, bay_bytes: usize) -> Result<Self> {
        let context = &errand.gpu.context;
        let event = || Event::new(context, false);
        let bay = || Ok(Bay { buffer: errand.allocate(bay_bytes)?, filled: event()?, emptied: event()? });
        Ok(Self { stream: Stream::new(context, 0)?, bays: [bay()?, bay()?] })
    }

    /// Starts a run that will be asked for this cargo, in this order.
    pub(super) fn run<'a>(&'a self, itinerary: impl Iterator<Item = &'a Cargo>) -> Run<'a> {
        let streamed = |cargo: &'a Cargo| if let Cargo::Streamed(chunk) = cargo { Some(chunk) } else { None };
        Run { belt: self, chunks: itinerary.filter_map(streamed).collect(), sent: 0, used: 0 }
    }
}

impl Run<'_> {
    /// Where the next cargo of the itinerary is, for what is queued on `compute` until it is given back.
    pub(super) fn take(&mut self, cargo: &Cargo, compute: &Stream) -> Result<Address> {
        self.send_ahead()?;
        match cargo {
            Cargo::Resident(buffer) => Ok(buffer.address()),
            Cargo::Streamed(chunk) => {
                assert!(std::ptr::eq(chunk, self.chunks[self.used]), "cargo is used out of its order");
                let bay = &self.belt.bays[self.used % 2];
                compute.wait_for(&bay.filled).map(|()| bay.buffer.address())
            }
        }
    }

    /// Frees its bay, once what is queued on `compute` has run.
    pub(super) fn give_back(&mut self, cargo: &Cargo, compute: &Stream) -> Result<()> {
        if let Cargo::Streamed(_) = cargo {
            compute.record(&self.belt.bays[self.used % 2].emptied)?;
            self.used += 1;
        }
        self.send_ahead()
    }

    /// Queues a copy into each bay whose last use is queued.
    fn send_ahead(&mut self) -> Result<()> {
        while self.sent < self.chunks.len().min(self.used + 2) {
            let (chunk, bay, stream) =
                (self.chunks[self.sent], &self.belt.bays[self.sent % 2], &self.belt.stream);
            stream.wait_for(&bay.emptied)?;
            // SAFETY: cargo is never written once it is loaded.
            unsafe { stream.upload(chunk, &bay.buffer, 0, size_of_val(chunk.words()))? };
            stream.record(&bay.filled)?;
            self.sent += 1;
        }
        Ok(())
    }
}
