//! Exact sums: floats as fixed-point integers, cut into limbs that add without carries.
//!
//! A finite float is `±significand × 2^scale` units of its type's least subnormal. The scales that
//! are to be covered decide how many limbs there are, and the number of addends how many bits of
//! each are left free, so that no limb can overflow.

mod float;
mod round;
mod span;

pub(crate) use span::Span;

use super::monoid::Add;
use super::recipe::{Needs, Recipe};
use crate::Initial;
use crate::value::{Value, Word};
use float::{Float, Scaled};
use omnatomic::bits::digit;
use round::Total;
use std::marker::PhantomData;

/// An `f64` can round off this many bits at once: see [`Exact::encode_finite`].
const MOST_LIMB_BITS: u32 = 50;
/// The values that one bin of [`Exact::full`] takes.
pub(crate) const MOST_ADDENDS: u64 = u32::MAX as u64;
/// The cells of [`Exact::full`] for `f64`.
pub(crate) const MOST_LANES: usize = 70;

/// The bits of a limb to which `addends` values can be added.
pub(crate) const fn limb_bits(addends: u64) -> u32 {
    match addends.leading_zeros() - 1 {
        bits @ ..MOST_LIMB_BITS => bits,
        _ => MOST_LIMB_BITS,
    }
}

/// The exact sum or mean of a float type.
///
/// Cell `j` below `limbs` is a two's complement count of `2^(base + j × limb_bits)` units. If the
/// span is `special`, two more cells count the +∞ and the -∞; a NaN counts as both. A value outside
/// the span is encoded as zero, and is the caller's to bring to [`Self::decode_with`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Exact<T> {
    pub(crate) span: Span,
    pub(crate) base: u32,
    pub(crate) limb_bits: u32,
    pub(crate) limbs: usize,
    pub(crate) mean: bool,
    /// Whether any sum, above its lowest limb, is small enough to be exact as an `f64`.
    short: bool,
    value: PhantomData<T>,
}

impl<T: Value> Exact<T> {
    /// For at most `addends` values a bin, counting an initial one.
    #[inline]
    pub(crate) fn new(span: Span, addends: u64, mean: bool) -> Self {
        let (bits, limb_bits) = (span.bits::<T>(), limb_bits(addends));
        Self {
            span,
            base: Float::<T>::scale(span.least.min(span.greatest)),
            limb_bits,
            limbs: bits.div_ceil(limb_bits) as usize,
            mean,
            short: bits + 64 - addends.leading_zeros() <= limb_bits + MOST_LIMB_BITS,
            value: PhantomData,
        }
    }

    /// For every value of `T`.
    #[inline]
    pub(crate) fn full(mean: bool) -> Self {
        Self::new(Span::full::<T>(), MOST_ADDENDS, mean)
    }

    /// Adds a number to the limbs that it touches. The last takes all that is left.
    #[inline(always)]
    fn add_scaled(&self, cells: &mut [u64], number: Scaled) {
        debug_assert!(number.magnitude == 0 || number.scale >= self.base);
        let offset = number.scale.saturating_sub(self.base);
        let first = (offset / self.limb_bits).min(self.limbs as u32 - 1);
        let end = offset + u64::BITS - number.magnitude.leading_zeros();
        for (limb, cell) in (first as usize..self.limbs).zip(&mut cells[first as usize..]) {
            let last = limb + 1 == self.limbs;
            let (start, bits) = (
                limb as u32 * self.limb_bits,
                if last { u64::BITS } else { self.limb_bits },
            );
            let digit = digit(number.magnitude, offset, start, bits);
            let digit = if number.negative {
                digit.wrapping_neg()
            } else {
                digit
            };
            *cell = cell.wrapping_add(digit);
            if start + bits >= end {
                break;
            }
        }
    }

    /// Counts an infinity or a NaN.
    fn add_special(&self, cells: &mut [u64], value: f64) {
        cells[self.limbs] += u64::from(value != f64::NEG_INFINITY);
        cells[self.limbs + 1] += u64::from(value != f64::INFINITY);
    }

    /// Adds a value, and returns whether the cells could take it.
    #[inline(always)]
    fn add(&self, cells: &mut [u64], value: T) -> bool {
        if self.span.holds(value) {
            self.add_scaled(cells, Scaled::of(value));
        } else if self.span.special && !value.as_double().is_finite() {
            self.add_special(cells, value.as_double());
        } else {
            return false;
        }
        true
    }

    /// Adds a value of `T`, or an exact sum of some, to cells of [`Self::full`].
    #[inline]
    pub(crate) fn add_sum(&self, cells: &mut [u64], sum: f64) {
        match sum.is_finite() {
            true => self.add_scaled(cells, Scaled::in_units_of::<T>(sum)),
            false => self.add_special(cells, sum),
        }
    }

    /// The result of `cells` and of `others`, which may be any values. `count` includes them.
    #[inline(never)]
    pub(crate) fn decode_with(
        &self,
        cells: &[u64],
        others: &mut dyn Iterator<Item = T>,
        count: u64,
    ) -> T {
        let full = Self::full(self.mean);
        let all = &mut [0; MOST_LANES][..full.lanes()];
        full.add_cells(all, self, cells);
        others.for_each(|value| _ = full.add(all, value));
        full.round(all, count)
    }

