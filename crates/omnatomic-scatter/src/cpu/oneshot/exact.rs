//! Exact sums in as few limbs as most of the values need: for ordinary `f32` data, one.
//!
//! A sample suggests the span of magnitudes, and one pass over the values lists the *outliers*: those
//! outside it, NaN and infinities among them. They are added as zeros, and are put back when their
//! bin is rounded. If there are too many, the span is widened to all values.

use super::call::{Call, Complete, Memory};
use super::source::Values;
use crate::array::Rows;
use crate::cpu::cells::finish;
use crate::reduce::{Exact, Recipe, Span, limb_bits};
use crate::runtime::isa::widest;
use crate::runtime::parallel::{self, NO_PANIC, pieces, spread};
use crate::value::Value;
use crate::{Error, Initial, Report};
use std::sync::Mutex;

/// The values that are sampled, and the most and least of them that are disregarded.
const SAMPLE: usize = 1024;
const TRIMMED: usize = 2;
/// The values that one thread reads at a time. Fewer are not worth a sample.
const GRAIN: usize = 1 << 16;
/// The most limbs that values are cut into with vectors.
const MOST_LIMBS: u32 = 4;

#[derive(Clone, Copy)]
struct Outlier<T> {
    /// Its place among the values at first, and then the place of its result.
    element: usize,
    value: T,
}

pub(super) fn run<T: Value>(
    mut call: Call,
    memory: &mut Memory,
    mean: bool,
    values: Rows,
    out: &mut [u8],
) -> Result<Report, Error> {
    let (initial, addends) = (call.initial, values.len() as u64 + 1);
    let own: &[T] = match initial {
        Initial::Include => bytemuck::cast_slice(out),
        Initial::Ignore | Initial::Exclude => &[],
    };
    let arrays = [values, Rows::new(own, [own.len(), 1])];

    // An outlier costs about as much as one more limb does for this many values.
    let most =
        (values.len() * values.width() / 64).min(call.budget.limit / 16 / size_of::<Outlier<T>>());
    let narrow = usual_span::<T>(arrays, limb_bits(addends))
        .and_then(|span| Some((span, find_outliers::<T>(values, span, most)?)));
    let (span, mut outliers) = narrow.unwrap_or_else(|| (whole_span::<T>(arrays), Vec::new()));
    call.reserve(outliers.capacity() * size_of::<Outlier<T>>());
    sort_by_result(&mut outliers, &call, values.width());

    let recipe = Exact::<T>::new(span, addends, mean);
    let values = Values {
        rows: values,
        dtype: values.dtype(),
    };
    call.in_scratch_with(memory, recipe, values, out, |mut rows| {
        let results = results_with_outliers(recipe, initial, &outliers, &rows);
        let (all, mut out) = (std::mem::take(&mut rows.out.rows), rows.out);
        out.rows = &mut *all;
        finish(recipe, initial, rows.cells, rows.received, out);
        results
            .into_iter()
            .for_each(|(element, result)| all[element] = result);
    })
}

/// A span of few limbs that holds nearly all of a sample.
fn usual_span<T: Value>(arrays: [Rows; 2], limb_bits: u32) -> Option<Span> {
    if arrays[0].len() * arrays[0].width() < GRAIN {
        return None;
    }
    let sample = arrays.into_iter().flat_map(|rows| {
        let value = move |at: usize| rows.row::<T>(at / rows.width())[at % rows.width()];
        spread(rows.len() * rows.width(), SAMPLE).map(value)
    });
    let mut magnitudes: Vec<u64> = sample
        .map(Span::magnitude)
        .filter(|&bits| bits != 0)
        .collect();
    let last = magnitudes.len().checked_sub(2 * TRIMMED + 1)? + TRIMMED;
    let least = *magnitudes.select_nth_unstable(TRIMMED).1;
    let greatest = *magnitudes.select_nth_unstable(last).1;
    let seen = Span::between::<T>(least, greatest)?.bits::<T>();
    // One bit is for values above the sample's. Small values are more common, and get most of the rest.
    let limbs = (seen + 1).div_ceil(limb_bits);
    let bits = limbs * limb_bits;
    (limbs <= MOST_LIMBS).then(|| Span::around::<T>(greatest, 1 + (bits - seen - 1) / 4, bits))
}

