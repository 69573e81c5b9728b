//! Exact sums: floats as fixed-point integers, cut into limbs that add without carries.
//!
//! A finite float is `±significand × 2^scale` units of its type's least subnormal. The scales that
//! occur in the data decide how many limbs there are, and the number of addends how many bits of
//! each are left free, so that no limb can overflow.

use super::round::Total;
use super::{Add, Needs, Recipe};
use crate::value::{Format, Number, Word};
use crate::{Initial, Value};
use std::marker::PhantomData;
use std::ops::Range;

/// An `f64` can round off this many bits at once: see [`Exact::encode_finite`].
const MOST_LIMB_BITS: u32 = 50;

/// The fields of a float type.
pub(super) struct Float<T>(PhantomData<T>);

impl<T: Value> Float<T> {
    pub(super) const FRACTION_BITS: u32 = match T::FORMAT {
        Format::Float { fraction_bits } => fraction_bits,
        Format::Signed | Format::Unsigned => 0,
    };
    pub(super) const SIGN: u64 = 1 << (T::BITS - 1);
    pub(super) const INFINITY: u64 = (Self::SIGN - 1) >> Self::FRACTION_BITS << Self::FRACTION_BITS;
    /// The least subnormal is `2^LEAST_IN_F64` times that of `f64`.
    const LEAST_IN_F64: u32 = match T::FORMAT {
        Format::Float { fraction_bits } => {
            1075 - (Self::INFINITY >> fraction_bits) as u32 / 2 - fraction_bits
        }
        Format::Signed | Format::Unsigned => 0,
    };
    const NAN: u64 = Self::INFINITY | (1 << Self::FRACTION_BITS) >> 1;

    #[inline(always)]
    fn scale(magnitude: u64) -> u64 {
        (magnitude >> Self::FRACTION_BITS).saturating_sub(1)
    }
}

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

    pub(crate) fn union(self, other: Self) -> Self {
        Self {
            least: self.least.min(other.least),
            greatest: self.greatest.max(other.greatest),
            special: self.special || other.special,
        }
    }
}

/// The exact sum or mean of a float type.
///
/// Cell `j` below `limbs` is a two's complement count of `2^(base + j × limb_bits)` units. If
/// `special`, two more cells count the +∞ and the -∞; a NaN counts as both.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Exact<T> {
    pub(crate) base: u32,
    pub(crate) limb_bits: u32,
    pub(crate) limbs: usize,
    pub(crate) special: bool,
    pub(crate) mean: bool,
    /// Whether any sum, above its lowest limb, is small enough to be exact as an `f64`.
    short: bool,
    value: PhantomData<T>,
}

impl<T: Value> Exact<T> {
    /// For at most `addends` values a bin, all within `span`. An initial value that takes part
    /// must be within both.
    pub(crate) fn new(span: Span, addends: u64, mean: bool) -> Self {
        let top = Float::<T>::scale(span.greatest) as u32;
        let base = Float::<T>::scale(span.least.min(span.greatest)) as u32;
        let limb_bits = (addends.leading_zeros() - 1).min(MOST_LIMB_BITS);
        let bits = top - base + Float::<T>::FRACTION_BITS + 1;
        Self {
            base,
            limb_bits,
            limbs: bits.div_ceil(limb_bits) as usize,
            special: span.special,
            mean,
            short: bits + 64 - addends.leading_zeros() <= limb_bits + MOST_LIMB_BITS,
            value: PhantomData,
        }
    }

    /// The share of a finite value that falls in one limb.
    #[inline(always)]
    fn limb(&self, value: T, limb: usize) -> u64 {
        let bits: u64 = value.to_word().into();
        let magnitude = bits & (Float::<T>::SIGN - 1);
        let scale = Float::<T>::scale(magnitude);
        let significand = magnitude - (scale << Float::<T>::FRACTION_BITS);
        let start = u64::from(self.base) + limb as u64 * u64::from(self.limb_bits);
        // One of the two distances wraps to a huge one.
        let (up, down) = (scale.wrapping_sub(start), start.wrapping_sub(scale));
        let raised = if up < 64 { significand << up } else { 0 };
        let lowered = if down < 64 { significand >> down } else { 0 };
        let share = (raised | lowered) & ((1 << self.limb_bits) - 1);
        let negative = (bits >> (T::BITS - 1)).wrapping_neg();
        (share ^ negative).wrapping_sub(negative)
    }

    /// Any one of a value's cells.
    #[inline(always)]
    fn cell(&self, value: T, lane: usize) -> u64 {
        let bits: u64 = value.to_word().into();
        let finite = bits & (Float::<T>::SIGN - 1) < Float::<T>::INFINITY;
        match lane.checked_sub(self.limbs) {
            None if finite => self.limb(value, lane),
            None => 0,
            Some(0) => u64::from(!finite && bits != Float::<T>::INFINITY | Float::<T>::SIGN),
            Some(_) => u64::from(!finite && bits != Float::<T>::INFINITY),
        }
    }

    /// The cells in which a value may not be zero.
    #[inline(always)]
    fn lanes_of(&self, value: T) -> Range<usize> {
        let magnitude = value.to_word().into() & (Float::<T>::SIGN - 1);
        if magnitude >= Float::<T>::INFINITY {
            return self.limbs..self.lanes();
        }
        let offset = (Float::<T>::scale(magnitude) as u32).saturating_sub(self.base);
        let limb = |bit: u32| (bit / self.limb_bits) as usize;
        limb(offset)..limb(offset + Float::<T>::FRACTION_BITS) + 1
    }

