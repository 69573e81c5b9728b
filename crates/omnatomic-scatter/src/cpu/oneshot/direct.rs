//! The plain loop over the output, for inputs too small to repay a look at them.

use super::attempt::attempt;
use crate::array::{Indices, MOST_BINS, Rows};
use crate::cpu::kernel::with_narrow_lanes;
use crate::dtype::{Numeric, with_storage};
use crate::error::{BadIndex, Checked};
use crate::reduce::{Combine, Extreme, MOST_IN_F32, Recipe, too_large_for_f32};
use crate::runtime::filler::Filler;
use crate::runtime::memory::Buffer;
use crate::value::{Number, Value, Word};
use crate::{Dtype, Error, Index, Initial, Options, Report};
use bytemuck::cast_slice_mut;

/// The most values that are not worth choosing a strategy.
const FEW: usize = 1 << 12;
/// The most for which a choice still gains nothing, if it would come to the same loop.
const MODERATE: usize = 1 << 16;

/// Whether the plain loop should be the fastest. `in_place` says that the engine would work in the
/// output too, and so not visit the bins that receive nothing.
#[inline]
pub(super) fn suits(options: &Options, index: &dyn Indices, output: usize, in_place: bool) -> bool {
    let values = index.len() * options.width;
    let few = values <= FEW || (in_place && values <= MODERATE && is_mixed(index));
    let worth = match options.initial {
        Initial::Ignore => few && output <= if in_place { 8 * MODERATE } else { MODERATE },
        Initial::Include if in_place => few,
        Initial::Include | Initial::Exclude => few || values <= output / 16,
    };
    worth && options.strategy.is_none()
}

/// Whether the input starts without the repeats that the engine has faster loops for.
fn is_mixed(index: &dyn Indices) -> bool {
    let bins = &mut [0; 32][..index.len().min(32)];
    index.narrow(0..bins.len(), 0, bins);
    bins.windows(2).filter(|pair| pair[0] == pair[1]).count() < 8
}

/// Runs a built-in reduction. `None` where it needs more state than the output holds.
pub(super) fn built_in<T: Value>(
    combine: Combine,
    dtype: Dtype,
    index: &dyn Indices,
    values: &[T],
    out: &mut [T],
    options: &Options,
) -> Option<Result<Report, Error>> {
    if let Combine::Extreme(ranking) = combine {
        let extreme = Extreme::<T>::new(ranking, dtype);
        let combine = |a, b| extreme.value(extreme.key(a).max(extreme.key(b)));
        let start = Some(extreme.loser());
        return Direct {
            empty: Filler::plain(extreme.empty()),
            start,
            combine,
        }
        .run(index, values, out, options);
    }
    let is_short =
        || index.len() <= MOST_IN_F32 && !too_large_for_f32(bytemuck::cast_slice(values));
    // Halves accumulate in `f32`, and narrow integers in 64 bits.
    if const { T::BITS < 64 && !matches!(Dtype::of::<T>(), Dtype::F32) } {
        None
    } else if combine == Combine::Sum && (T::BITS == 64 || is_short()) {
        Direct {
            empty: Filler::plain(T::default()),
            start: None,
            combine: |a: T, b: T| T::narrow(a.widen().plus(b.widen())),
        }
        .run(index, values, out, options)
    } else if const { Dtype::of::<T>().is_float() } && combine == Combine::Product {
        float_product(index, values, out, options)
    } else if combine == Combine::Product {
        Direct {
            empty: Filler::plain(T::narrow(T::Wide::ONE)),
            start: None,
            combine: |a: T, b: T| T::narrow(a.widen().times(b.widen())),
        }
        .run(index, values, out, options)
    } else {
        None
    }
}

/// `None` if a product leaves the normal numbers on its way.
fn float_product<T: Value>(
    index: &dyn Indices,
    values: &[T],
    out: &mut [T],
    options: &Options,
) -> Option<Result<Report, Error>> {
    // The engine could then refuse, with the output overwritten.
    if options.initial == Initial::Ignore && options.scratch_limit.is_some() {
        return None;
    }
    let step = |a: T, b: T| {
        let product = T::narrow(a.widen().times(b.widen()));
        let is_normal = match T::BITS {
            32 => (product.as_double() as f32).is_normal(),
            _ => product.as_double().is_normal(),
        };
        (
            product,
            is_normal | (a == T::default()) | (b == T::default()),
        )
    };
    let done = attempt(index, values, out, options, T::narrow(T::Wide::ONE), step);
    done.map(|done| done.then_some(Report::DIRECT)).transpose()
}

