//! Sums of exponentials of a plan's segments.

use super::exp::Exp;
use super::fold::fold_staged;
use super::gather::{Buffers, SegmentBlock};
use super::lanes::{Best, Summing};
use crate::array::Rows;
use crate::reduce::{Exponentials, Ranking};
use crate::runtime::isa::widest;

/// Writes a row of cells for each segment. The exponentials of a whole block are taken in one loop,
/// so short segments and rows fill the vectors too.
pub(super) fn cells<F: Exp>(
    block: SegmentBlock,
    cells: &mut [Exponentials],
    buffers: &mut Buffers,
) {
    let (values, width) = (
        block.gather.stage_wide::<F>(&mut buffers.staging),
        block.gather.width(),
    );
    let [shifts, sums] = &mut buffers.by_segment;

    let greatest = Best::<F>::values(Ranking::GREATEST);
    fold_staged(greatest, block, values, shifts.resize(cells.len()));
    let shifts = shifts.as_mut::<F>();
    widest(
        #[inline(always)]
        |_| {
            let least = F::default() - F::MAX;
            for shift in shifts.iter_mut() {
                let value = if *shift > least { *shift } else { least };
                *shift = if value < F::MAX { value } else { F::MAX };
            }
        },
    );

    let terms = buffers.by_item.resize::<F>(values.len());
    let segments = block.segment_numbers(&mut buffers.numbers);
    Rows::new(shifts, [block.segments().len(), width])
        .gather(segments, bytemuck::cast_slice_mut(terms));
    widest(
        #[inline(always)]
        |_| {
            for (term, &value) in terms.iter_mut().zip(values) {
                *term = (value - *term).exponential();
            }
        },
    );

    let sums = sums.resize(cells.len());
    fold_staged(Summing::SUM, block, terms, sums);
    for ((cell, shift), sum) in cells.iter_mut().zip(shifts).zip(sums) {
        *cell = Exponentials {
            // An empty segment must not raise the shift of an initial value.
            shift: if *sum == F::ZERO {
                F::ZERO - F::MAX
            } else {
                *shift
            }
            .as_double(),
            sum: sum.as_double(),
        };
    }
}