    /// The power of two that one unit of a limb stands for, if that is an `f64`.
    #[inline(always)]
    fn weight(&self, limb: usize, above: u32) -> Option<f64> {
        let scale = self.base + limb as u32 * self.limb_bits + above + Float::<T>::LEAST_IN_F64;
        match u64::from(scale) {
            scale @ ..52 => Some(f64::from_bits(1 << scale)),
            scale @ ..2098 => Some(f64::from_bits((scale - 51) << 52)),
            _ => None,
        }
    }

    /// Splits finite values with float additions, which takes a third of the instructions. Adding
    /// `1.5 × 2^52` limb units rounds a value to whole units, and leaves their count in the low bits.
    #[inline(always)]
    fn encode_finite<const LIMBS: usize>(&self, values: &[T], cells: &mut [u64]) {
        let offsets: [f64; LIMBS] =
            std::array::from_fn(|limb| 1.5 * self.weight(limb, 52).unwrap_or(0.0));
        for (cells, &value) in cells.as_chunks_mut::<LIMBS>().0.iter_mut().zip(values) {
            let mut rest = value.widen().to_f64();
            for nth in 0..LIMBS {
                let (limb, offset) = (LIMBS - 1 - nth, offsets[LIMBS - 1 - nth]);
                let rounded = rest + offset;
                cells[limb] = rounded.to_bits().wrapping_sub(offset.to_bits());
                rest -= rounded - offset;
            }
        }
    }

    /// Rounds sums of up to two limbs, each exact as an `f64`, with one float addition.
    #[inline(always)]
    fn decode_short<const LIMBS: usize>(&self, cells: &[u64], unit: f64, out: &mut [T]) {
        const OFFSET: f64 = 1.5 * (1u64 << 52) as f64;
        let float =
            |count: i64| f64::from_bits(OFFSET.to_bits().wrapping_add(count as u64)) - OFFSET;
        let (bits, radix) = (self.limb_bits % 64, (1u64 << self.limb_bits) as f64);
        for (out, cells) in out.iter_mut().zip(cells.as_chunks::<LIMBS>().0) {
            let carry = cells[0] as i64 >> bits;
            let high = float(if LIMBS == 2 {
                carry + cells[LIMBS - 1] as i64
            } else {
                carry
            }) * radix;
            let low = float(cells[0] as i64 & ((1 << bits) - 1));
            let sum = high + low;
            *out = T::from_word(Word::truncate(if T::BITS == 64 {
                (sum * unit).to_bits()
            } else {
                // Rounding twice is harmless if the first goes to the odd neighbour.
                let lost = low - (sum - high);
                let odd = sum
                    .to_bits()
                    .wrapping_sub((sum.to_bits() ^ lost.to_bits()) >> 63)
                    | 1;
                let sum = if lost == 0.0 {
                    sum
                } else {
                    f64::from_bits(odd)
                };
                ((sum * unit) as f32).to_bits().into()
            }));
        }
    }
}

impl<T: Value> Recipe for Exact<T> {
    type In = T;
    type Out = T;
    type Op = Add<u64>;

    #[inline(always)]
    fn lanes(&self) -> usize {
        self.limbs + 2 * usize::from(self.special)
    }

    fn needs(&self, initial: Initial) -> Needs {
        match initial {
            _ if self.mean => Needs::Count,
            Initial::Ignore => Needs::Nothing,
            Initial::Include | Initial::Exclude => Needs::Presence,
        }
    }

    #[inline(always)]
    fn encode(&self, values: &[T], _: impl Fn(usize) -> usize, cells: &mut [u64]) {
        let splits = !self.special && self.weight(self.limbs - 1, 52).is_some();
        match (self.limbs, splits) {
            (1, true) => self.encode_finite::<1>(values, cells),
            (2, true) => self.encode_finite::<2>(values, cells),
            (3, true) => self.encode_finite::<3>(values, cells),
            (4, true) => self.encode_finite::<4>(values, cells),
            _ => {
                for (cells, &value) in cells.chunks_exact_mut(self.lanes()).zip(values) {
                    cells.fill(0);
                    for lane in self.lanes_of(value) {
                        cells[lane] = self.cell(value, lane);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn decode_all(&self, cells: &[u64], out: &mut [T]) -> bool {
        let short = T::BITS >= 32 && self.short && !self.special && !self.mean;
        match (self.limbs, self.weight(0, 0).filter(|_| short)) {
            (1, Some(unit)) => self.decode_short::<1>(cells, unit, out),
            (2, Some(unit)) => self.decode_short::<2>(cells, unit, out),
            _ => return false,
        }
        true
    }

    #[inline(always)]
    fn decode(&self, cells: &[u64], own: Option<T>, count: u64) -> Option<T> {
        let cell = |lane: usize| {
            cells[lane].wrapping_add(own.map_or(0, |own| self.cell(own, lane))) as i64
        };
        let infinite = |lane| self.special && cell(self.limbs + lane) != 0;
        let bits = match (infinite(0), infinite(1)) {
            (true, true) => Float::<T>::NAN,
            (true, false) => Float::<T>::INFINITY,
            (false, true) => Float::<T>::INFINITY | Float::<T>::SIGN,
            (false, false) => {
                let total = Total::of_limbs(cell, self.limbs, self.limb_bits, self.base);
                if self.mean { total.over(count) } else { total }.round::<T>()
            }
        };
        Some(T::from_word(Word::truncate(bits)))
    }
}
