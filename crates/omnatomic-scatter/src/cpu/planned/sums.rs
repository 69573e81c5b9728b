//! Sums and means of a plan's segments, which are short enough to add up in `f32`.

use super::fold::{Out, fold};
use super::gather::{Buffers, SegmentBlock};
use super::lanes::Summing;
use crate::Dtype;
use crate::array::convert;
use crate::cpu::cells::any;
use crate::reduce::SplitMean;
use crate::runtime::caches::Streaming;
use crate::value::Number;
use bytemuck::{cast_slice, cast_slice_mut};
use std::ops::Range;

/// Writes a row of cells for each segment.
pub(super) fn cells<F: Number>(block: SegmentBlock, cells: &mut [f64], buffers: &mut Buffers) {
    let width = block.gather.width();
    let sums = buffers.by_segment[0].resize(cells.len());
    let out = Out::dense(sums, width);
    let suspect = fold(Summing::<F>::CELLS, block, out, &mut buffers.by_item);
    let dtype = Dtype::of::<F>();
    convert(dtype, cast_slice(sums), Dtype::F64, cast_slice_mut(cells));
    if suspect {
        mend_overflows::<F, f64>(block, cells, width, false);
    }
}

/// Writes a row of [`SplitMean`]'s cells for each segment.
pub(super) fn split_cells(block: SegmentBlock, cells: &mut [f64], buffers: &mut Buffers) {
    let width = block.gather.width();
    let cells = cells.as_chunks_mut().0;
    let sums = buffers.by_segment[0].resize(cells.len());
    let out = Out::dense(sums, width);
    fold(Summing::<f64>::CELLS, block, out, &mut buffers.by_item);
    for (cells, &sum) in cells.iter_mut().zip(&*sums) {
        *cells = SplitMean::cells(sum);
    }
    if !any(sums, |sum| !SplitMean::is_ordinary(sum)) {
        return;
    }
    for (items, row) in block.segments().zip(cells.chunks_mut(width)) {
        for (column, cells) in row.iter_mut().enumerate() {
            if !SplitMean::is_ordinary(cells[0]) {
                *cells = add_again::<f64>(block, items.clone(), column).unwrap_or(*cells);
            }
        }
    }
}

/// Writes the results of whole bins that have no initial value.
pub(super) fn results<F: Number>(
    mean: bool,
    block: SegmentBlock,
    out: Out<F>,
    buffers: &mut Buffers,
) {
    let summing = if mean { Summing::MEAN } else { Summing::SUM };
    let first = Out {
        rows: &mut *out.rows,
        ..out
    };
    if fold(summing, block, first, &mut buffers.by_item) {
        out.streaming.into_iter().for_each(Streaming::fence);
        mend_overflows::<F, F>(block, out.rows, out.stride, mean);
    }
}

/// Adds again the values of each result that is not finite although all of them are.
#[cold]
fn mend_overflows<F: Number, O: Number>(
    block: SegmentBlock,
    rows: &mut [O],
    stride: usize,
    mean: bool,
) {
    let width = block.gather.width();
    // Only single values are added in several lanes, which can overflow with opposite signs.
    let overflowed = |result: f64| result.is_infinite() || width == 1 && result.is_nan();
    for (items, row) in block.segments().zip(rows.chunks_mut(stride)) {
        let divisor = if mean { items.len() } else { 1 };
        for (column, result) in row[..width].iter_mut().enumerate() {
            if overflowed(result.as_double())
                && let Some(cells) = add_again::<F>(block, items.clone(), column)
            {
                *result = O::from_double(SplitMean::mean(cells, divisor as u64));
            }
        }
    }
}

/// One column of a segment, added so that it cannot overflow. `None` if a value is not finite.
fn add_again<F: Number>(
    block: SegmentBlock,
    mut items: Range<usize>,
    column: usize,
) -> Option<[f64; 2]> {
    items.try_fold(SplitMean::cells(0.0), |cells, item| {
        let value = block.gather.value::<F>(item, column).as_double();
        value.is_finite().then(|| SplitMean::add(cells, value))
    })
}
