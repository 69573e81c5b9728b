//! Minima, maxima and their positions, all as the greatest of unsigned keys; and the first and last value.

use super::{Fold, Own, read, write};
use crate::Bits;
use crate::integer::{Outcome, wrapping_product};
use crate::memory::{Output, Word};
use crate::operation::Number;
use crate::planned::{BEST_WORDS, Run};
use crate::{Keying, NONE};
use core::marker::PhantomData;

/// The greatest key, and the first slot that has it. A bin's slots are in the order of its items.
/// By position, the key is the winner's value as it is.
/// `T` is the type in which floats meet their weights.
pub(in crate::planned) struct Best<T> {
    key: Bits,
    slot: u32,
    value: PhantomData<T>,
}

impl<T> Best<T> {
    #[inline(always)]
    fn offer(&mut self, keying: Keying, key: Bits, slot: u32) {
        let wins = if keying.is_by_position() {
            keying.position_key(slot) > keying.position_key(self.slot)
        } else {
            key.exceeds(self.key)
        };
        if self.slot == NONE || wins {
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
        let mut key = run.wide.canonical(value);
        if !run.keying.is_by_position() {
            key = run.keying.key(run.wide, key);
        }
        self.offer(run.keying, key, slot);
    }

    #[inline(always)]
    fn merge(&mut self, run: &Run, partials: &[Word], n: u32) {
        let at = n * BEST_WORDS;
        let key = Bits {
            low: read(partials, at),
            high: read(partials, at + 1),
        };
        self.offer(run.keying, key, read(partials, at + 2));
    }

    #[inline(always)]
    fn store(&self, _: &Run, partials: &[Word], n: u32) {
        let at = n * BEST_WORDS;
        write(partials, at, self.key.low);
        write(partials, at + 1, self.key.high);
        write(partials, at + 2, self.slot);
    }

    #[inline(always)]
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
            // It comes before all items.
            self.push(run, own, NONE);
        }
        let result = if run.has(Run::POSITION) {
            run.along.position(order[self.slot as usize])
        } else if run.keying.is_by_position() {
            self.key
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
