//! Shared by the test programs, each of which uses a part.
#![allow(dead_code)]

use std::sync::Barrier;

/// Seeded random numbers.
pub(crate) struct Rng(fastrand::Rng);

impl Rng {
    pub(crate) fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub(crate) fn below(&mut self, bound: u64) -> u64 {
        self.0.u64(..bound)
    }

    /// A pattern of `width` bits: often small, an extreme or next to one, and otherwise anything.
    pub(crate) fn bits(&mut self, width: u32) -> u128 {
        let near = u128::from(self.below(9)).wrapping_sub(4);
        match self.below(4) {
            0 => near,
            1 => (1_u128 << (width - 1)).wrapping_add(near),
            _ => self.0.u128(..),
        }
    }

    pub(crate) fn shuffle<T>(&mut self, values: &mut [T]) {
        self.0.shuffle(values);
    }
}

pub(crate) const THREADS: usize = 4;

/// Runs `f(thread)` on [`THREADS`] threads that start together.
pub(crate) fn together<R: Send>(f: impl Fn(usize) -> R + Sync) -> Vec<R> {
    let (start, f) = (&Barrier::new(THREADS), &f);
    std::thread::scope(|scope| {
        let run = |thread| {
            scope.spawn(move || {
                start.wait();
                f(thread)
            })
        };
        let threads: Vec<_> = (0..THREADS).map(run).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    })
}
