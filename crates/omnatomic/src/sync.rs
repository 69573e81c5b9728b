//! Latches, barriers and semaphores, as in C++20 and libcu++.
//!
//! Each is one or two `u32`s, with a [scope](crate::scope) and a [space](crate::space) as a cell has,
//! so a kernel can take one in a buffer or keep one in workgroup memory. They block as
//! [`Atomic::wait`] does, and share its limits on forward progress.
//!
//! ```
//! use omnatomic::{Atomic, order::Relaxed, sync::Latch};
//!
//! let (total, done) = (Atomic::new(0), Latch::new(2));
//! std::thread::scope(|threads| {
//!     for part in [40, 2] {
//!         let (total, done) = (&total, &done);
//!         threads.spawn(move || {
//!             total.add(part, Relaxed);
//!             done.count_down(1);
//!         });
//!     }
//!     done.wait();
//!     assert_eq!(total.load(Relaxed), 42);
//! });
//! ```

use core::fmt;

use crate::Atomic;
use crate::backend::emulate::sync::{barrier, latch, semaphore};
use crate::order::Relaxed;
use crate::scope::{Device, Scope};
use crate::space::{Generic, Space};

/// A count that threads take down, and wait on until it is zero.
///
/// Its layout is that count, a `u32`.
#[repr(transparent)]
pub struct Latch<S = Device, M = Generic> {
    count: Atomic<u32, S, M>,
}

impl Latch {
    /// A latch that opens once `count` has been counted down.
    #[inline(always)]
    pub const fn new(count: u32) -> Self {
        Self {
            count: Atomic::new(count),
        }
    }
}

impl<S: Scope, M: Space> Latch<S, M> {
    /// Starts again from `count`, as a latch in workgroup memory first must. Order its other uses
    /// before or after this, as by a barrier.
    #[inline(always)]
    pub fn reset(&self, count: u32) {
        self.count.store(count, Relaxed);
    }

    /// Takes `n` from the count, and releases. If less than `n` is left, a debug build panics, and
    /// any other never opens.
    #[inline(always)]
    #[track_caller]
    pub fn count_down(&self, n: u32) {
        latch::count_down(self.count.place(), n);
    }

    /// Whether the count is zero. If so, it acquires.
    #[inline(always)]
    pub fn try_wait(&self) -> bool {
        latch::is_open(self.count.place())
    }

    /// Waits until the count is zero, and acquires.
    #[inline(always)]
    pub fn wait(&self) {
        latch::wait(self.count.place());
    }

    /// [`count_down`](Self::count_down), then [`wait`](Self::wait).
    #[inline(always)]
    #[track_caller]
    pub fn arrive_and_wait(&self, n: u32) {
        self.count_down(n);
        self.wait();
    }
}

/// A meeting of a fixed number of threads, which can be held again and again.
///
/// What any of them did before it arrived is seen by all once they have waited. Exactly that number
/// must arrive at each meeting. Unlike [`workgroup::barrier`](crate::workgroup::barrier), they may
/// be any threads of the scope, at any places in the code.
///
/// Its layout is two `u32`s: one that starts at zero, then the number of threads.
#[repr(C)]
pub struct Barrier<S = Device, M = Generic> {
    state: Atomic<u32, S, M>,
    threads: Atomic<u32, S, M>,
}

/// One thread's arrival at a [`Barrier`].
#[derive(Debug)]
#[must_use = "a thread must wait for a meeting to end before it arrives at the next"]
pub struct Arrival(u32);

impl Barrier {
    /// A barrier for `threads` threads.
    ///
    /// # Panics
    /// If `threads` is 0, or 2³¹ or more.
    #[inline(always)]
    #[track_caller]
    pub const fn new(threads: u32) -> Self {
        Self {
            state: Atomic::new(0),
            threads: Atomic::new(barrier::checked(threads)),
        }
    }
}

impl<S: Scope, M: Space> Barrier<S, M> {
    /// Starts again with `threads` threads, as a barrier in workgroup memory first must. Order its
    /// other uses before or after this, as by a workgroup's barrier.
    ///
    /// # Panics
    /// As [`new`](Barrier::new) does.
    #[inline(always)]
    #[track_caller]
    pub fn reset(&self, threads: u32) {
        self.threads.store(barrier::checked(threads), Relaxed);
        self.state.store(0, Relaxed);
    }

    /// Arrives without waiting, so that the caller can do other work meanwhile.
    #[inline(always)]
    pub fn arrive(&self) -> Arrival {
        Arrival(barrier::arrive(
            self.state.place(),
            self.threads.load(Relaxed),
        ))
    }

    /// Waits until all threads have arrived at the meeting of `arrival`.
    #[inline(always)]
    pub fn wait(&self, arrival: Arrival) {
        barrier::wait(self.state.place(), arrival.0);
    }

    /// [`arrive`](Self::arrive), then [`wait`](Self::wait).
    #[inline(always)]
    pub fn arrive_and_wait(&self) {
        self.wait(self.arrive());
    }
}

/// A number of permits that threads take and give back.
///
/// Lanes in lock step leave [`acquire`](Self::acquire) together, so on AMD, Vulkan and NVIDIA's chips
/// before sm_70, let one lane of a subgroup acquire for all.
///
/// Its layout is the number of free permits, a `u32`.
#[repr(transparent)]
pub struct Semaphore<S = Device, M = Generic> {
    permits: Atomic<u32, S, M>,
}

impl Semaphore {
    /// A semaphore with `permits` free.
    #[inline(always)]
    pub const fn new(permits: u32) -> Self {
        Self {
            permits: Atomic::new(permits),
        }
    }
}

impl<S: Scope, M: Space> Semaphore<S, M> {
    /// Starts again with `permits` free, as a semaphore in workgroup memory first must. Order its
    /// other uses before or after this, as by a barrier.
    #[inline(always)]
    pub fn reset(&self, permits: u32) {
        self.permits.store(permits, Relaxed);
    }

    /// Takes a permit if one is free, and then acquires. It never fails while one is.
    #[inline(always)]
    #[must_use]
    pub fn try_acquire(&self) -> bool {
        semaphore::try_acquire(self.permits.place())
    }

    /// Waits for a permit, takes it, and acquires. Waiters are served in no particular order.
    #[inline(always)]
    pub fn acquire(&self) {
        semaphore::acquire(self.permits.place());
    }

    /// Adds `n` permits, and releases. No more than `u32::MAX` may be free at once.
    #[inline(always)]
    pub fn release(&self, n: u32) {
        semaphore::release(self.permits.place(), n);
    }
}

macro_rules! debug {
    ($($name:ident.$field:ident)*) => {$(
        impl<S: Scope, M: Space> fmt::Debug for $name<S, M> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).field(stringify!($field), &self.$field).finish()
            }
        }
    )*};
}

debug!(Latch.count Barrier.threads Semaphore.permits);
