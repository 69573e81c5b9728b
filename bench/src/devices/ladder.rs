//! Finds a size of launch that is long enough to time, and far too short for the system's watchdog,
//! which resets a device after two seconds on Windows.
//!
//! No fixed size will do: on a hot address, a retry loop takes time that is quadratic in the
//! invocations. So sizes are tried from a small one up, each [`STEP`] times the last.

use anyhow::{Context, Result};
use std::time::Duration;

pub(super) const STEP: u32 = 4;

/// The most that a caller should ask for. The next rung then takes at most `STEP²` times as long.
pub(super) const LONG: Duration = Duration::from_millis(25);

/// The first rung that takes `enough` time, or else the last.
pub(super) fn climb<R: Copy>(
    rungs: impl IntoIterator<Item = R>,
    enough: Duration,
    mut time: impl FnMut(R) -> Result<Duration>,
) -> Result<R> {
    let mut last = None;
    for rung in rungs {
        last = Some(rung);
        // One slow run may have compiled the kernel, or waited for the display.
        if time(rung)? >= enough && time(rung)? >= enough {
            break;
        }
    }
    last.context("there is no size to try")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes() -> impl Iterator<Item = u64> {
        (0..12).map(|n| u64::from(STEP).pow(n))
    }

    #[test]
    fn quadratic_work_stays_far_from_the_watchdog() {
        for nanoseconds in [1, 7, 23, 900] {
            let time = |size: u64| {
                let time = Duration::from_nanos(nanoseconds * size * size);
                assert!(time < Duration::from_millis(400), "a launch of {time:?}");
                Ok(time)
            };
            assert!(time(climb(sizes(), LONG, time).unwrap()).unwrap() >= LONG);
        }
    }

    #[test]
    fn one_slow_run_does_not_end_the_climb() {
        let mut first = Some(LONG);
        let time = |_| Ok(first.take().unwrap_or_default());
        assert_eq!(climb(sizes(), LONG, time).ok(), sizes().last());
    }
}
