//! `wait` and the types of `sync`. A thread waits only for its own workgroup, or for a workgroup that
//! is running.

use omnatomic::order::{Acquire, Relaxed, Release};
use omnatomic::scope::Device;
use omnatomic::space::Global;
use omnatomic::sync::{Barrier, Latch, Semaphore};
use omnatomic::{Atomic, backoff, workgroup};

use super::GROUP;

/// What the last invocation of a workgroup raises the flag to.
pub const RAISED: u32 = 7;
/// How often the barrier and the semaphore are used.
pub const ROUNDS: u32 = 3;

/// What is waited on, and what an invocation then reports.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Wait {
    /// The flag. It reports that, plus a count of one that was written first.
    Flag,
    /// The latch. It reports the count of arrivals.
    Latch,
    /// The barrier. It reports the sum, over the rounds, of the count of arrivals.
    Barrier,
    /// The first workgroup's semaphore, by one invocation of each. They count without an atomic add.
    Semaphore,
}

/// What a workgroup shares.
#[repr(C)]
pub struct Meeting {
    count: Atomic<u32, Device, Global>,
    flag: Atomic<u32, Device, Global>,
    latch: Latch<Device, Global>,
    barrier: Barrier<Device, Global>,
    semaphore: Semaphore<Device, Global>,
}

/// A [`Meeting`] as it starts, by the layouts that the library documents.
pub const MEETING: [u32; size_of::<Meeting>() / 4] = [0, 0, GROUP, 0, GROUP, 1];

/// Vulkan does not promise that a subgroup runs while another polls, and lavapipe's do not. So there
/// the wait that follows has nothing left to wait for.
#[inline(always)]
fn let_all_signal() {
    if const { cfg!(target_arch = "spirv") } {
        // SAFETY: the test is the launch's, and every invocation has an element of `seen`.
        unsafe { workgroup::barrier() };
    }
}

#[inline(always)]
fn meet(barrier: &Barrier<Device, Global>) {
    let arrival = barrier.arrive();
    let_all_signal();
    barrier.wait(arrival);
}

kernel! {
    /// Carries out a [`Wait`].
    pub fn waits<128>(at: Invocation, wait: u32, meetings: &[Meeting], seen: &mut u32) {
        let own = &meetings[at.group as usize];
        let first = &meetings[0];
        let mut round = 0;
        // With `else`, these barriers would look like copies of one in the arms of a branch.
        if wait == Wait::Flag as u32 {
            if at.local == GROUP - 1 {
                own.count.store(1, Relaxed);
                own.flag.store(RAISED, Release);
                own.flag.notify_all();
            }
            let_all_signal();
            *seen = own.flag.wait(0, Acquire) + own.count.load(Relaxed);
        }
        if wait == Wait::Latch as u32 {
            own.count.inc(Relaxed);
            own.latch.count_down(1);
            let_all_signal();
            own.latch.wait();
            *seen = own.count.load(Relaxed);
        }
        if wait == Wait::Barrier as u32 {
            while round < ROUNDS {
                own.count.inc(Relaxed);
                meet(&own.barrier);
                *seen += own.count.load(Relaxed);
                meet(&own.barrier);
                round += 1;
            }
        }
        if wait == Wait::Semaphore as u32 && at.local == 0 {
            while round < ROUNDS {
                first.semaphore.acquire();
                let count = first.count.load(Relaxed);
                backoff();
                first.count.store(count + 1, Relaxed);
                first.semaphore.release(1);
                round += 1;
            }
        }
    }
}
