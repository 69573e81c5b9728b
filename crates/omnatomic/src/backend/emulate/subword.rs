//! An 8 or 16-bit place, as part of a 32-bit one.

use core::marker::PhantomData;

use crate::backend::{Code, Codes, Instruction, Place, Wake};
use crate::order::{LoadOrder, Order, Relaxed};
use crate::value::Bits;

/// The `B` that starts `shift` bits into `word`.
#[derive(Clone, Copy)]
pub(crate) struct Subword<W, B> {
    word: W,
    shift: u32,
    marker: PhantomData<B>,
}

/// These leave other bits alone, given the right padding. An add would carry into a neighbour.
pub(crate) const SUBWORD_CODES: Codes = Codes::of(&[Code::And, Code::Or, Code::Xor]);

impl<W: Place<Bits = u32>, B: Bits> Subword<W, B> {
    /// The codes that have a shorter retry loop of their own.
    pub(crate) const LOOPS: Codes = Codes::of(&[Code::Add, Code::Sub]);
    const ONES: u32 = (u128::MAX >> (128 - 8 * size_of::<B>())) as u32;

    #[inline(always)]
    pub(crate) fn new(word: W, shift: u32) -> Self {
        Self {
            word,
            shift,
            marker: PhantomData,
        }
    }

    #[inline(always)]
    fn extract(self, word: u32) -> B {
        B::from_word(word >> self.shift)
    }

    #[inline(always)]
    fn insert(self, word: u32, value: B) -> u32 {
        word & !(Self::ONES << self.shift) | value.to_word() << self.shift
    }

    #[inline(always)]
    fn padded<I: Instruction>(self, operand: B) -> u32 {
        self.insert(
            const {
                if matches!(I::CODE, Code::And) {
                    u32::MAX
                } else {
                    0
                }
            },
            operand,
        )
    }
}

/// Does one of [`Subword::LOOPS`].
#[inline(always)]
fn step<I: Instruction>(old: u32, operand: u32) -> u32 {
    if const { matches!(I::CODE, Code::Sub) } {
        old.wrapping_sub(operand)
    } else {
        old.wrapping_add(operand)
    }
}

impl<W: Place<Bits = u32>, B: Bits> Place for Subword<W, B> {
    type Bits = B;

    const DIRECT: Codes = W::DIRECT.and(SUBWORD_CODES).or(Self::LOOPS);
    const NATIVE: Codes = W::NATIVE.and(SUBWORD_CODES);
    const MAY_BE_PRIVATE: bool = W::MAY_BE_PRIVATE;

    #[inline(always)]
    fn load(self, order: impl LoadOrder) -> B {
        self.extract(self.word.load(order))
    }

    #[inline(always)]
    fn store(self, value: B, order: impl Order) {
        self.swap(value, order);
    }

    #[inline(always)]
    fn swap(self, value: B, order: impl Order) -> B {
        self.update(order, Relaxed, |_| value)
    }

    // Strong: when only a neighbour has changed, the word's loop goes round again.
    #[inline(always)]
    fn compare_exchange(
        self,
        current: B,
        new: B,
        success: impl Order,
        failure: impl LoadOrder,
    ) -> Result<B, B> {
        self.try_update(success, failure, |old| {
            if old == current { Some(new) } else { None }
        })
    }

    #[inline(always)]
    fn fetch<I: Instruction>(self, operand: B, order: impl Order) -> B {
        if const { SUBWORD_CODES.has(I::CODE) } {
            self.extract(self.word.fetch::<I>(self.padded::<I>(operand), order))
        } else {
            self.update(order, Relaxed, |old| {
                B::from_word(step::<I>(old.to_word(), operand.to_word()))
            })
        }
    }

    #[inline(always)]
    fn reduce<I: Instruction>(self, operand: B, order: impl Order) {
        let operand = self.padded::<I>(operand);
        if const { SUBWORD_CODES.has(I::CODE) } {
            self.word.reduce::<I>(operand, order);
        } else {
            // Adding in place, and then dropping the carry, keeps the shifts out of the loop.
            let mask = Self::ONES << self.shift;
            self.word.update(order, Relaxed, |word| {
                word & !mask | step::<I>(word, operand) & mask
            });
        }
    }

    #[inline(always)]
    fn wait_until(self, done: impl FnMut() -> bool) {
        self.word.wait_until(done);
    }

    // Any one of the word's waiters could be a neighbour's.
    #[inline(always)]
    fn notify(self, _wake: Wake) {
        self.word.notify(Wake::ALL);
    }

    #[inline(always)]
    fn is_private(self) -> bool {
        self.word.is_private()
    }

    #[inline(always)]
    #[allow(clippy::manual_map, reason = "rust-gpu cannot compile the combinators")]
    fn try_update(
        self,
        set: impl Order,
        fetch: impl LoadOrder,
        mut f: impl FnMut(B) -> Option<B>,
    ) -> Result<B, B> {
        let result = super::retry(self.word, set, fetch, |word| match f(self.extract(word)) {
            Some(new) => Some(self.insert(word, new)),
            None => None,
        });
        match result {
            Ok(word) => Ok(self.extract(word)),
            Err(word) => Err(self.extract(word)),
        }
    }
}
