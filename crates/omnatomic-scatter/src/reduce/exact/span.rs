//! The range of magnitudes that an exact sum's limbs must cover.

use super::float::Float;
use crate::value::Value;
use crate::value::{Number, Word};

/// The magnitudes that occur in some floats, as bit patterns.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    /// The least that is not zero.
    pub(crate) least: u64,
    /// The greatest that is finite.
    pub(crate) greatest: u64,
    /// Whether there is an infinity or a NaN.
    pub(crate) special: bool,
}

impl Span {
    pub(crate) const EMPTY: Self = Self {
        least: u64::MAX,
        greatest: 0,
        special: false,
    };

    /// Every value of `T`.
    pub(crate) fn full<T: Value>() -> Self {
        Self {
            least: 1,
            greatest: Float::<T>::INFINITY - 1,
            special: true,
        }
    }

    #[inline(always)]
    pub(crate) fn of<T: Value>(values: &[T]) -> Self {
        let word = T::Word::truncate;
        let (zero, minus_one) = (word(0), word(u64::MAX));
        let (mut below_least, mut finite, mut any) = (minus_one, zero, zero);
        for value in values {
            let magnitude = value.to_word() & word(Float::<T>::SIGN - 1);
            // Zero wraps to the top, and so drops out of the minimum.
            below_least = below_least.min(magnitude.plus(minus_one));
            let is_finite = magnitude < word(Float::<T>::INFINITY);
            finite = finite.max(if is_finite { magnitude } else { zero });
            any = any.max(magnitude);
        }
        Self {
            least: below_least.into().saturating_add(1),
            greatest: finite.into(),
            special: any != finite,
        }
    }

    /// A value's bits without its sign, which are in the order of its magnitude.
    #[inline(always)]
    pub(crate) fn magnitude<T: Value>(value: T) -> u64 {
        value.to_word().into() & (Float::<T>::SIGN - 1)
    }

    /// `None` unless both are finite.
    pub(crate) fn between<T: Value>(least: u64, greatest: u64) -> Option<Self> {
        (greatest < Float::<T>::INFINITY).then_some(Self {
            least,
            greatest,
            special: false,
        })
    }

    /// The magnitudes that `bits` bits hold in full, when `above` of them lie above `top`'s first.
    pub(crate) fn around<T: Value>(top: u64, above: u32, bits: u32) -> Self {
        let (fraction_bits, binade) = (Float::<T>::FRACTION_BITS, 1 << Float::<T>::FRACTION_BITS);
        let greatest =
            ((top + u64::from(above) * binade) | (binade - 1)).min(Float::<T>::INFINITY - 1);
        let scales = bits.saturating_sub(fraction_bits + 1);
        Self {
            least: match Float::<T>::scale(greatest).saturating_sub(scales) {
                0 => 1,
                base => u64::from(base + 1) * binade,
            },
            greatest,
            special: false,
        }
    }

    /// The bits from the last of the least value to the first of the greatest.
    pub(crate) fn bits<T: Value>(self) -> u32 {
        let (least, greatest) = (self.least.min(self.greatest), self.greatest);
        Float::<T>::scale(greatest) - Float::<T>::scale(least) + Float::<T>::FRACTION_BITS + 1
    }

    /// Whether a value is zero, or finite and within the span.
    #[inline(always)]
    pub(crate) fn holds<T: Value>(self, value: T) -> bool {
        let word = T::Word::truncate;
        let magnitude = value.to_word() & word(Float::<T>::SIGN - 1);
        (magnitude == word(0))
            | ((magnitude >= word(self.least)) & (magnitude <= word(self.greatest)))
    }

    pub(crate) fn union(self, other: Self) -> Self {
        Self {
            least: self.least.min(other.least),
            greatest: self.greatest.max(other.greatest),
            special: self.special || other.special,
        }
    }
}
