//! Sleeping and waking, and the latch, barrier and semaphore on them, under loom. A lost wake-up
//! leaves a thread asleep for ever, which loom reports as a deadlock.

use std::cell::Cell;
use std::sync::Arc;
use std::vec::Vec;

use loom::cell::UnsafeCell;
use loom::sync::atomic::AtomicU32;
use loom::thread;

use super::orderings::Word;
use crate::access::Access;
use crate::backend::emulate::sync::{barrier, latch, semaphore};
use crate::backend::{Codes, Instruction, Place, Wake};
use crate::order::{Acquire, LoadOrder, Order, Release};
use bucket::Bucket;

#[path = "../../cpu/sleep/bucket.rs"]
mod bucket;

mod parts {
    pub(super) use loom::sync::atomic::AtomicUsize;
    pub(super) use loom::sync::{Condvar, Mutex};

    pub(super) fn fence(order: core::sync::atomic::Ordering) {
        if super::FAULT.get() != Some(super::Fault::NoFence) {
            loom::sync::atomic::fence(order);
        }
    }
}

/// What a control breaks.
#[derive(Clone, Copy, PartialEq)]
enum Fault {
    /// The bucket's fences do nothing.
    NoFence,
    /// Each notification wakes one thread, however many it asks for.
    WakesOne,
}

// loom runs a whole model on the test's own thread.
std::thread_local!(static FAULT: Cell<Option<Fault>> = const { Cell::new(None) });

/// Two words that have one bucket, and plain data.
struct Shared {
    words: [AtomicU32; 2],
    bucket: Bucket,
    data: UnsafeCell<u32>,
}

// SAFETY: loom checks each access to `data`.
unsafe impl Sync for Shared {}

impl Shared {
    fn word(&self, address: usize) -> Sleepy<'_> {
        Sleepy {
            word: Word(&self.words[address]),
            bucket: &self.bucket,
            address,
        }
    }

    fn cell(&self, address: usize) -> Access<u32, Sleepy<'_>> {
        // SAFETY: any bits are a `u32`.
        unsafe { Access::new(self.word(address)) }
    }

    fn bump(&self) {
        // SAFETY: loom checks this access.
        self.data.with_mut(|data| unsafe { *data += 1 });
    }

    fn read(&self) -> u32 {
        // SAFETY: loom checks this access.
        self.data.with(|data| unsafe { *data })
    }
}

/// A word whose waiters go to sleep at once.
#[derive(Clone, Copy)]
struct Sleepy<'a> {
    word: Word<'a, true>,
    bucket: &'a Bucket,
    address: usize,
}

impl Place for Sleepy<'_> {
    type Bits = u32;

    const DIRECT: Codes = Word::<true>::DIRECT;

    fn load(self, order: impl LoadOrder) -> u32 {
        self.word.load(order)
    }

    fn store(self, value: u32, order: impl Order) {
        self.word.store(value, order);
    }

    fn swap(self, value: u32, order: impl Order) -> u32 {
        self.word.swap(value, order)
    }

    fn compare_exchange(
        self,
        current: u32,
        new: u32,
        success: impl Order,
        failure: impl LoadOrder,
    ) -> Result<u32, u32> {
        self.word.compare_exchange(current, new, success, failure)
    }

    fn fetch<I: Instruction>(self, operand: u32, order: impl Order) -> u32 {
        self.word.fetch::<I>(operand, order)
    }

    fn wait_until(self, mut done: impl FnMut() -> bool) {
        self.bucket.sleep_until(self.address, &mut done);
    }

    fn notify(self, wake: Wake) {
        let wakes_one = FAULT.get() == Some(Fault::WakesOne);
        self.bucket
            .notify(self.address, if wakes_one { 1 } else { wake.0 });
    }
}

