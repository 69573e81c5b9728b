//! Each reduction's cell: what an invocation keeps while it walks a segment.

mod arithmetic;
mod best;
#[cfg(feature = "planned-wide")]
mod exact;
mod exponentials;
mod moments;

pub(super) use arithmetic::{Total, WideSum};
pub(super) use best::Best;
#[cfg(feature = "planned-wide")]
pub(super) use exact::Exact;
pub(super) use exponentials::{Exponentials, softmax};
pub(super) use moments::Moments;

use super::Run;
use crate::scatter::Bits;
use crate::scatter::Encoding;
use crate::scatter::memory::{Output, Word};
use crate::scatter::operation::Number;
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
    /// A value times its weight, rounded to their type.
    fn scale(run: &Run, value: Bits, weight: Bits) -> Bits;
    fn push(&mut self, run: &Run, value: Bits, slot: u32);
    /// Adds the `n`th partial result, which is of one value or more.
    fn merge(&mut self, run: &Run, partials: &[Word], n: u32);
    /// Becomes the `n`th partial result.
    fn store(&self, run: &Run, partials: &[Word], n: u32);
    /// Writes the result of a bin that has items. `count` includes `own` if that takes part.
    fn finish(
        &mut self,
        run: &Run,
        own: Own,
        count: u32,
        order: &[u32],
        output: &[Output],
        element: u32,
    );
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
fn read<T: Number>(words: &[Word], n: u32) -> T {
    let at = (n * (T::BITS / 32)) as usize;
    let bits = if T::BITS == 32 {
        Bits::narrow(words[at].load(Relaxed))
    } else {
        Bits {
            low: words[at].load(Relaxed),
            high: words[at + 1].load(Relaxed),
        }
    };
    T::widen(Encoding::unsigned(T::BITS), bits)
}

#[inline(always)]
fn write<T: Number>(words: &[Word], n: u32, value: T) {
    let (at, bits) = (
        (n * (T::BITS / 32)) as usize,
        value.narrow(Encoding::unsigned(T::BITS)),
    );
    if T::BITS == 32 {
        words[at].store(bits.high, Relaxed);
    } else {
        words[at].store(bits.low, Relaxed);
        words[at + 1].store(bits.high, Relaxed);
    }
}
