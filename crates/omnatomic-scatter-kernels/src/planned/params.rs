//! The parameter blocks. They hold only `u32`s, as Vulkan promises no other size of integer.

use crate::memory::Word;
use crate::real::Real;
use crate::{Bits, Encoding, IndexRule, Keying, Limbs, NONE};
use omnatomic::order::Relaxed;

/// The partial results that one invocation merges.
pub const FAN_IN: u32 = 64;
/// The bits of a bin by which one pass of the sort orders the items.
pub const DIGIT_BITS: u32 = 6;
/// The slots that one invocation of the sort takes.
pub const SORT_RUN: u32 = 128;
/// The counts that one invocation of a prefix sum takes.
pub const SCAN_RUN: u32 = 64;
/// The words of a partial result of an extreme or its position.
pub const BEST_WORDS: u32 = 3;
/// The words of a partial result of integer arithmetic.
pub const INTEGER_WORDS: u32 = 3;
/// The words of a partial result of a sum of `f32` or halves.
pub const FLOAT_SUM_WORDS: u32 = 2;
/// The words of a partial result of a mean of `f64`.
pub const MEAN_WORDS: u32 = 4;
/// The words of a partial result of a product of floats.
pub const PRODUCT_WORDS: u32 = 4;
/// The floats of a partial result of a variance.
pub const MOMENTS: u32 = 5;
/// The floats of a partial result of a sum of exponentials.
pub const EXPONENTIALS: u32 = 2;

/// The limbs of an exact sum. They span the type, and their cells hold the sum of 2^31 values.
#[inline(always)]
pub fn exact_limbs(value: Encoding) -> Limbs {
    Limbs::of_any_float(value, 31)
}

/// Which slots each invocation of a launch takes.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Cut {
    /// The plan's bins.
    pub bins: u32,
    /// The most slots that are folded in one go.
    pub segment: u32,
    /// The plan's slots over `segment`, rounded up; or 0 if no bin is longer than a segment.
    pub windows: u32,
    /// 0 to fold values. Otherwise partial results are merged, and lie this many segments apart.
    pub stride: u32,
    /// The first column of this launch, counted over all slices.
    pub first_column: u32,
    /// The columns of this launch.
    pub columns: u32,
    /// The first task of this launch.
    pub first: u32,
    /// The one after its last.
    pub end: u32,
}

/// One launch of a planned reduction. The values are `[slices, rows, width]`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Run {
    /// What each invocation takes.
    pub cut: Cut,
    /// The type of the values and the weights.
    pub value: Encoding,
    /// The type as which they are taken.
    pub wide: Encoding,
    /// The type of the output.
    pub output: Encoding,
    /// The plan's items.
    pub items: u32,
    /// The rows of a slice of the values.
    pub rows: u32,
    /// The columns of a slice.
    pub width: u32,
    /// The weights of an item, or 0.
    pub heads: u32,
    /// The columns that one weight scales.
    pub head_width: u32,
    /// Some of the constants below.
    pub flags: u32,
    /// What an empty bin gets.
    pub empty: Bits,
    /// For extremes, the first and the last, and their positions.
    pub keying: Keying,
    /// For a variance, in the type of its cells.
    pub correction: Bits,
    /// For positions, if each value is an item. Otherwise zeros.
    pub along: Along,
    /// If a result of this call may not fit, the word among the partial results that is then set to its
    /// output's [`code`](Encoding::code). Otherwise [`NONE`].
    pub overflow: u32,
}

// Vulkan promises no more room for parameters.
const _: () = assert!(size_of::<Run>() <= 128);

impl Run {
    /// The old output takes part.
    pub const INCLUDE: u32 = 1;
    /// An empty bin keeps the old output.
    pub const KEEP: u32 = 1 << 1;
    /// The weights are in the order of the items, and not of the slots.
    pub const BY_ITEM: u32 = 1 << 2;
    /// Odd columns are imaginary parts, which are 0 in an empty bin.
    pub const COMPLEX: u32 = 1 << 3;
    /// Nothing is written to the output: the launch only finds out whether the results fit.
    pub const ONLY_CHECKS: u32 = 1 << 4;
    /// The mean, and not the sum.
    pub const MEAN: u32 = 1 << 5;
    /// The product of integers, and not their sum.
    pub const PRODUCT: u32 = 1 << 6;
    /// The position, and not the extreme or the count.
    pub const POSITION: u32 = 1 << 7;
    /// The standard deviation, and not the variance.
    pub const ROOT: u32 = 1 << 8;
    /// A softmax's shift and factor, and not the logsumexp.
    pub const NORMALIZER: u32 = 1 << 9;
    /// NaN takes no part. The partial results are then followed by how many numbers each is of.
    pub const SKIPS_NAN: u32 = 1 << 10;
    /// If all of its values are skipped, the result is NaN.
    pub const NEEDS_A_NUMBER: u32 = 1 << 11;
    /// The result is how many values were not skipped.
    pub const COUNTS: u32 = 1 << 12;

