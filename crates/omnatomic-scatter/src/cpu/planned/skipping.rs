//! Sums and means that skip NaN, by the loops of those that do not.
//!
//! A block is copied with -0 for each NaN, which changes no sum. A mean also counts the others.

use super::gather::{Buffers, Gather, SegmentBlock};
use crate::array::Rows;
use crate::dtype::with_float;
use crate::reduce::is_nan;
use crate::runtime::isa::{whole_vectors, widest};
use crate::runtime::memory::Buffer;
use crate::runtime::prefetch::prefetch_row;
use crate::value::{Number, Value};
use bytemuck::cast_slice_mut;
use std::array;

/// A loop that writes a row of cells for each segment.
type Plain<'a> = &'a dyn Fn(SegmentBlock, &mut [u8], &mut Buffers);
/// One that is made of another.
pub(super) type Around = fn(Plain, SegmentBlock, &mut [u8], &mut Buffers);

/// Writes the cells of `SkipNan` of a sum.
pub(super) fn sums(plain: Plain, block: SegmentBlock, cells: &mut [u8], buffers: &mut Buffers) {
    let mut room = std::mem::take(&mut buffers.skipping);
    let [masked, counts, _] = &mut room;
    let counts = counts.resize(block.segments().len() * block.gather.width());
    let masked = mask(block, masked, counts, &mut buffers.staging.staged);
    plain(masked, cells, buffers);
    buffers.skipping = room;
}

/// Writes the cells of `CountedMean` or `ExactMean`, which are of `N`.
pub(super) fn means<N: Number>(
    plain: Plain,
    block: SegmentBlock,
    cells: &mut [u8],
    buffers: &mut Buffers,
) {
    let cells: &mut [N] = cast_slice_mut(cells);
    let width = block.gather.width();
    let elements = block.segments().len() * width;
    let mut room = std::mem::take(&mut buffers.skipping);
    let [masked, counts, sums] = &mut room;
    let counts = counts.resize(elements);
    let masked = mask(block, masked, counts, &mut buffers.staging.staged);
    let sums = sums.resize::<N>(cells.len() - elements);
    plain(masked, cast_slice_mut(sums), buffers);

    widest(
        #[inline(always)]
        |_| match sums.len() / elements {
            1 => append(sums, 1, counts, cells),
            2 => append(sums, 2, counts, cells),
            lanes => append(sums, lanes, counts, cells),
        },
    );
    let rows = cells.chunks_exact_mut(cells.len() / block.segments().len());
    for (row, _) in rows.zip(block.segments()).filter(|row| row.1.is_empty()) {
        row.fill(N::NEUTRAL);
    }
    buffers.skipping = room;
}

/// Writes each element's `lanes` sums, and then its count.
#[inline(always)]
fn append<N: Number>(sums: &[N], lanes: usize, counts: &[u32], cells: &mut [N]) {
    let parts = sums.chunks_exact(lanes).zip(counts);
    for (cells, (sums, &count)) in cells.chunks_exact_mut(lanes + 1).zip(parts) {
        cells[..lanes].copy_from_slice(sums);
        cells[lanes] = N::from_double(count.into());
    }
}

/// The block with no NaN, in `masked`. `counts` gets the other values of each segment and column.
fn mask<'a>(
    block: SegmentBlock<'a>,
    masked: &'a mut Buffer,
    counts: &mut [u32],
    staged: &mut Buffer,
) -> SegmentBlock<'a> {
    let gather = block.gather;
    let bytes = masked.resize::<u8>(gather.len() * gather.values().row_bytes());
    let is_read_in_place = gather.weights().is_none() && gather.width() >= LANES;
    let rows = match is_read_in_place {
        true => gather,
        false => Gather::in_turn(gather.stage(staged)),
    };
    with_float!(
        gather.dtype(),
        T => mask_rows::<T>(SegmentBlock { gather: rows, ..block }, cast_slice_mut(bytes), counts),
        else unreachable!("only floats have NaN")
    );
    let shape = [gather.len(), gather.width()];
    let rows = Rows::from_bytes(masked.as_ref(), gather.dtype(), shape);
    SegmentBlock {
        gather: Gather::in_turn(rows),
        ..block
    }
}

/// The columns that are taken at once, where there are so many.
const LANES: usize = 16;

/// Rows of fewer than [`LANES`] lie one after another.
fn mask_rows<T: Value>(block: SegmentBlock, masked: &mut [T], counts: &mut [u32]) {
    let (gather, width) = (block.gather, block.gather.width());
    let (rows, picks) = (gather.values(), gather.picks());
    let zero = T::from_double(-0.0);
    let segments = counts.chunks_exact_mut(width).zip(block.segments());
    widest(
        #[inline(always)]
        move |_| {
            if width < LANES {
                let values: &[T] = rows.contiguous();
                for (masked, &value) in masked.iter_mut().zip(values) {
                    *masked = if is_nan(value) { zero } else { value };
                }
                for (counts, items) in segments {
                    let values = &values[items.start * width..items.end * width];
                    let number = |&value: &T| u32::from(!is_nan(value));
                    for (column, count) in counts.iter_mut().enumerate() {
                        *count = match width {
                            1 => values.iter().map(number).sum(),
                            _ => values.iter().skip(column).step_by(width).map(number).sum(),
                        };
                    }
                }
                return;
            }
            let ahead = gather.rows_ahead();
            for (counts, items) in segments {
                counts.fill(0);
                for item in items {
                    if let Some(&later) = picks.get(item + ahead) {
                        prefetch_row(rows.address(later as usize), rows.row_bytes());
                    }
                    let (values, last_values) =
                        rows.row::<T>(picks[item] as usize).as_chunks::<LANES>();
                    let (masked, last_masked) = masked[item * width..][..width].as_chunks_mut();
                    let (counts, last_counts) = counts.as_chunks_mut();
                    for ((values, masked), counts) in values.iter().zip(masked).zip(counts) {
                        whole_vectors();
                        mask_lanes(*values, masked, counts);
                    }
                    for ((&value, masked), count) in
                        last_values.iter().zip(last_masked).zip(last_counts)
                    {
                        mask_lanes([value], array::from_mut(masked), array::from_mut(count));
                    }
                }
            }
        },
    );
}

#[inline(always)]
fn mask_lanes<T: Value, const L: usize>(
    mut values: [T; L],
    masked: &mut [T; L],
    counts: &mut [u32; L],
) {
    let mut numbers = *counts;
    for lane in 0..L {
        let is_skipped = is_nan(values[lane]);
        numbers[lane] += u32::from(!is_skipped);
        values[lane] = if is_skipped {
            T::from_double(-0.0)
        } else {
            values[lane]
        };
    }
    *masked = values;
    *counts = numbers;
}
