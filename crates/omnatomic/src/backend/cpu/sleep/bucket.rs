//! The sleepers whose addresses have one hash.
//!
//! A sleeper counts itself and then reads the cell. A notifier has written the cell, and then reads
//! the count. With a `SeqCst` fence between the two steps on each side, one of them sees the other:
//! either the sleeper stays awake, or the notifier takes the lock and finds it in the queue.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, PoisonError};
use std::vec::Vec;

use super::parts::{AtomicUsize, Condvar, Mutex, fence};

pub(super) struct Sleeper {
    address: usize,
    alarm: Arc<Condvar>,
}

/// It has a cache line to itself, so that notifying an idle one only reads shared memory.
#[repr(align(128))]
pub(super) struct Bucket {
    /// The threads inside [`sleep_until`](Self::sleep_until).
    pub(super) present: AtomicUsize,
    /// Oldest first. No panic can leave it half changed, so poisoning is ignored.
    pub(super) queue: Mutex<Vec<Sleeper>>,
}

impl Bucket {
    /// Tests `done` now, and after each notification of `address` that picks the caller.
    #[cold]
    pub(super) fn sleep_until(&self, address: usize, done: &mut dyn FnMut() -> bool) {
        let alarm = Arc::new(Condvar::new());
        let mut queue = self.queue.lock().unwrap_or_else(PoisonError::into_inner);
        self.present.fetch_add(1, Relaxed);
        fence(SeqCst);
        while !done() {
            queue.push(Sleeper {
                address,
                alarm: alarm.clone(),
            });
            // Only a notifier takes it out. Any other return from `wait` is spurious.
            while queue.iter().any(|other| Arc::ptr_eq(&other.alarm, &alarm)) {
                queue = alarm.wait(queue).unwrap_or_else(PoisonError::into_inner);
            }
        }
        self.present.fetch_sub(1, Relaxed);
    }

    /// Wakes the `most` threads that have slept longest on `address`.
    #[inline]
    pub(super) fn notify(&self, address: usize, most: u32) {
        fence(SeqCst);
        if self.present.load(Relaxed) != 0 {
            self.wake(address, most);
        }
    }

    #[cold]
    fn wake(&self, address: usize, most: u32) {
        let mut queue = self.queue.lock().unwrap_or_else(PoisonError::into_inner);
        let chosen = queue.extract_if(.., |sleeper| sleeper.address == address);
        let chosen: Vec<_> = chosen.take(most as usize).collect();
        // Or they would wake only to wait for the lock.
        drop(queue);
        for sleeper in chosen {
            sleeper.alarm.notify_one();
        }
    }
}