    /// Adds the `cells` of another recipe, whose span is within this one's.
    pub(crate) fn add_cells(&self, all: &mut [u64], other: &Self, cells: &[u64]) {
        let (limbs, specials) = cells.split_at(other.limbs);
        for (&limb, scale) in limbs
            .iter()
            .zip((other.base..).step_by(other.limb_bits as usize))
        {
            let (negative, magnitude) = ((limb as i64) < 0, (limb as i64).unsigned_abs());
            self.add_scaled(
                all,
                Scaled {
                    negative,
                    magnitude,
                    scale,
                },
            );
        }
        for (total, count) in all[self.limbs..].iter_mut().zip(specials) {
            *total += count;
        }
    }

    #[inline(always)]
    fn round(&self, cells: &[u64], count: u64) -> T {
        let bits = match cells[self.limbs..] {
            [(1..), (1..)] => Float::<T>::NAN,
            [(1..), 0] => Float::<T>::INFINITY,
            [0, (1..)] => Float::<T>::INFINITY | Float::<T>::SIGN,
            _ => {
                let total = Total::of_limbs(&cells[..self.limbs], self.limb_bits, self.base);
                if self.mean { total.over(count) } else { total }.round::<T>()
            }
        };
        T::from_word(Word::truncate(bits))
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

    /// Splits finite values with float additions, which suit vectors. Adding `1.5 × 2^52` limb units
    /// rounds a value to whole units, and leaves their count in the low bits.
    #[inline(always)]
    fn encode_finite<const LIMBS: usize>(&self, values: &[T], cells: &mut [u64]) {
        let offsets: [f64; LIMBS] =
            std::array::from_fn(|limb| 1.5 * self.weight(limb, 52).unwrap_or(0.0));
        for (cells, &value) in cells.as_chunks_mut::<LIMBS>().0.iter_mut().zip(values) {
            let held = if self.span.holds(value) {
                value
            } else {
                T::default()
            };
            let mut rest = held.as_double();
            for nth in 0..LIMBS {
                let (limb, offset) = (LIMBS - 1 - nth, offsets[LIMBS - 1 - nth]);
                let rounded = rest + offset;
                cells[limb] = rounded.to_bits().wrapping_sub(offset.to_bits());
                rest -= rounded - offset;
            }
        }
    }

    /// Rounds sums of two limbs, each exact as an `f64`, with one float addition.
    #[inline(always)]
    fn decode_short(&self, cells: &[u64], unit: f64, out: &mut [T]) {
        const OFFSET: f64 = 1.5 * (1u64 << 52) as f64;
        let float =
            |count: i64| f64::from_bits(OFFSET.to_bits().wrapping_add(count as u64)) - OFFSET;
        let (bits, radix) = (self.limb_bits % 64, (1u64 << self.limb_bits) as f64);
        for (out, &[low, high]) in out.iter_mut().zip(cells.as_chunks().0) {
            let high = float((low as i64 >> bits) + high as i64) * radix;
            let low = float(low as i64 & ((1 << bits) - 1));
            let mut sum = high + low;
            let lost = low - (sum - high);
            if T::BITS < 64 && lost != 0.0 {
                // Rounding twice is harmless if the first goes to the odd neighbour.
                let too_far = (sum.to_bits() ^ lost.to_bits()) >> 63;
                sum = f64::from_bits(sum.to_bits().wrapping_sub(too_far) | 1);
            }
            *out = T::from_double(sum * unit);
        }
    }
}

impl<T: Value> Recipe for Exact<T> {
    type In = T;
    type Out = T;
    type Op = Add<u64>;
    const WIDEST: bool = T::BITS >= 32;

    #[inline(always)]
    fn lanes(&self) -> usize {
        self.limbs + 2 * usize::from(self.span.special)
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
        #[inline(never)]
        fn one_by_one<T: Value>(exact: &Exact<T>, values: &[T], cells: &mut [u64]) {
            cells.fill(0);
            for (cells, &value) in cells.chunks_exact_mut(exact.lanes()).zip(values) {
                exact.add(cells, value);
            }
        }
        let splits = !self.span.special && self.weight(self.limbs - 1, 52).is_some();
        match (self.limbs, splits) {
            (1, true) => self.encode_finite::<1>(values, cells),
            (2, true) => self.encode_finite::<2>(values, cells),
            (3, true) => self.encode_finite::<3>(values, cells),
            (4, true) => self.encode_finite::<4>(values, cells),
            _ => one_by_one(self, values, cells),
        }
    }

    #[inline(always)]
    fn decode_all(&self, cells: &[u64], out: &mut [T]) -> bool {
        let plain = T::BITS >= 32 && !self.span.special && !self.mean;
        match (self.limbs, self.weight(0, 0).filter(|_| plain)) {
            // The conversion rounds once. Scaling is exact, as only a small count gives a subnormal.
            (1, Some(unit)) if T::BITS == 32 => {
                for (out, &count) in out.iter_mut().zip(cells) {
                    *out = T::from_double((count as i64 as f32 * unit as f32).into());
                }
            }
            (2, Some(unit)) if self.short => self.decode_short(cells, unit, out),
            _ => return false,
        }
        true
    }

    #[inline(never)]
    fn decode(&self, cells: &[u64], own: Option<T>, count: u64) -> Option<T> {
        let Some(own) = own else {
            return Some(self.round(cells, count));
        };
        let mut few = [0; 4];
        if let Some(copy) = few.get_mut(..cells.len()) {
            copy.copy_from_slice(cells);
            if self.add(copy, own) {
                return Some(self.round(copy, count));
            }
        }
        Some(self.decode_with(cells, &mut std::iter::once(own), count))
    }
}