/// Gives `task` each stretch of the values and its place among them, on several threads.
pub(super) fn each_stretch<T: Value>(values: Rows, task: &(dyn Fn(usize, &[T]) + Sync)) {
    let (len, width) = (values.len() * values.width(), values.width());
    let threads = parallel::threads_for(len, 4 * GRAIN);
    match values.as_slice() {
        Some(all) => parallel::each(threads, pieces(0..len, GRAIN), |part| {
            task(part.start, &all[part])
        }),
        None => parallel::each(
            threads,
            pieces(0..values.len(), GRAIN.div_ceil(width)),
            |rows| {
                rows.for_each(|row| task(row * width, values.row(row)));
            },
        ),
    }
}

/// `None` if there are more than `most`.
fn find_outliers<T: Value>(values: Rows, span: Span, most: usize) -> Option<Vec<Outlier<T>>> {
    const STEP: usize = 128;
    let all = Mutex::new(Some(Vec::new()));
    each_stretch::<T>(values, &|first, values| {
        let steps = || (first..).step_by(STEP).zip(values.chunks(STEP));
        let mut found = Vec::new();
        widest(
            #[inline(always)]
            |_| {
                for (first, some) in steps() {
                    let usual = some
                        .iter()
                        .fold(true, |all, &value| all & span.holds(value));
                    if !usual && found.len() <= most {
                        push_outliers(first, some, span, &mut found);
                    }
                }
            },
        );
        if !found.is_empty() {
            let mut all = all.lock().expect(NO_PANIC);
            all.take_if(|all| all.len() + found.len() > most);
            all.iter_mut().for_each(|all| all.append(&mut found));
        }
    });
    all.into_inner().expect(NO_PANIC)
}

#[cold]
fn push_outliers<T: Value>(first: usize, values: &[T], span: Span, found: &mut Vec<Outlier<T>>) {
    let all = (first..)
        .zip(values)
        .map(|(element, &value)| Outlier { element, value });
    found.extend(all.filter(|outlier| !span.holds(outlier.value)));
}

fn whole_span<T: Value>(arrays: [Rows; 2]) -> Span {
    let whole = Mutex::new(Span::EMPTY);
    for rows in arrays {
        each_stretch::<T>(rows, &|_, values| {
            let span = widest(
                #[inline(always)]
                |_| Span::of(values),
            );
            let mut whole = whole.lock().expect(NO_PANIC);
            *whole = whole.union(span);
        });
    }
    whole.into_inner().expect(NO_PANIC)
}

/// Drops those whose index is ignored, or is bad and left for the scatter to report.
fn sort_by_result<T>(outliers: &mut Vec<Outlier<T>>, call: &Call, width: usize) {
    let (index, bins) = (call.budget.index, 0..call.budget.bins as i128);
    outliers.retain_mut(|outlier| {
        let bin = index.value(outlier.element / width);
        outlier.element = (bin as usize)
            .wrapping_mul(width)
            .wrapping_add(outlier.element % width);
        bins.contains(&bin) && Some(bin) != index.ignored()
    });
    outliers.sort_unstable_by_key(|outlier| outlier.element);
}

/// The place in `rows.out` and the result of each element that has outliers.
fn results_with_outliers<T: Value>(
    recipe: Exact<T>,
    initial: Initial,
    outliers: &[Outlier<T>],
    rows: &Complete<u64, T>,
) -> Vec<(usize, T)> {
    let (out, first) = (&rows.out, rows.first_bin * rows.out.width);
    let from = |element| outliers.partition_point(|outlier| outlier.element < element);
    let here = &outliers[from(first)..from(first + out.rows.len())];
    let result = |same: &[Outlier<T>]| {
        let element = same[0].element - first;
        let (row, column) = (element / out.width, element % out.width);
        let nth = column
            .checked_sub(out.columns.start)
            .filter(|&nth| nth < out.columns.len())?;
        let cells =
            &rows.cells[(row * out.columns.len() + nth) * recipe.lanes()..][..recipe.lanes()];
        let own = (initial == Initial::Include).then(|| out.rows[element]);
        let count = rows.received.map_or(1, |counts| counts[row].max(1)) + u64::from(own.is_some());
        let others = &mut same.iter().map(|outlier| outlier.value).chain(own);
        Some((element, recipe.decode_with(cells, others, count)))
    };
    here.chunk_by(|a, b| a.element == b.element)
        .filter_map(result)
        .collect()
}
