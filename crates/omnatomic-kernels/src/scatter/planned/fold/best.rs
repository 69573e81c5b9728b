//! Minima, maxima and their positions, all as the greatest of unsigned keys.

use super::{Fold, Own, read, write};
use crate::scatter::Bits;
use crate::scatter::NONE;
use crate::scatter::integer::{Outcome, wrapping_product};
use crate::scatter::memory::{Output, Word};
use crate::scatter::operation::Number;
use crate::scatter::planned::{Along, BEST_WORDS, Run};
use core::marker::PhantomData;

/// The greatest key, and the first slot that has it. A bin's slots are in the order of its items.
/// `T` is the type in which floats meet their weights.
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
    /// Integers that have weights are taken in 64 bits.
    #[inline(always)]
    fn scale(run: &Run, value: Bits, weight: Bits) -> Bits {
        if run.wide.fraction_bits == 0 {
            wrapping_product(value, weight)
        } else {
            run.product::<T>(value, weight)
        }
    }

    #[inline(always)]
    fn identity(_: &Run) -> Self {
        Self {
            key: Bits::narrow(0),
            slot: NONE,
            value: PhantomData,
        }
    }

    #[inline(always)]
    fn push(&mut self, run: &Run, value: Bits, slot: u32) {
        self.offer(run.keying.key(run.wide, run.wide.canonical(value)), slot);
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
        _: &[Output],
        _: u32,
    ) -> Outcome {
        let is_narrowed = run.wide.bits > run.output.bits;
        if own.takes_part {
            let own = if is_narrowed {
                run.output.extend(own.value)
            } else {
                own.value
            };
            self.push(run, own, 0);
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
            run.keying.value(run.wide, self.key)
        };
        if is_narrowed {
            run.output.of_product(result)
        } else {
            Outcome::of(result)
        }
    }
}
