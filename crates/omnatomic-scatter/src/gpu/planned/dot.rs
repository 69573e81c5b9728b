//! The dot product of each item's two rows.

use super::plan::GpuPlan;
use super::run::LAUNCH_VALUES;
use crate::array::elements;
use crate::gpu::engine::Gpu;
use crate::gpu::view::DeviceView;
use crate::problem::Waiting;
use crate::{Dtype, Error, Report};
use omnatomic_scatter_kernels::planned::{self as kernels, Dot};

impl GpuPlan {
    /// The arrays have been checked, and have so many `heads`.
    pub(crate) fn dot(
        &self,
        gpu: &mut Gpu,
        by_bin: &DeviceView<'_>,
        by_row: &DeviceView<'_>,
        out: &DeviceView<'_>,
        heads: usize,
        waiting: Waiting,
    ) -> Result<Report, Error> {
        let (queue, _) = gpu.queue(waiting);
        let dtype = out.dtype();
        let head_width = elements(&by_bin.shape()[1..]) / heads;
        let by_bin = by_bin.operand()?;
        let by_row = by_row.operand()?;
        let out = out.operand()?;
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
        let bins = self.slots.bins.bind();
        let order = self.slots.order.bind();
        let buffers = [
            bins,
            order,
            self.rows_by_slot(),
            self.whole(&by_bin)?,
            self.whole(&by_row)?,
            self.whole(&out)?,
        ];
        let step = (LAUNCH_VALUES / dot.head_width.max(1) as usize).max(1);
        let mut report = Report::PLANNED;
        for first in (0..out.len).step_by(step) {
            let len = step.min(out.len - first);
            (dot.first, dot.end) = (first as u32, (first + len) as u32);
            report.threads = report
                .threads
                .max(queue.launch_planned(entry, len, &dot, &buffers)?);
        }
        queue.wait_if_allowed().map(|()| report)
    }
}
