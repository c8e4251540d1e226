//! What one proof in flight has to itself: its witness, its results and its timeline.

use crate::driver::{Address, Event, Pinned, Stream};
use crate::gpu::Errand;
use crate::msm::Windows;
use crate::wires::DeviceWitness;
use proofrack_plugin_api::{Call, Key, Lane, Query, Result, now_ns};
use std::ffi::CStr;

/// Enough for the start, two phases of the quotient, and four sums that each wait, sort, fill and reduce.
const MARKS: usize = 24;
/// From this domain on, a proof takes so long that a sleeping thread's late wake-up does not show.
const SLEEP_FROM_LOG_DOMAIN: u32 = 22;

/// The private resources of one proof. They are reused by later ones.
pub struct Job {
    /// The stream of the upload, which waits for no other proof's kernels.
    pub stream: Stream,
    pub witness: DeviceWitness,
    pub timeline: Timeline,
    pub results: Results,
}

impl Job {
    /// Allocates for a key.
    pub fn new(errand: &Errand<'_>, key: Key<'_>) -> Result<Self> {
        let context = &errand.gpu.context;
        let query_words = Windows::MOST_RESULTS * key.point_limbs(Query::BG2) / 2 * 3;
        let event = |_| Event::new(context, key.log_domain() >= SLEEP_FROM_LOG_DOMAIN);
        let events = (0..MARKS).map(event).collect::<Result<_>>()?;
        Ok(Self {
            stream: Stream::new(context, 4)?,
            witness: DeviceWitness::new(errand, key.wires())?,
            timeline: Timeline { events, used: 0, phases: Vec::with_capacity(MARKS), start_ns: 0 },
            results: Results {
                memory: Pinned::new(context, (Query::BG2 as usize + 1) * query_words)?,
                query_words,
            },
        })
    }
}

/// Host memory to which the last kernel of each sum writes its few points.
pub struct Results {
    memory: Pinned,
    query_words: usize,
}

impl Results {
    /// Where the device writes a query's results.
    pub fn address(&self, query: Query) -> Address {
        self.memory.address().plus(8 * query as usize * self.query_words)
    }

    /// A query's results, once the mark after them is reached.
    pub fn limbs(&self, query: Query) -> &[u64] {
        &self.memory.words()[query as usize * self.query_words..][..self.query_words]
    }
}

/// A point of a stream, on one [`Timeline`].
#[derive(Clone, Copy)]
pub struct Mark(usize);

/// The device's phases of one proof.
pub struct Timeline {
    events: Vec<Event>,
    used: usize,
    phases: Vec<(&'static CStr, Lane, Mark, Mark)>,
    /// The host's time of the first mark.
    start_ns: u64,
}

impl Timeline {
    /// Forgets the last proof. The stream is idle, so the first mark ties the device's clock to the host's.
    pub fn start(&mut self, idle: &Stream) -> Result<Mark> {
        self.phases.clear();
        (self.used, self.start_ns) = (0, now_ns());
        self.mark(idle)
    }

    /// Marks the end of what is queued on a stream.
    pub fn mark(&mut self, stream: &Stream) -> Result<Mark> {
        stream.record(&self.events[self.used])?;
        self.used += 1;
        Ok(Mark(self.used - 1))
    }

    /// Names what was queued since `start`, and marks its end.
    pub fn phase(&mut self, stream: &Stream, name: &'static CStr, lane: Lane, start: Mark) -> Result<Mark> {
        let end = self.mark(stream)?;
        self.phases.push((name, lane, start, end));
        Ok(end)
    }

    /// The event behind a mark.
    pub fn event(&self, mark: Mark) -> &Event {
        &self.events[mark.0]
    }

    /// Blocks until every mark is reached.
    pub fn wait_for_all(&self) -> Result<()> {
        self.events[..self.used].iter().try_for_each(Event::wait)
    }

    /// Tells the host the phases, all of which have ended.
    pub fn report(&self, call: Call<'_>) -> Result<()> {
        let time = |mark| self.event(mark).nanos_since(&self.events[0]).map(|nanos| self.start_ns + nanos);
        for &(name, lane, start, end) in &self.phases {
            call.report(name, lane, time(start)?, time(end)?);
        }
        Ok(())
    }
}
