//! Exact sums of a plan's segments.
//!
//! A segment is short, so its values nearly always add without rounding in a wider float. The loop
//! tracks enough to prove that. A column that it cannot prove is added again, in integer limbs.
//!
//! ```text
//! for each value { sum += wide(value); all += |value|; least = min(least, |value|) unless it is 0 }
//! if all × RANGE < least { round sum } else { add the values in limbs, and round those }
//! ```

use super::fold::{Out, fold};
use super::gather::{Buffers, Gather, SegmentBlock};
use super::lanes::{Fold, pair_lanes, unzip};
use crate::Initial;
use crate::cpu::cells::Patch;
use crate::plan::SEGMENT;
use crate::reduce::{Exact, MOST_LANES, Recipe};
use crate::runtime::isa::{opaque, widest};
use crate::value::{Number, Value, Word};
use bytemuck::Pod;
use std::marker::PhantomData;
use std::ops::Range;

/// A float type, with a wider one to add it in.
pub(super) trait Widening: Number + PartialOrd {
    /// Its terms add up to the sum. One is NaN if the sum is not known to be exact.
    type Sum: Pod;
    /// Values add exactly while all their magnitudes together stay below the least over this.
    const RANGE: Self;

    fn add(high: &mut f64, low: &mut f64, value: f64);
    fn sum(high: f64, low: f64) -> Self::Sum;
    /// The sum over `count`, rounded once, or NaN if that takes limbs.
    fn round(sum: Self::Sum, count: Option<f64>) -> Self;
}

/// Each value is a multiple of the least one's last bit, of which an `f64` holds 2^53: over 2^29
/// times that value. One factor of two is kept for the rounding of the test itself.
impl Widening for f32 {
    type Sum = f64;
    const RANGE: f32 = 1.0 / (1 << 28) as f32;

    #[inline(always)]
    fn add(high: &mut f64, _: &mut f64, value: f64) {
        *high += value;
    }

    #[inline(always)]
    fn sum(high: f64, _: f64) -> f64 {
        high
    }

    /// A quotient by so small a count cannot round onto the midpoint of two `f32`s from beside it.
    #[inline(always)]
    fn round(sum: f64, count: Option<f64>) -> f32 {
        count.map_or(sum, |count| sum / count) as f32
    }
}

/// What each addition rounds off is found exactly (Knuth's two-sum), and is below 2^-53 of the
/// magnitudes. A segment's worth of those add exactly if they stay below the least value.
impl Widening for f64 {
    type Sum = [f64; 2];
    const RANGE: f64 = 4.0 * SEGMENT as f64 / (1u64 << 53) as f64;

    #[inline(always)]
    fn add(high: &mut f64, low: &mut f64, value: f64) {
        let sum = *high + value;
        let kept = sum - *high;
        *low += (*high - (sum - kept)) + (value - kept);
        *high = sum;
    }

    #[inline(always)]
    fn sum(high: f64, low: f64) -> [f64; 2] {
        [high, low]
    }

    #[inline(always)]
    fn round([high, low]: [f64; 2], count: Option<f64>) -> f64 {
        count.map_or(high + low, |_| f64::NAN)
    }
}

#[derive(Clone, Copy)]
struct Lanes<F: Widening, const L: usize> {
    high: [f64; L],
    /// Unused for `f32`.
    low: [f64; L],
    magnitudes: [F; L],
    /// One less than the bits of the least magnitude, so that zero wraps to the top and drops out.
    below_least: [F::Word; L],
}

#[derive(Clone, Copy, Default)]
struct Proven<F>(PhantomData<F>);

impl<F: Widening> Fold for Proven<F> {
    type In = F;
    type Out = F::Sum;
    type State<const L: usize> = Lanes<F, L>;
    const REGISTERS: usize = 4;

    #[inline(always)]
    fn neutral(self) -> F {
        F::default()
    }

    #[inline(always)]
    fn start<const L: usize>(self) -> Lanes<F, L> {
        Lanes {
            high: [0.0; L],
            low: [0.0; L],
            magnitudes: [F::default(); L],
            below_least: [Word::truncate(u64::MAX); L],
        }
    }

    #[inline(always)]
    fn step<const L: usize>(self, state: &mut Lanes<F, L>, values: [F; L]) {
        let word = F::Word::truncate;
        for (lane, value) in values.into_iter().enumerate() {
            F::add(
                &mut state.high[lane],
                &mut state.low[lane],
                value.as_double(),
            );
        }
        for (lane, value) in values.into_iter().enumerate() {
            let magnitude = value.to_word() & word(u64::MAX >> (65 - F::BITS));
            state.magnitudes[lane] = state.magnitudes[lane].plus(F::from_word(magnitude));
            state.below_least[lane] = state.below_least[lane].min(magnitude.plus(word(u64::MAX)));
        }
    }

    #[inline(always)]
    fn end<const L: usize>(self, state: Lanes<F, L>, _: [i32; L]) -> [F::Sum; L] {
        // The barrier keeps the sums, whose lanes are wider, from halving the vectors of these two.
        let (magnitudes, below_least) = (opaque(state.magnitudes), opaque(state.below_least));
        let mut sums = [F::sum(0.0, 0.0); L];
        for (lane, sum) in sums.iter_mut().enumerate() {
            let (all, least) = (magnitudes[lane], below_least[lane].plus(F::Word::ONE));
            // An infinity or a NaN fails both.
            let exact = (all.times(F::RANGE) < F::from_word(least)) | (all == F::default());
            *sum = F::sum(
                if exact { state.high[lane] } else { f64::NAN },
                state.low[lane],
            );
        }
        sums
    }

