//! Each reduction's cell: what an invocation keeps while it walks a segment.

mod arithmetic;
mod best;
#[cfg(any(not(target_arch = "spirv"), target_feature = "Int64"))]
mod exact;
mod exponentials;
mod moments;
mod sum;

pub(super) use arithmetic::{DoubleSum, Integers};
pub(super) use best::Best;
#[cfg(any(not(target_arch = "spirv"), target_feature = "Int64"))]
pub(super) use exact::Exact;
pub(super) use exponentials::Exponentials;
pub(super) use moments::Moments;
pub(super) use sum::{FloatSum, LEAST_ORDINARY};

use super::Run;
use crate::Bits;
use crate::Encoding;
use crate::integer::Outcome;
use crate::memory::{Output, Word};
use crate::operation::Number;
use omnatomic::order::Relaxed;

/// The old contents of an element of the output.
#[derive(Clone, Copy)]
pub(super) struct Own {
    pub(super) takes_part: bool,
    /// Zero unless it takes part.
    pub(super) value: Bits,
}

/// A reduction of some values, which are given in the order of their slots.
pub(super) trait Fold {
    fn identity(run: &Run) -> Self;
    /// A value or a weight, as the methods below take it.
    #[inline(always)]
    fn widen(run: &Run, value: Bits) -> Bits {
        run.value.widen_to(run.wide, value)
    }
    /// A value times its weight, rounded to the wide type.
    fn scale(run: &Run, value: Bits, weight: Bits) -> Bits;
    fn push(&mut self, run: &Run, value: Bits, slot: u32);
    /// Adds the `n`th partial result, which is of one value or more.
    fn merge(&mut self, run: &Run, partials: &[Word], n: u32);
    /// Becomes the `n`th partial result.
    fn store(&self, run: &Run, partials: &[Word], n: u32);
    /// The result of a bin that has items. `count` includes `own` if that
    /// takes part. A result of two numbers writes its first before the `element`.
    fn finish(
        &mut self,
        run: &Run,
        own: Own,
        count: u32,
        order: &[u32],
        output: &[Output],
        element: u32,
    ) -> Outcome;
}

/// The [`Fold::scale`] of a cell whose values widen to `$T`.
macro_rules! scales_as {
    ($T:ty) => {
        #[inline(always)]
        fn scale(run: &Run, value: Bits, weight: Bits) -> Bits {
            run.product::<$T>(value, weight)
        }
    };
}
use scales_as;

/// The `n`th `T` of the scratch memory.
#[inline(always)]
pub(super) fn read<T: Number>(words: &[Word], n: u32) -> T {
    let bits = if T::BITS == 32 {
        Bits::narrow(words[n as usize].load(Relaxed))
    } else {
        read_bits(words, n)
    };
    T::widen(Encoding::unsigned(T::BITS), bits)
}

#[inline(always)]
fn write<T: Number>(words: &[Word], n: u32, value: T) {
    let bits = value.narrow(Encoding::unsigned(T::BITS));
    if T::BITS == 32 {
        words[n as usize].store(bits.high, Relaxed);
    } else {
        write_bits(words, n, bits);
    }
}

/// The `n`th pair of words.
#[inline(always)]
fn read_bits(words: &[Word], n: u32) -> Bits {
    Bits {
        low: words[2 * n as usize].load(Relaxed),
        high: words[2 * n as usize + 1].load(Relaxed),
    }
}

#[inline(always)]
fn write_bits(words: &[Word], n: u32, bits: Bits) {
    words[2 * n as usize].store(bits.low, Relaxed);
    words[2 * n as usize + 1].store(bits.high, Relaxed);
}
