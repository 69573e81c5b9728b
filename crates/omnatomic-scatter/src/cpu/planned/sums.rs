//! Sums and means of a plan's segments, which are short enough to add up in `f32`.

use super::fold::{Out, fold};
use super::gather::{Buffers, SegmentBlock};
use super::lanes::Summing;
use crate::Dtype;
use crate::runtime::caches::Streaming;
use crate::value::Number;
use crate::view::convert;
use bytemuck::{cast_slice, cast_slice_mut};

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

/// Adds again, in `f64`, the values of each result that is not finite although all of them are.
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
            let add = |sum: f64, item| {
                let value = block.gather.value::<F>(item, column).as_double();
                value.is_finite().then_some(sum + value)
            };
            if overflowed(result.as_double())
                && let Some(sum) = items.clone().try_fold(0.0, add)
            {
                *result = O::from_double(sum / divisor as f64);
            }
        }
    }
}
