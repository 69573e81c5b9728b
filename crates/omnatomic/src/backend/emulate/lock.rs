//! A spin lock that lanes in lock step can share.

use core::mem::MaybeUninit;

use crate::backend::subgroup::{Lanes, Mask};
use crate::backend::together::together;
use crate::backend::{Place, with_guarded};
use crate::order::{Acquire, Relaxed, Release};

pub(crate) const FREE: u32 = 0;
const HELD: u32 = 1;

/// Unlocks when dropped, so also on unwind.
struct Guard<P: Place<Bits = u32>>(P);

impl<P: Place<Bits = u32>> Drop for Guard<P> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.store(FREE, Release);
    }
}

/// Lends `data` to `critical`, holding the lock in `word`.
///
/// A lane that left the loop with the lock would wait there for its neighbours, which wait for the
/// lock. So the critical section lies inside the loop, and the loop ends on a vote, which stops the
/// compiler from moving the section out.
///
/// # Safety
/// `data` holds a valid `T`, and is accessed only under this lock.
#[inline(always)]
pub(crate) unsafe fn run<L: Lanes, P: Place<Bits = u32>, T: Copy, R>(
    word: P,
    data: *mut T,
    critical: impl FnOnce(&mut T) -> R,
) -> R {
    // The closure is called through a copy, so the original must not be dropped. rust-gpu cannot
    // wrap a closure, but it never unwinds, so there it is enough to forget it at the end.
    #[cfg(not(target_arch = "spirv"))]
    let original = &*core::mem::ManuallyDrop::new(critical);
    #[cfg(target_arch = "spirv")]
    let original = &critical;
    // With two words, since rust-gpu cannot unwrap a `MaybeUninit` of size zero, and takes a `bool`
    // for a byte in one that is small enough for registers.
    let mut result = MaybeUninit::uninit();

    let lanes = L::here();
    let mut waiting = true;
    let mut seen = FREE;
    let mut losses = 0_u32;
    loop {
        if waiting {
            if seen == FREE && word.swap(HELD, Acquire) == FREE {
                let _guard = Guard(word);
                waiting = false;
                // SAFETY: the lock is held, and this runs once.
                result = MaybeUninit::new((
                    unsafe { with_guarded(data, core::ptr::read(original)) },
                    0_u32,
                    0_u32,
                ));
            } else {
                // The holder may be an invocation that shares this thread.
                #[cfg(not(gpu))]
                crate::backend::backoff();
                // Waiters only read until the lock looks free.
                seen = word.back_off(word.load(Relaxed), losses, Relaxed);
                losses = losses.wrapping_add(1);
            }
        }
        if const { cfg!(target_arch = "spirv") } {
            // A build may have no vote, so hide from the driver which lanes are leaving. The word's
            // upper bits are always clear, but it cannot know that.
            waiting = word.load(Relaxed) >> 1 != waiting as u32;
        }
        if together!(lanes.ballot(waiting)).is_empty() {
            break;
        }
    }

    #[cfg(target_arch = "spirv")]
    core::mem::forget(critical);
    // SAFETY: the loop ends only once this lane has had its turn.
    unsafe { result.assume_init() }.0
}