    #[inline(always)]
    fn pair<const L: usize>(self, a: &Lanes<F, L>, b: &Lanes<F, L>) -> Lanes<F, L> {
        let [mut high, odd] = unzip(&a.high, &b.high);
        let mut low = if F::BITS == 64 {
            pair_lanes(&a.low, &b.low, f64::plus)
        } else {
            [0.0; L]
        };
        for lane in 0..L {
            F::add(&mut high[lane], &mut low[lane], odd[lane]);
        }
        Lanes {
            high,
            low,
            magnitudes: pair_lanes(&a.magnitudes, &b.magnitudes, F::plus),
            below_least: pair_lanes(&a.below_least, &b.below_least, Ord::min),
        }
    }
}

/// The wide sum of each segment and column, and the values that they are of.
fn wide_sums<'a, F: Widening>(
    block: SegmentBlock<'a>,
    buffers: &'a mut Buffers,
) -> (&'a [F::Sum], Gather<'a>) {
    let (gather, width) = (
        block.gather.widen(&mut buffers.staging),
        block.gather.width(),
    );
    let sums = buffers.by_segment[0].resize(block.segments().len() * width);
    fold(
        Proven::<F>::default(),
        SegmentBlock { gather, ..block },
        Out::dense(sums, width),
        &mut buffers.by_item,
    );
    (sums, gather)
}

/// Sets the limbs of one column of one segment.
fn to_limbs<T: Value, F: Widening>(
    recipe: &Exact<T>,
    sum: F::Sum,
    gather: &Gather,
    items: Range<usize>,
    column: usize,
    cells: &mut [u64],
) {
    cells.fill(0);
    let terms: &[f64] = bytemuck::cast_slice(std::slice::from_ref(&sum));
    if terms.iter().all(|term| term.is_finite()) {
        terms.iter().for_each(|&term| recipe.add_sum(cells, term));
    } else {
        items.for_each(|item| recipe.add_sum(cells, gather.value::<F>(item, column).as_double()));
    }
}

/// Writes a row of [`Exact::full`]'s cells for each segment.
pub(super) fn cells<T: Value<Wide: Widening>>(
    block: SegmentBlock,
    cells: &mut [u64],
    buffers: &mut Buffers,
) {
    let (recipe, (sums, gather)) = (
        Exact::<T>::full(false),
        wide_sums::<T::Wide>(block, buffers),
    );
    let mut cells = cells.chunks_exact_mut(recipe.lanes());
    for (sums, items) in sums.chunks_exact(gather.width()).zip(block.segments()) {
        for ((column, &sum), cells) in sums.iter().enumerate().zip(&mut cells) {
            to_limbs::<T, T::Wide>(&recipe, sum, &gather, items.clone(), column, cells);
        }
    }
}

/// Writes the results of whole bins that have no initial value, with limbs only where need be.
pub(super) fn results<F: Widening>(
    mean: bool,
    block: SegmentBlock,
    out: Patch<F>,
    buffers: &mut Buffers,
) {
    let (sums, gather) = wide_sums::<F>(block, buffers);
    let (
        Patch {
            rows,
            width,
            columns,
        },
        len,
    ) = (out, gather.width());
    let unproven = widest(
        #[inline(always)]
        |_| {
            if !mean && len == width {
                return round::<F>(sums, None, rows);
            }
            let mut unproven = false;
            for ((sums, out), items) in sums
                .chunks_exact(len)
                .zip(rows.chunks_exact_mut(width))
                .zip(block.segments())
            {
                let count = mean.then_some(items.len().max(1) as f64);
                unproven |= round::<F>(sums, count, &mut out[columns.clone()]);
            }
            unproven
        },
    );
    if !unproven {
        return;
    }
    let recipe = Exact::<F>::full(mean);
    let cells = &mut [0; MOST_LANES][..recipe.lanes()];
    for ((sums, out), items) in sums
        .chunks_exact(len)
        .zip(rows.chunks_exact_mut(width))
        .zip(block.segments())
    {
        let elements = out[columns.clone()].iter_mut().enumerate();
        for (column, out) in elements.filter(|(_, out)| is_nan(**out)) {
            to_limbs::<F, F>(&recipe, sums[column], &gather, items.clone(), column, cells);
            *out = recipe.finish(cells, items.len() as u64, Initial::Ignore, *out);
        }
    }
}

/// Returns whether any result is left as NaN.
#[inline(always)]
fn round<F: Widening>(sums: &[F::Sum], count: Option<f64>, out: &mut [F]) -> bool {
    let mut unproven = false;
    for (out, &sum) in out.iter_mut().zip(sums) {
        *out = F::round(sum, count);
        unproven |= is_nan(*out);
    }
    unproven
}

#[inline(always)]
fn is_nan<F: PartialOrd>(value: F) -> bool {
    value.partial_cmp(&value).is_none()
}
