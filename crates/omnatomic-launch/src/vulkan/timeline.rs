//! Events on a queue that runs in order. One is a count of submissions, so it costs the driver nothing.

use crate::driver::Handle;
use std::collections::HashMap;
use std::time::Duration;

#[derive(Default)]
pub(super) struct Timeline {
    submitted: u64,
    finished: u64,
    /// The time that the finished submissions took.
    clock: Duration,
    events: HashMap<Handle, Reading>,
}

#[derive(Default)]
struct Reading {
    /// How many live events have this count.
    holders: usize,
    clock: Duration,
}

impl Timeline {
    pub(super) fn submit(&mut self) {
        self.submitted += 1;
    }

    pub(super) fn finish(&mut self, time: Duration) {
        self.finished += 1;
        self.clock += time;
        if let Some(reading) = self.events.get_mut(&self.finished) {
            reading.clock = self.clock;
        }
    }

    pub(super) fn record(&mut self) -> Handle {
        let reading = self.events.entry(self.submitted).or_default();
        reading.holders += 1;
        reading.clock = self.clock;
        self.submitted
    }

    pub(super) fn forget(&mut self, event: Handle) {
        let reading = self.events.get_mut(&event).expect("the event is live");
        reading.holders -= 1;
        if reading.holders == 0 {
            self.events.remove(&event);
        }
    }

    pub(super) fn is_done(&self, event: Handle) -> bool {
        event <= self.finished
    }

    pub(super) fn between(&self, start: Handle, end: Handle) -> Duration {
        let clock = |event| self.events[&event].clock;
        clock(end).saturating_sub(clock(start))
    }
}
