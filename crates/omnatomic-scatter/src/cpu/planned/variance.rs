//! The moments of a plan's segments, in two passes over rows that are in cache.

use super::gather::{Buffers, SegmentBlock};
use crate::reduce::Moments;
use crate::runtime::isa::{opaque, widest};
use crate::value::Number;

/// The columns that are taken at once, where there are so many.
const LANES: usize = 16;

/// Writes a row of cells for each segment. With `SKIPS`, they are of the values that are not NaN.
pub(super) fn cells<F: Number, const SKIPS: bool>(
    block: SegmentBlock,
    cells: &mut [Moments],
    buffers: &mut Buffers,
) {
    let (values, width) = (
        block.gather.stage_wide::<F>(&mut buffers.staging),
        block.gather.width(),
    );
    widest(
        #[inline(always)]
        |_| {
            for (items, cells) in block.segments().zip(cells.chunks_exact_mut(width)) {
                let rows = &values[items.start * width..items.end * width];
                if items.is_empty() {
                    cells.fill(Moments::default());
                } else if width < LANES {
                    for column in 0..width {
                        moments::<F, 1, SKIPS>(rows, column, cells);
                    }
                } else {
                    for column in (0..width).step_by(LANES) {
                        moments::<F, LANES, SKIPS>(rows, column.min(width - LANES), cells);
                    }
                }
            }
        },
    );
}

/// Sets `L` cells from `column` on. There is a cell for each column of `rows`.
#[inline(always)]
fn moments<F: Number, const L: usize, const SKIPS: bool>(
    rows: &[F],
    column: usize,
    cells: &mut [Moments],
) {
    let width = cells.len();
    let units = units::<F, L>(rows, column, width);
    let scales = units.map(f64::recip);
    let mut origins = read::<F, L>(&rows[column..], &scales);
    let takes = |value: f64| !(SKIPS && value.is_nan());
    let mut means = [0.0; L];
    let mut squares = [0.0; L];
    let mut counts = [0.0; L];
    for start in (column..rows.len()).step_by(width) {
        let values = read::<F, L>(&rows[start..], &scales);
        for lane in 0..L {
            let value = values[lane];
            origins[lane] = if takes(origins[lane]) {
                origins[lane]
            } else {
                value
            };
            means[lane] += if takes(value) {
                value - origins[lane]
            } else {
                0.0
            };
            counts[lane] += if takes(value) { 1.0 } else { 0.0 };
        }
    }
    for lane in 0..L {
        means[lane] *= 1.0 / counts[lane];
    }
    for start in (column..rows.len()).step_by(width) {
        let values = read::<F, L>(&rows[start..], &scales);
        for lane in 0..L {
            let distance = (values[lane] - origins[lane]) - means[lane];
            squares[lane] += if takes(values[lane]) {
                distance * distance
            } else {
                0.0
            };
        }
    }
    // The barrier keeps the loops above in vectors, which the cells' layout would not.
    let [counts, origins, means, squares] = opaque([counts, origins, means, squares]);
    for (lane, cell) in cells[column..][..L].iter_mut().enumerate() {
        *cell = Moments {
            count: counts[lane],
            unit: units[lane],
            origin: origins[lane],
            mean: means[lane],
            squares: squares[lane],
        };
    }
}

/// The unit of each of `L` columns.
#[inline(always)]
fn units<F: Number, const L: usize>(rows: &[F], column: usize, width: usize) -> [f64; L] {
    let mut greatest = [0.0; L];
    // The square of anything narrower fits an `f64`.
    if F::BITS == 64 {
        for start in (column..rows.len()).step_by(width) {
            for (greatest, value) in greatest.iter_mut().zip(&rows[start..][..L]) {
                let magnitude = value.as_double().abs();
                *greatest = if magnitude > *greatest {
                    magnitude
                } else {
                    *greatest
                };
            }
        }
    }
    greatest.map(Moments::unit::<F>)
}

#[inline(always)]
fn read<F: Number, const L: usize>(values: &[F], scales: &[f64; L]) -> [f64; L] {
    let mut lanes = *scales;
    for (lane, value) in lanes.iter_mut().zip(&values[..L]) {
        *lane *= value.as_double();
    }
    lanes
}