/// Updates a few bins of sums of `dtype`, which is whole and has under 64 bits. `None`, with nothing
/// changed, if there are many or a sum leaves its range on the way.
pub(crate) fn update_narrow_sums(
    index: &dyn Indices,
    values: Rows,
    dtype: Dtype,
    out: &mut [u8],
    options: &Options,
) -> Result<Option<Report>, Error> {
    let options = &options.width(values.width());
    let is_update = options.initial != Initial::Ignore && !out.is_empty();
    let suits = is_update && suits(options, index, out.len() / dtype.size(), false);
    let Some(range) = dtype.integers().filter(|_| suits && dtype != Dtype::Bool) else {
        return Ok(None);
    };
    let mut converted = Buffer::zeroed(values.len() * values.width() * dtype.size())?;
    values.convert_to(dtype, converted.as_mut());
    let sign = range.start().unsigned_abs() as u64;
    let done = with_storage!(dtype, T => if const { size_of::<T>() < 8 && !Dtype::of::<T>().is_float() } {
        let step = |a: T, b: T| {
            // With their sign bits flipped, the numbers are unsigned, and too large by `sign`.
            let [a, b] = [a, b].map(|value| value.as_integer() as u64 ^ sign);
            let sum = a.wrapping_add(b).wrapping_sub(sign);
            (T::from_word(Word::truncate(sum ^ sign)), sum.unbounded_shr(8 * size_of::<T>() as u32) == 0)
        };
        attempt(index, converted.as_ref(), cast_slice_mut(out), options, T::default(), step)?
    } else {
        false
    });
    Ok(done.then_some(Report::DIRECT))
}

/// A reduction that needs no state beyond the output.
pub(super) struct Direct<T, F> {
    /// What an empty bin holds without an initial value.
    pub(super) empty: Filler<T>,
    /// What other bins start from then: `empty` too, if `None`.
    pub(super) start: Option<T>,
    pub(super) combine: F,
}

impl<T: Copy, F: Fn(T, T) -> T> Direct<T, F> {
    /// `None` if the index type is not one of the usual ones.
    pub(super) fn run(
        &self,
        index: &dyn Indices,
        values: &[T],
        out: &mut [T],
        options: &Options,
    ) -> Option<Result<Report, Error>> {
        let bins = out.len() / options.width;
        if let Err(error) = index.check(bins) {
            return Some(Err(error));
        }
        let result = match (index.as_u32(), index.as_u64()) {
            (Some(index), _) if out.len() <= MOST_BINS => self.loops(index, values, out, options),
            (_, Some(index)) => self.loops(index, values, out, options),
            _ => return None,
        };
        let explain = |BadIndex| index.explain(bins);
        Some(result.map(|()| Report::DIRECT).map_err(explain))
    }

    fn loops<I: Index>(
        &self,
        index: &[I],
        values: &[T],
        out: &mut [T],
        options: &Options,
    ) -> Checked {
        let start = match options.initial {
            Initial::Ignore => {
                self.empty.fill(out);
                self.start
            }
            Initial::Exclude => self.start.or(Some(self.empty.value)),
            Initial::Include => None,
        };
        if let Some(start) = start {
            each(index, values, out, options.width, |_, _| start)?;
        }
        each(index, values, out, options.width, &self.combine)
    }
}

#[inline(always)]
fn each<I: Index, T: Copy>(
    index: &[I],
    values: &[T],
    out: &mut [T],
    width: usize,
    combine: impl Fn(T, T) -> T,
) -> Checked {
    with_narrow_lanes!(width, N => rows::<I, T, N>(index, values, out, combine), long_rows(index, values, out, width, combine))
}

#[inline(always)]
fn rows<I: Index, T: Copy, const N: usize>(
    index: &[I],
    values: &[T],
    out: &mut [T],
    combine: impl Fn(T, T) -> T,
) -> Checked {
    let out = out.as_chunks_mut::<N>().0;
    let mut apply = |(bin, row): (&I, &[T; N])| {
        let out = out.get_mut(bin.bin()).ok_or(BadIndex)?;
        *out = std::array::from_fn(|lane| combine(out[lane], row[lane]));
        Ok(())
    };
    // The compiler will not unroll a loop that can fail, and a short loop's speed hangs on its address.
    let (groups, last_bins) = index.as_chunks::<4>();
    let (row_groups, last_rows) = values.as_chunks::<N>().0.as_chunks::<4>();
    for (bins, rows) in groups.iter().zip(row_groups) {
        for place in 0..4 {
            apply((&bins[place], &rows[place]))?;
        }
    }
    last_bins.iter().zip(last_rows).try_for_each(apply)
}

#[inline(always)]
fn long_rows<I: Index, T: Copy>(
    index: &[I],
    values: &[T],
    out: &mut [T],
    width: usize,
    combine: impl Fn(T, T) -> T,
) -> Checked {
    let bins = out.len() / width;
    for (bin, row) in index.iter().zip(values.chunks_exact(width)) {
        let bin = Some(bin.bin()).filter(|&bin| bin < bins).ok_or(BadIndex)?;
        for (out, &value) in out[bin * width..][..width].iter_mut().zip(row) {
            *out = combine(*out, value);
        }
    }
    Ok(())
}
