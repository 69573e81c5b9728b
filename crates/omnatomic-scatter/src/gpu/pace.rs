//! Sizes launches so that each ends long before a system's watchdog would reset the GPU, which
//! Windows does after two seconds.
//!
//! Atomics on one address take turns. Instructions then cost time in proportion to their number, but
//! retry loops in proportion to its square, since each winner sends all the others round again. So a
//! launch is short even if all of it meets in one cell. That makes those of retry loops very small,
//! so a call that may wait sizes each further one by the time that the last took.

use omnatomic_launch::Target;
use std::time::Duration;

/// The time that a launch aims at. It leaves room for data that turns forty times slower.
const AIM: Duration = Duration::from_millis(50);
const MAX_GROWTH: f64 = 16.0;
const MIN_VALUES: usize = 1 << 12;

/// How a kernel updates a cell in a buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Update {
    Instruction,
    Loop,
}

#[derive(Clone, Copy)]
pub(super) struct Pace {
    /// The most values in the next launch.
    pub(super) values: usize,
    most: usize,
}

impl Pace {
    /// For a kernel that makes up to `updates` for each value.
    pub(super) fn new(update: Update, updates: usize, target: &Target) -> Self {
        let (first, most) = match target {
            _ if update == Update::Loop => (1 << 14, 1 << 22),
            Target::Ptx { .. } => (1 << 24, 1 << 24),
            // It may be a small, integrated GPU.
            _ => (1 << 22, 1 << 22),
        };
        Self {
            values: first / updates,
            most: most / updates,
        }
    }

    /// Whether the time of a launch could allow a larger one.
    pub(super) fn can_grow(self) -> bool {
        self.values < self.most
    }

    /// The pace once a launch of `values` has taken `time`.
    pub(super) fn after(self, values: usize, time: Duration) -> Self {
        let room = AIM.div_duration_f64(time);
        let next = if room < 1.0 {
            (values as f64 * room) as usize
        } else {
            // A launch cut short by the end of a buffer is no reason to slow down.
            ((values as f64 * room.sqrt().min(MAX_GROWTH)) as usize).max(self.values)
        };
        Self {
            values: next.clamp(MIN_VALUES, self.most),
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The launches of a pass over 2^26 values, and the longest, if `n` values take `seconds(n)`.
    fn pass(update: Update, seconds: impl Fn(f64) -> f64) -> (usize, f64) {
        let mut pace = Pace::new(
            update,
            1,
            &Target::SpirV {
                features: [].into(),
            },
        );
        let (mut left, mut launches, mut longest) = (1usize << 26, 0, 0f64);
        while left > 0 {
            let values = pace.values.min(left);
            let time = seconds(values as f64);
            pace = pace.after(values, Duration::from_secs_f64(time));
            (left, launches, longest) = (left - values, launches + 1, longest.max(time));
        }
        (launches, longest)
    }

    #[test]
    fn one_hot_cell_never_makes_a_long_launch() {
        let retries = |n: f64| n * n * 1e-9;
        assert!(pass(Update::Loop, retries).1 < 0.5);
        assert!(pass(Update::Instruction, |n| n * 1e-7).1 < 0.5);
        // Retry loops at the pace of instructions would be reset.
        assert!(pass(Update::Instruction, retries).1 > 2.0);
    }

    #[test]
    fn a_fast_device_gets_few_launches() {
        let fast = |n: f64| 1e-5 + n * 1e-10;
        assert_eq!(pass(Update::Loop, fast).0, 18);
    }
}
