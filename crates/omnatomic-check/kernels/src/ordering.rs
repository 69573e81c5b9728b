//! Litmus tests for orderings. Nobody waits for ever, since a partner may not be running yet.

use omnatomic::order::{AcqRel, Acquire, Relaxed, Release};
use omnatomic::scope::{Device, Scope, Workgroup};
use omnatomic::space::{Global, Shared, Space};
use omnatomic::{Atomic, fence, workgroup};

use super::GROUP;

/// What a writer writes.
pub const MESSAGE: u32 = 42;
/// What a reader reports when the flag stayed down.
pub const UNSEEN: u32 = u32::MAX;
const POLLS: u32 = 8;

/// How a flag is raised and read.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Handover {
    /// A releasing store and an acquiring load.
    StoreLoad,
    /// A releasing swap and an acquiring `fetch_or`.
    Modify,
    /// Relaxed accesses, with a fence on each side.
    Fences,
}

/// The invocation that `index` is paired with, among `count`. It is in the next workgroup or
/// subgroup on a GPU, and on another thread on a CPU.
#[inline(always)]
pub fn partner(index: usize, count: usize) -> usize {
    let group = GROUP as usize;
    index ^ 1 ^ if count > group { group } else { group / 2 }
}

#[inline(always)]
fn send<S: Scope + Default, M: Space>(
    handover: u32,
    data: &Atomic<u32, S, M>,
    flag: &Atomic<u32, S, M>,
) {
    data.store(MESSAGE, Relaxed);
    if handover == Handover::StoreLoad as u32 {
        flag.store(1, Release);
    } else if handover == Handover::Modify as u32 {
        flag.swap(1, AcqRel);
    } else {
        fence(Release, S::default());
        flag.store(1, Relaxed);
    }
}

#[inline(always)]
fn receive<S: Scope + Default, M: Space>(
    handover: u32,
    data: &Atomic<u32, S, M>,
    flag: &Atomic<u32, S, M>,
) -> u32 {
    // Draws the old value into any cache that could go stale.
    data.load(Relaxed);
    let mut raised = 0;
    let mut polls = 0;
    while raised == 0 && polls < POLLS {
        polls += 1;
        raised = if handover == Handover::StoreLoad as u32 {
            flag.load(Acquire)
        } else if handover == Handover::Modify as u32 {
            flag.fetch_or(0, Acquire)
        } else {
            let raised = flag.load(Relaxed);
            fence(Acquire, S::default());
            raised
        };
    }
    if raised == 0 {
        UNSEEN
    } else {
        data.load(Relaxed)
    }
}

kernel! {
    /// Each invocation sends a message, then looks for its partner's. The flags follow the data.
    pub fn messages_global<128>(
        at: Invocation, handover: u32, cells: &[Atomic<u32, Device, Global>], seen: &mut u32
    ) {
        let own = at.index() as usize;
        let count = at.count() as usize;
        let other = partner(own, count);
        send(handover, &cells[own], &cells[count + own]);
        *seen = receive(handover, &cells[other], &cells[count + other]);
    }

    /// The same within each workgroup's memory.
    pub fn messages_shared<128>(at: Invocation, handover: u32, _cells: &[u32], seen: &mut u32)
    shared(tile: [Atomic<u32, Workgroup, Shared>; 256]) {
        let own = at.local as usize;
        let count = GROUP as usize;
        let other = partner(own, count);
        tile[own].store(0, Relaxed);
        tile[count + own].store(0, Relaxed);
        // SAFETY: every invocation has an element of `seen`, so all come here.
        unsafe { workgroup::barrier() };
        send(handover, &tile[own], &tile[count + own]);
        *seen = receive(handover, &tile[other], &tile[count + other]);
    }

    /// Each invocation writes its cell, then reads its partner's. One of the two must see the other.
    #[cfg(not(target_arch = "spirv"))]
    pub fn store_buffering<128>(
        at: Invocation, _unused: u32, cells: &[Atomic<u32, omnatomic::scope::System>], seen: &mut u32
    ) {
        use omnatomic::order::SeqCst;
        let own = at.index() as usize;
        cells[own].store(MESSAGE, SeqCst);
        *seen = cells[partner(own, at.count() as usize)].load(SeqCst);
    }
}
