//! Where one call's launches go.

use super::array::part_bytes;
use super::record::Findings;
use crate::Error;
use crate::problem::Waiting;
use omnatomic_launch::{Binding, Entry, Info, Kernel, Stream, Target};
use omnatomic_scatter_kernels::{self as kernels, IMAGES, planned, record};

/// The elements for each workgroup. A few for each invocation spread the cost of starting it.
pub(super) const PER_GROUP: usize = 1 << 10;

impl Waiting {
    pub(super) fn allow_planning(self) -> Result<(), Error> {
        match self {
            Self::Allowed => Ok(()),
            Self::Forbidden => Err(Error::NeedsPlan),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Queue<'a> {
    pub(super) stream: &'a Stream,
    pub(super) record: Binding<'a>,
    pub(super) waiting: Waiting,
    /// Whether an error that the host does not wait for stops the device.
    pub(super) traps: bool,
}

impl<'a> Queue<'a> {
    pub(super) fn info(self) -> &'a Info {
        self.stream.device().info()
    }

    pub(super) fn part_bytes(self) -> usize {
        part_bytes(self.stream.device())
    }

    /// Begins a call that may meet an error on the device. Those of enqueued calls stay on record.
    pub(super) fn start(self) -> Result<(), Error> {
        let cleared = match self.waiting {
            Waiting::Allowed => self.record,
            Waiting::Forbidden => self.record.slice(4 * record::FAILED, 4)?,
        };
        Ok(self.stream.fill(cleared, 0)?)
    }

    /// Ends such a call. If it may wait, this returns what the device found.
    pub(super) fn end(self) -> Result<Option<Findings>, Error> {
        if self.waiting == Waiting::Allowed {
            return Findings::read(self.stream, self.record).map(Some);
        }
        if self.traps {
            self.launch(
                &self.kernel(kernels::trap_on_error())?,
                1,
                &0_u32,
                &[self.record],
            )?;
        }
        Ok(None)
    }

    pub(super) fn wait_if_allowed(self) -> Result<(), Error> {
        match self.waiting {
            Waiting::Allowed => Ok(self.stream.wait()?),
            Waiting::Forbidden => Ok(()),
        }
    }

    pub(super) fn kernel(self, entry: Entry) -> Result<Kernel, Error> {
        // SAFETY: every entry comes from the module that these images are built from.
        Ok(unsafe { self.stream.device().kernel(IMAGES, entry) }?)
    }

    pub(super) fn planned_kernel(self, entry: Entry) -> Result<Kernel, Error> {
        // SAFETY: as in `kernel`.
        Ok(unsafe { self.stream.device().kernel(planned::IMAGES, entry) }?)
    }

    /// Enqueues a planned kernel, with an invocation for each of `len` things where the device allows.
    pub(super) fn launch_planned<P: Copy>(
        self,
        entry: Entry,
        len: usize,
        params: &P,
        buffers: &[Binding<'_>],
    ) -> Result<usize, Error> {
        match len.div_ceil(entry.workgroup_size as usize) {
            0 => Ok(0),
            groups => self.launch(&self.planned_kernel(entry)?, groups, params, buffers),
        }
    }

    /// `None` if the device lacks what it needs, or it was not built for this device.
    pub(super) fn optional_kernel(self, entry: Entry) -> Result<Option<Kernel>, Error> {
        match self.kernel(entry) {
            Err(Error::Device(omnatomic_launch::Error::Unsupported(_))) => Ok(None),
            other => other.map(Some),
        }
    }

    /// Whether the device adds to an `f64` cell with one instruction.
    pub(super) fn adds_f64(self) -> Result<bool, Error> {
        Ok(match &self.info().target {
            // Each chip has one image, with every kernel. CDNA 2 and later have the instruction.
            Target::AmdGpu { chip, .. } => matches!(&**chip, "gfx90a" | "gfx942" | "gfx950"),
            _ => self.optional_kernel(kernels::finish_sum())?.is_some(),
        })
    }

    /// Enqueues up to `groups` workgroups, and returns how many invocations that makes.
    pub(super) fn launch<P: Copy>(
        self,
        kernel: &Kernel,
        groups: usize,
        params: &P,
        buffers: &[Binding<'_>],
    ) -> Result<usize, Error> {
        let groups = groups.min(kernel.max_groups() as usize);
        // SAFETY: the scatter kernels' parameters and buffers hold only numbers, for which any bits are
        // valid, and the kernels check every subscript but those that a `GpuPlan` has checked. What one writes is bound once: it is scratch, or
        // an output that was borrowed exclusively. `Sweep` checks the alignment and the workgroup memory
        // of those that need more than the least. `GpuScatter::on_stream` covers other streams.
        unsafe { self.stream.launch(kernel, groups as u32, params, buffers) }?;
        Ok(groups * kernel.entry().workgroup_size as usize)
    }
}
