//! The dot product of each item's two rows.

use super::DevicePlan;
use super::run::LAUNCH_VALUES;
use crate::gpu::queue::Queue;
use crate::gpu::view::DeviceView;
use crate::problem::check_dot;
use crate::view::elements;
use crate::{Dtype, Error, Report};
use omnatomic_kernels::scatter::planned::{self as kernels, Dot};

impl DevicePlan {
    pub(in crate::gpu) fn dot(
        &self,
        queue: Queue<'_>,
        by_bin: &DeviceView<'_>,
        by_row: &DeviceView<'_>,
        out: &DeviceView<'_>,
    ) -> Result<Report, Error> {
        let heads = check_dot(self.extent(), by_bin.form(), by_row.form(), out.form())?;
        let (dtype, head_width) = (out.dtype(), elements(&by_bin.shape()[1..]) / heads);
        let (by_bin, by_row, out) = (by_bin.operand()?, by_row.operand()?, out.operand()?);
        let in_fours =
            head_width.is_multiple_of(4) && by_bin.goes_in_fours() && by_row.goes_in_fours();
        let (entry, lanes) = match dtype {
            Dtype::F32 if in_fours => (kernels::dot_by_four(), 4),
            Dtype::F64 => (kernels::dot_f64(), 1),
            _ => (kernels::dot_f32(), 1),
        };
        let mut dot = Dot {
            value: out.encoding,
            first: 0,
            end: 0,
            heads: heads as u32,
            head_width: (head_width / lanes) as u32,
        };
        let (bins, order) = (self.slots.bins.bind(), self.slots.order.bind());
        let buffers = [
            bins,
            order,
            self.rows_by_slot(),
            self.whole(&by_bin)?,
            self.whole(&by_row)?,
            self.whole(&out)?,
        ];
        let (step, mut report) = (
            (LAUNCH_VALUES / dot.head_width.max(1) as usize).max(1),
            Report::PLANNED,
        );
        for first in (0..out.len).step_by(step) {
            let len = step.min(out.len - first);
            (dot.first, dot.end) = (first as u32, (first + len) as u32);
            report.threads = report
                .threads
                .max(queue.launch_planned(entry, len, &dot, &buffers)?);
        }
        Ok(report)
    }
}
