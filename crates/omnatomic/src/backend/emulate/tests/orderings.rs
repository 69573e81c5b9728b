//! The retry loop, the sub-word emulation and the lock, under every interleaving and reordering that
//! loom can find. Each has a weakened control that it must catch.

use loom::cell::UnsafeCell;
use loom::sync::Arc;
use loom::sync::atomic::AtomicU32;
use loom::thread;

use crate::backend::emulate::{Subword, lock};
use crate::backend::{Active, Code, Codes, Instruction, Place};
use crate::order::{Acquire, LoadOrder, Order, Relaxed, Release};
use core::sync::atomic::Ordering;

/// With `ORDERED` false it drops every ordering, as `core` does on NVPTX.
#[derive(Clone, Copy)]
pub(super) struct Word<'a, const ORDERED: bool>(pub(super) &'a AtomicU32);

impl<const ORDERED: bool> Word<'_, ORDERED> {
    fn kept(order: impl Order) -> Ordering {
        if ORDERED {
            order.get()
        } else {
            Ordering::Relaxed
        }
    }
}

impl<const ORDERED: bool> Place for Word<'_, ORDERED> {
    type Bits = u32;

    const DIRECT: Codes = Codes::of(&[Code::Add, Code::Sub, Code::And]);

    fn load(self, order: impl LoadOrder) -> u32 {
        self.0.load(Self::kept(order))
    }

    fn store(self, value: u32, order: impl Order) {
        // loom does not order a plain store against a racing swap, and so never sees an unlock.
        self.swap(value, order);
    }

    fn swap(self, value: u32, order: impl Order) -> u32 {
        self.0.swap(value, Self::kept(order))
    }

    fn compare_exchange(
        self,
        current: u32,
        new: u32,
        success: impl Order,
        failure: impl LoadOrder,
    ) -> Result<u32, u32> {
        self.0
            .compare_exchange(current, new, Self::kept(success), Self::kept(failure))
    }

    fn fetch<I: Instruction>(self, operand: u32, order: impl Order) -> u32 {
        match I::CODE {
            Code::Add => self.0.fetch_add(operand, Self::kept(order)),
            Code::Sub => self.0.fetch_sub(operand, Self::kept(order)),
            _ => self.0.fetch_and(operand, Self::kept(order)),
        }
    }

    fn back_off(self, _: u32, _: u32, order: impl LoadOrder) -> u32 {
        thread::yield_now();
        self.load(order)
    }
}

struct Shared {
    word: AtomicU32,
    data: UnsafeCell<u32>,
}

impl Shared {
    fn byte<const ORDERED: bool>(&self, index: u32) -> Subword<Word<'_, ORDERED>, u8> {
        Subword::new(Word(&self.word), 8 * index)
    }

    /// Adds one to the plain data, and returns what it held. loom fails the test on a data race.
    fn bump(&self) -> u32 {
        // SAFETY: loom checks this access.
        self.data
            .with_mut(|data| unsafe { data.replace(*data + 1) })
    }
}

/// Explores `a` beside `b`, from `word`, and checks the word that they leave.
fn race(word: u32, a: fn(&Shared), b: fn(&Shared), expected: u32) {
    // loom misses some schedules that start with a load, so each side gets to go first.
    for (first, second) in [(a, b), (b, a)] {
        loom::model(move || {
            let shared = Arc::new(Shared {
                word: AtomicU32::new(word),
                data: UnsafeCell::new(0),
            });
            let other = thread::spawn({
                let shared = shared.clone();
                move || second(&shared)
            });
            first(&shared);
            other.join().unwrap();
            assert_eq!(
                shared.word.load(Ordering::Relaxed),
                expected,
                "wrong final word"
            );
        });
    }
}

#[test]
fn the_retry_loop_loses_no_update() {
    let triple = |s: &Shared| _ = Word::<true>(&s.word).update(Relaxed, Relaxed, |x| 3 * x);
    race(1, triple, triple, 9);
}

#[test]
#[should_panic = "wrong final word"]
fn control_a_load_then_a_store_loses_one() {
    let triple =
        |s: &Shared| Word::<true>(&s.word).store(3 * Word::<true>(&s.word).load(Relaxed), Relaxed);
    race(1, triple, triple, 9);
}

#[test]
fn a_subword_exchange_is_strong_while_a_neighbour_changes() {
    race(
        0x0000_bbaa,
        |s| {
            assert_eq!(
                s.byte::<true>(0)
                    .compare_exchange(0xaa, 0xff, Relaxed, Relaxed),
                Ok(0xaa)
            )
        },
        |s| s.byte::<true>(1).store(0x11, Relaxed),
        0x0000_11ff,
    );
}

#[test]
fn a_subword_and_and_a_wrapping_add_keep_to_their_bytes() {
    enum And {}
    impl Instruction for And {
        const CODE: Code = Code::And;
    }
    race(
        0x7777_f0ff,
        |s| {
            _ = s
                .byte::<true>(0)
                .update(Relaxed, Relaxed, |x| x.wrapping_add(1))
        },
        |s| s.byte::<true>(1).reduce::<And>(0x3c, Relaxed),
        0x7777_3000,
    );
}

fn pass_a_message_through_a_byte<const ORDERED: bool>() {
    race(
        0,
        |s| {
            s.bump();
            s.byte::<ORDERED>(2).store(1, Release);
        },
        |s| {
            // A failed exchange must acquire too.
            if s.byte::<ORDERED>(2)
                .compare_exchange(7, 7, Relaxed, Acquire)
                == Err(1)
            {
                assert_eq!(s.bump(), 1);
            }
        },
        0x0001_0000,
    );
}

#[test]
fn emulated_accesses_release_and_acquire() {
    pass_a_message_through_a_byte::<true>();
}

#[test]
#[should_panic = "Causality violation"]
fn control_a_message_with_its_orderings_dropped_races() {
    pass_a_message_through_a_byte::<false>();
}

fn bump_under_the_lock<const ORDERED: bool>(shared: &Shared) {
    // SAFETY: the pointer is to a local that nothing else uses.
    unsafe {
        lock::run::<Active, _, _, _>(Word::<ORDERED>(&shared.word), &mut (), |()| shared.bump())
    };
}

#[test]
fn the_lock_excludes_and_orders() {
    race(
        lock::FREE,
        bump_under_the_lock::<true>,
        bump_under_the_lock::<true>,
        lock::FREE,
    );
}

#[test]
#[should_panic = "Causality violation"]
fn control_a_relaxed_lock_races() {
    race(
        lock::FREE,
        bump_under_the_lock::<false>,
        bump_under_the_lock::<false>,
        lock::FREE,
    );
}
