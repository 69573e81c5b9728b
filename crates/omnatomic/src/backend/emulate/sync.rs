//! The latch, the barrier and the semaphore, each on one word that can be waited on.

use crate::access::Of;
use crate::backend::{Place, Wake};
use crate::op;
use crate::order::{Acquire, Relaxed, Release};

type Add = Of<op::Add, u32>;
type Sub = Of<op::Sub, u32>;

pub(crate) mod latch {
    use super::*;

    #[inline(always)]
    #[track_caller]
    pub(crate) fn count_down(count: impl Place<Bits = u32>, n: u32) {
        if const { cfg!(gpu) } {
            // Nobody sleeps, so there is no need to hear back.
            return count.reduce::<Sub>(n, Release);
        }
        let before = count.fetch::<Sub>(n, Release);
        debug_assert!(n <= before, "the latch was counted down past zero");
        if before == n {
            count.notify(Wake::ALL);
        }
    }

    #[inline(always)]
    pub(crate) fn is_open(count: impl Place<Bits = u32>) -> bool {
        count.load(Acquire) == 0
    }

    #[inline(always)]
    pub(crate) fn wait(count: impl Place<Bits = u32>) {
        count.wait_until(move || is_open(count));
    }
}

/// The word's top bit flips at the end of each meeting, and the rest counts the arrivals.
pub(crate) mod barrier {
    use super::*;

    const PHASE: u32 = 1 << 31;

    #[inline(always)]
    #[track_caller]
    pub(crate) const fn checked(threads: u32) -> u32 {
        assert!(
            threads != 0 && threads < PHASE,
            "a barrier is for at least 1 thread, and fewer than 2^31"
        );
        threads
    }

    /// Returns the phase to wait out.
    #[inline(always)]
    pub(crate) fn arrive(state: impl Place<Bits = u32>, threads: u32) -> u32 {
        let before = state.fetch::<Add>(1, Release);
        if (before & !PHASE) + 1 == threads {
            // A read-modify-write continues every arrival's release, so it needs no ordering.
            state.reduce::<Add>(PHASE - threads, Relaxed);
            state.notify(Wake::ALL);
        }
        before & PHASE
    }

    /// The last to arrive comes here too. Were it to go by another way, lanes in lock step could
    /// wait for it before it had its turn.
    #[inline(always)]
    pub(crate) fn wait(state: impl Place<Bits = u32>, phase: u32) {
        state.wait_until(move || state.load(Acquire) & PHASE != phase);
    }
}

pub(crate) mod semaphore {
    use super::*;

    #[inline(always)]
    #[allow(clippy::redundant_pattern_matching, reason = "rust-gpu needs a match")]
    pub(crate) fn try_acquire(permits: impl Place<Bits = u32>) -> bool {
        let take = |free| if free == 0 { None } else { Some(free - 1) };
        matches!(permits.try_update(Acquire, Relaxed, take), Ok(_))
    }

    #[inline(always)]
    pub(crate) fn acquire(permits: impl Place<Bits = u32>) {
        permits.wait_until(move || try_acquire(permits));
    }

    #[inline(always)]
    pub(crate) fn release(permits: impl Place<Bits = u32>, n: u32) {
        permits.reduce::<Add>(n, Release);
        permits.notify(Wake(n));
    }
}
