//! Minima, maxima and their positions, all as the greatest of unsigned keys.

use super::{Fold, Own, read, scales_as, write};
use crate::scatter::Bits;
use crate::scatter::NONE;
use crate::scatter::memory::{Output, Word};
use crate::scatter::operation::Number;
use crate::scatter::planned::{Along, BEST_WORDS, Run};
use core::marker::PhantomData;

/// The greatest key, and the first slot that has it. A bin's slots are in the order of its items.
pub(in crate::scatter::planned) struct Best<T> {
    key: Bits,
    slot: u32,
    value: PhantomData<T>,
}

impl<T> Best<T> {
    #[inline(always)]
    fn offer(&mut self, key: Bits, slot: u32) {
        if self.slot == NONE || key.exceeds(self.key) {
            (self.key, self.slot) = (key, slot);
        }
    }
}

impl<T: Number> Fold for Best<T> {
    scales_as!(T);

    #[inline(always)]
    fn identity(_: &Run) -> Self {
        Self {
            key: Bits::narrow(0),
            slot: NONE,
            value: PhantomData,
        }
    }

    #[inline(always)]
    fn push(&mut self, run: &Run, mut value: Bits, slot: u32) {
        if run.has(Run::BOOL) {
            value.high = value.high.min(1 << 24);
        }
        self.offer(run.keying.key(run.value, value), slot);
    }

    #[inline(always)]
    fn merge(&mut self, _: &Run, partials: &[Word], n: u32) {
        let at = n * BEST_WORDS;
        let key = Bits {
            low: read(partials, at),
            high: read(partials, at + 1),
        };
        self.offer(key, read(partials, at + 2));
    }

    #[inline(always)]
    fn store(&self, _: &Run, partials: &[Word], n: u32) {
        let at = n * BEST_WORDS;
        write(partials, at, self.key.low);
        write(partials, at + 1, self.key.high);
        write(partials, at + 2, self.slot);
    }

    #[inline(always)]
    #[allow(clippy::manual_checked_ops, reason = "0 has a meaning of its own")]
    fn finish(
        &mut self,
        run: &Run,
        own: Own,
        _: u32,
        order: &[u32],
        output: &[Output],
        element: u32,
    ) {
        if own.takes_part {
            self.push(run, own.value, 0);
        }
        let result = if run.has(Run::POSITION) {
            let (item, Along { items, inner }) = (order[self.slot as usize], run.along);
            Bits {
                high: 0,
                low: if inner == 0 {
                    item
                } else {
                    item / inner % items
                },
            }
        } else {
            run.keying.value(run.value, self.key)
        };
        run.output.store(output, element, result);
    }
}