    #[inline(always)]
    pub(super) fn has(&self, flag: u32) -> bool {
        self.flags & flag != 0
    }

    #[inline(always)]
    pub(super) fn divisor(&self, count: u32) -> u32 {
        if self.has(Self::MEAN) { count } else { 1 }
    }

    /// Whether a value of this type takes no part.
    #[inline(always)]
    pub(super) fn skips(&self, encoding: Encoding, value: Bits) -> bool {
        self.has(Self::SKIPS_NAN) && encoding.fraction_bits != 0 && encoding.is_nan(value)
    }

    /// The word that says how many numbers the `n`th partial result is of. Those words run backwards
    /// from the end, or from the word for an overflow, so they need no parameter of their own.
    #[inline(always)]
    pub(super) fn numbers_at(&self, partials: &[Word], n: u32) -> usize {
        ((partials.len() as u32).min(self.overflow) - 1 - n) as usize
    }

    /// Whether a result of this call did not fit, so that no output may change.
    #[inline(always)]
    pub(super) fn has_failed(&self, partials: &[Word]) -> bool {
        self.overflow != NONE && partials[self.overflow as usize].load(Relaxed) != 0
    }

    /// `value`, rounded before anything is added to it. A Vulkan compiler may reorder float arithmetic, but
    /// cannot know that the top flag is never set.
    #[inline(always)]
    pub(super) fn settled<T: Real>(&self, value: T) -> T {
        T::with_bits(value.bits() ^ Bits::narrow(self.flags >> 31))
    }
}

/// The dot product of each item's two rows.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Dot {
    /// The type of all three arrays.
    pub value: Encoding,
    /// The first result of this launch, in the order of the slots.
    pub first: u32,
    /// The one after its last.
    pub end: u32,
    /// The results of an item.
    pub heads: u32,
    /// The columns behind each result.
    pub head_width: u32,
}

/// Copies one buffer of indices to `u32`s.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Narrow {
    /// Which of them are good.
    pub rule: IndexRule,
    /// How many there are.
    pub len: u32,
    /// Where the first lies among all.
    pub first: u32,
    /// 1 for sources, which may be anything for an item that takes no part.
    pub are_sources: u32,
}

/// Values of the shape `[outer, items, inner]`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Along {
    /// The length of the axis that is reduced.
    pub items: u32,
    /// The values from one place along it to the next.
    pub inner: u32,
}

impl Along {
    /// An item's place along the axis that is reduced, as an `i64`.
    #[inline(always)]
    #[allow(clippy::manual_checked_ops, reason = "0 has a meaning of its own")]
    pub(super) fn position(self, item: u32) -> Bits {
        let low = if self.inner == 0 {
            item
        } else {
            item / self.inner % self.items
        };
        Bits { high: 0, low }
    }
}

/// The most runs of axes along which a broadcast index changes.
pub const SPANS: usize = 4;

/// Neighbouring axes along which a broadcast index changes.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Span {
    /// The values from one place along them to the next.
    pub step: u32,
    /// The places along them.
    pub len: u32,
}

/// Makes each value an item, whose bin is its element of the output.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Spread {
    /// Which indices are good.
    pub rule: IndexRule,
    /// The values' shape.
    pub along: Along,
    /// How many values there are.
    pub len: u32,
    /// The outermost first.
    pub spans: [Span; SPANS],
}

/// The size of a plan that is being built.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Size {
    /// Its items.
    pub items: u32,
    /// Its bins.
    pub bins: u32,
}

/// One pass of the sort.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Digit {
    /// What is sorted.
    pub size: Size,
    /// The digit's lowest bit.
    pub shift: u32,
}

/// One level of a prefix sum. The totals of its runs follow it, and are the next level.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Level {
    /// Where it starts.
    pub start: u32,
    /// Its counts.
    pub len: u32,
}

/// Moves a row for each item between the items' order and the slots'.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Permute {
    /// The type of the rows.
    pub value: Encoding,
    /// The plan's items.
    pub items: u32,
    /// The elements of a row.
    pub width: u32,
    /// 1 to go from slots to items.
    pub to_items: u32,
}