/// Explores `threads` side by side, with both words at `first`. Each must return.
fn explore(fault: Option<Fault>, first: u32, threads: &'static [fn(&Shared)]) {
    FAULT.set(fault);
    let mut model = loom::model::Builder::new();
    // There are too many schedules for all to be tried.
    model.preemption_bound = Some(if threads.len() > 2 { 2 } else { 3 });
    model.check(move || {
        // Not loom's `Arc`, whose drop would panic again after a deadlock.
        let shared = Arc::new(Shared {
            words: [first; 2].map(AtomicU32::new),
            bucket: Bucket {
                present: parts::AtomicUsize::new(0),
                queue: parts::Mutex::new(Vec::new()),
            },
            data: UnsafeCell::new(0),
        });
        let spawn = |&run: &fn(&Shared)| {
            let shared = shared.clone();
            thread::spawn(move || run(&shared))
        };
        let others = Vec::from_iter(threads[1..].iter().map(spawn));
        threads[0](&shared);
        others.into_iter().for_each(|other| other.join().unwrap());
    });
}

fn raise<const ADDRESS: usize>(shared: &Shared) {
    shared.cell(ADDRESS).store(7, Release);
    shared.cell(ADDRESS).notify(Wake::ONE);
}

fn watch<const ADDRESS: usize>(shared: &Shared) {
    assert_eq!(shared.cell(ADDRESS).wait(0, Acquire), 7);
}

#[test]
fn no_wake_up_is_lost() {
    explore(None, 0, &[watch::<0>, raise::<0>]);
    explore(None, 0, &[raise::<0>, watch::<0>]);
}

#[test]
#[should_panic = "deadlock"]
fn control_without_the_fences_a_wake_up_is_lost() {
    explore(Some(Fault::NoFence), 0, &[watch::<0>, raise::<0>]);
}

#[test]
fn a_sleeper_on_another_address_does_not_use_up_a_wake_up() {
    const THREADS: &[fn(&Shared)] = &[
        watch::<1>,
        |shared| {
            watch::<0>(shared);
            raise::<1>(shared);
        },
        raise::<0>,
    ];
    explore(None, 0, THREADS);
}

#[test]
fn a_latch_opens_for_all_and_orders() {
    fn pass(shared: &Shared) {
        latch::count_down(shared.word(0), 1);
        latch::wait(shared.word(0));
        assert_eq!(shared.read(), 1);
    }
    const THREADS: &[fn(&Shared)] = &[pass, pass, |shared| {
        shared.bump();
        latch::count_down(shared.word(0), 1);
    }];
    explore(None, 3, THREADS);
}

#[test]
fn a_barrier_orders_each_meeting() {
    fn meet(shared: &Shared) {
        barrier::wait(shared.word(0), barrier::arrive(shared.word(0), 2));
    }
    const THREADS: &[fn(&Shared)] = &[
        |shared| {
            shared.bump();
            meet(shared);
            meet(shared);
            assert_eq!(shared.read(), 2);
        },
        |shared| {
            meet(shared);
            shared.bump();
            meet(shared);
        },
    ];
    explore(None, 0, THREADS);
}

#[test]
fn a_semaphore_of_one_excludes_and_orders() {
    fn enter(shared: &Shared) {
        semaphore::acquire(shared.word(0));
        shared.bump();
        semaphore::release(shared.word(0), 1);
    }
    explore(None, 1, &[enter, enter]);
}

const TWO_PERMITS_AT_ONCE: &[fn(&Shared)] = &[
    |shared| semaphore::acquire(shared.word(0)),
    |shared| semaphore::acquire(shared.word(0)),
    |shared| semaphore::release(shared.word(0), 2),
];

#[test]
fn two_permits_wake_two_threads() {
    explore(None, 0, TWO_PERMITS_AT_ONCE);
}

#[test]
#[should_panic = "deadlock"]
fn control_waking_one_for_two_permits_strands_the_other() {
    explore(Some(Fault::WakesOne), 0, TWO_PERMITS_AT_ONCE);
}
