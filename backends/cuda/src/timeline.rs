//! The times at which a device reached points of its streams.

use crate::driver::{Context, Event, Stream};
use proofrack_plugin_api::{Call, Lane, Result, now_ns};
use std::ffi::CStr;
use std::sync::Arc;

/// A recorded event of a [`Timeline`].
#[derive(Clone, Copy)]
pub struct Mark(usize);

struct Phase {
    name: &'static CStr,
    lane: Lane,
    start: Mark,
    end: Mark,
}

/// The device's phases of one call.
pub struct Timeline {
    events: Vec<Event>,
    used: usize,
    phases: Vec<Phase>,
    /// The host's time of the first mark.
    start_ns: u64,
}

impl Timeline {
    /// Creates the events for that many marks. `blocking` is as for [`Event::new`].
    pub fn new(context: &Arc<Context>, marks: usize, blocking: bool) -> Result<Self> {
        let events = (0..marks).map(|_| Event::new(context, blocking)).collect::<Result<_>>()?;
        Ok(Self { events, used: 0, phases: Vec::with_capacity(marks), start_ns: 0 })
    }

    /// Forgets the last proof. The stream is idle, so the first mark ties the device's clock to the host's.
    pub fn start(&mut self, idle: &Stream) -> Result<Mark> {
        self.phases.clear();
        self.used = 0;
        self.start_ns = now_ns();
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
        self.phases.push(Phase { name, lane, start, end });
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
        for &Phase { name, lane, start, end } in &self.phases {
            call.report(name, lane, time(start)?, time(end)?);
        }
        Ok(())
    }
}
