//! Which lane a node pulls from next.
//!
//! A pull that waits on every lane could bring more jobs than there is room for, and in any order. So a node asks one
//! lane at a time for one job. Each pull is a round trip, so it asks only the lanes that hold jobs. It learns of them
//! from clients' wakeups and, in case one is lost, from scans of the queue, which are one request for all lanes.
//!
//! A scan counts running jobs too. A lane that has only those is *drained*. It is still rechecked now and then, for a
//! job that was handed back or whose lease ran out, but rechecks never keep a lane with new jobs waiting.

use super::streams::Lane;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::{Duration, Instant};

/// A wakeup can overtake its job inside the server, so the first recheck comes soon.
const FIRST_PAUSE: Duration = Duration::from_millis(4);

/// Bounds the wait of a job that was handed back, or whose lease has run out.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// The lanes that may hold jobs.
#[derive(Default)]
pub(super) struct Lanes {
    states: HashMap<Lane, LaneState>,
    last_pull_was_a_recheck: bool,
}

struct LaneState {
    /// The pause before its next recheck, if it is drained.
    pause: Option<Duration>,
    /// When it is to be pulled from.
    due: Instant,
    last_woken: Instant,
    jobs_at_last_scan: u64,
}

impl Lanes {
    /// Notes that a lane has a new job.
    pub(super) fn wake(&mut self, lane: Lane, now: Instant) {
        let new = LaneState { pause: None, due: now, last_woken: now, jobs_at_last_scan: 0 };
        let state = self.states.entry(lane).or_insert(new);
        (state.pause, state.due, state.last_woken) = (None, state.due.min(now), now);
    }

    /// Takes in a scan that began at `start`: the lanes that hold jobs, and how many.
    pub(super) fn note_scan(&mut self, occupied: HashMap<Lane, u64>, start: Instant) {
        self.states.retain(|lane, state| occupied.contains_key(lane) || state.last_woken >= start);
        for (lane, jobs) in occupied {
            if self.states.get(&lane).is_none_or(|state| jobs > state.jobs_at_last_scan) {
                self.wake(lane.clone(), start);
            }
            self.states.entry(lane).and_modify(|state| state.jobs_at_last_scan = jobs);
        }
    }

    /// Takes in a pull that began at `start`.
    pub(super) fn note_pull(&mut self, lane: &Lane, got_a_job: bool, start: Instant, now: Instant) {
        let Some(state) = self.states.get_mut(lane) else { return };
        self.last_pull_was_a_recheck = state.pause.is_some();
        state.pause = match state.pause {
            _ if got_a_job || state.last_woken > start => None,
            None => Some(FIRST_PAUSE),
            Some(pause) => Some((4 * pause).min(LONGEST_PAUSE)),
        };
        // This also puts it behind the other lanes of its priority, so that keys take turns.
        state.due = now + state.pause.unwrap_or_default();
    }

    /// Pauses a lane whose pull has failed.
    pub(super) fn note_failure(&mut self, lane: &Lane, now: Instant) {
        if let Some(state) = self.states.get_mut(lane) {
            (state.pause, state.due) = (Some(LONGEST_PAUSE), now + LONGEST_PAUSE);
        }
    }

    /// Forgets the other lanes, until a wakeup or a scan names them again.
    pub(super) fn retain(&mut self, is_wanted: impl Fn(&Lane) -> bool) {
        self.states.retain(|lane, _| is_wanted(lane));
    }

    pub(super) fn any_is_due(&self, now: Instant) -> bool {
        self.states.values().any(|state| state.due <= now)
    }

    /// When the first lane that is not yet due will be.
    pub(super) fn next_due(&self, now: Instant) -> Option<Instant> {
        self.states.values().map(|state| state.due).filter(|due| *due > now).min()
    }

    /// The lane to pull from, of those for which `find_room` finds room, and that room.
    ///
    /// It is the most urgent lane with new jobs. One recheck of a lane that is no less urgent may go before it.
    pub(super) fn choose<T>(
        &self,
        now: Instant,
        find_room: impl Fn(&Lane) -> Option<T>,
    ) -> Option<(Lane, T)> {
        let due = self.states.iter().filter(|(_, state)| state.due <= now);
        let (mut drained, mut fresh): (Vec<_>, Vec<_>) = due.partition(|(_, state)| state.pause.is_some());
        let with_room = |(lane, _): (&Lane, &LaneState)| find_room(lane).map(|room| (lane.clone(), room));
        fresh.sort_unstable_by_key(|(lane, state)| (Reverse(lane.priority), state.due));
        let fresh = fresh.into_iter().find_map(with_room);
        match &fresh {
            Some(_) if self.last_pull_was_a_recheck => return fresh,
            Some((best, _)) => drained.retain(|(lane, _)| lane.priority >= best.priority),
            None => {}
        }
        drained.sort_unstable_by_key(|(_, state)| state.due);
        drained.into_iter().find_map(with_room).or(fresh)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proofrack_engine::Priority::{self, Low, Normal, Urgent};

    const ROUND_TRIP: Duration = Duration::from_millis(20);

    fn lane(key: usize, priority: Priority) -> Lane {
        Lane { digest: key.to_string(), priority, version: 2 }
    }

    /// Makes so many pulls on a simulated clock, and returns their lanes.
    fn pull(
        lanes: &mut Lanes,
        now: &mut Instant,
        count: usize,
        has_job: impl Fn(&Lane) -> bool,
    ) -> Vec<Lane> {
        let pull_one = |_| {
            let start = *now;
            *now += ROUND_TRIP;
            let (lane, ()) = lanes.choose(start, |_| Some(()))?;
            lanes.note_pull(&lane, has_job(&lane), start, *now);
            Some(lane)
        };
        (0..count).filter_map(pull_one).collect()
    }

    #[test]
    fn a_thousand_lanes_of_running_urgent_jobs_keep_a_low_job_waiting_for_one_pull_at_most() {
        let (mut lanes, mut now) = (Lanes::default(), Instant::now());
        lanes.note_scan((0..1000).map(|key| (lane(key, Urgent), 1)).collect(), now);
        pull(&mut lanes, &mut now, 2000, |_| false);
        lanes.wake(lane(0, Low), now);
        assert!(pull(&mut lanes, &mut now, 2, |it| it.priority == Low).contains(&lane(0, Low)));
    }

    #[test]
    fn the_most_urgent_lanes_take_turns_and_a_backlog_does_not_stop_rechecks() {
        let (mut lanes, mut now) = (Lanes::default(), Instant::now());
        let all = [lane(0, Normal), lane(1, Normal), lane(2, Low), lane(3, Urgent)];
        lanes.note_scan(all.iter().map(|lane| (lane.clone(), 9)).collect(), now);
        let pulled = pull(&mut lanes, &mut now, 200, |it| it.priority != Urgent);
        let [first, second, low, urgent] = all.map(|lane| pulled.iter().filter(|it| **it == lane).count());
        assert!(pulled[0].priority == Urgent && low == 0 && first.abs_diff(second) <= 1);
        assert!((5..12).contains(&urgent), "{urgent}");
    }

    #[test]
    fn a_scan_forgets_empty_lanes_but_not_one_that_was_woken_meanwhile() {
        let (mut lanes, start) = (Lanes::default(), Instant::now());
        lanes.wake(lane(0, Urgent), start);
        lanes.wake(lane(1, Low), start + 2 * ROUND_TRIP);
        lanes.note_scan(HashMap::new(), start + ROUND_TRIP);
        assert_eq!(Vec::from_iter(lanes.states.into_keys()), [lane(1, Low)]);
    }
}
