//! An index of several dimensions, in which each element names its own bin along `dim`.
//!
//! The last axes, along which it is only repeated, make a row. All the others are flattened, in the
//! values and in the result alike, and the index is rewritten to name rows of the flat result.

use super::describe::HostProblem;
use crate::array::{IndexSlice, Strided, StridedMut, elements};
use crate::cpu::Cpu;
use crate::cpu::flat::{Bins, Flat, Output};
use crate::runtime::memory::{Buffer, zeroed_vec};
use crate::runtime::parallel::checkpoint;
use crate::{Error, Operation, Options, Report};

/// The flat index of an ignored element.
const IGNORED: usize = usize::MAX;

impl<'a> HostProblem<'a> {
    pub(super) fn run_elementwise(
        &self,
        engine: &mut Cpu,
        index: &Strided<'a>,
        bins: usize,
        outputs: &mut [(Operation, StridedMut)],
        options: &Options,
    ) -> Result<Report, Error> {
        let (index, shape, dim) = (self.broadcast(index)?, self.values.shape(), self.dim);
        let in_row = |&axis: &usize| axis > dim && shape[axis] > 0 && !index.varies_along(axis);
        let row_axis = shape.len() - (0..shape.len()).rev().take_while(in_row).count();
        let (outer, items, between) = (
            elements(&shape[..dim]),
            shape[dim],
            elements(&shape[dim + 1..row_axis]),
        );

        let (copy, ignored) = (&mut Buffer::default(), options.ignored);
        let given =
            index
                .keep_axes(|axis| axis < row_axis)
                .to_indices("the index", ignored, copy)?;
        given.check(bins)?;
        let mut flat_index = zeroed_vec::<usize>(given.len())?;
        for (line, flat) in flat_index.chunks_mut(between.max(1)).enumerate() {
            for (nth, flat) in flat.iter_mut().enumerate() {
                let position = line * between + nth;
                if position % (1 << 16) == 0 {
                    checkpoint();
                }
                let bin = given.value(position);
                *flat = match Some(bin) == ignored {
                    true => IGNORED,
                    false => (line / items * bins)
                        .wrapping_add(bin as usize)
                        .wrapping_mul(between)
                        .wrapping_add(nth),
                };
            }
        }

        let index = &IndexSlice::new(&flat_index, ignored.map(|_| IGNORED as i128));
        let count = elements(&[outer, bins, between]);
        let copy = &mut Buffer::default();
        let values = self.values.to_rows(row_axis, copy)?;
        let flat = Flat {
            bins: Bins::Index { index, count },
            values,
            weights: None,
        };
        self.with_outputs(outputs, 0, options, &mut |outputs| {
            let has_positions = |output: &Output| output.passes.gives_positions();
            // Only a row that received something holds flat positions.
            let mut received = Vec::new();
            if outputs.iter().any(has_positions) {
                received = zeroed_vec::<bool>(count)?;
                for &row in flat_index.iter().filter(|&&row| row < count) {
                    received[row] = true;
                }
            }
            let report = flat.run(engine, outputs, options)?;
            for output in outputs.iter_mut().filter(|output| has_positions(output)) {
                let rows =
                    bytemuck::cast_slice_mut::<_, i64>(output.bytes).chunks_mut(values.width());
                for position in rows
                    .zip(&received)
                    .filter(|(_, received)| **received)
                    .flat_map(|(row, _)| row)
                {
                    *position = *position / between as i64 % items as i64;
                }
            }
            Ok(report)
        })
    }
}
