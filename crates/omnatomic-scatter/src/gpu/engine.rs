//! What the GPU engine keeps from one call to the next.

use super::oneshot::tuning::Tuning;
use super::queue::Queue;
use super::record::Record;
use super::workspace::Workspace;
use crate::Error;
use crate::problem::Waiting;
use omnatomic_launch::{Device, Stream};

#[derive(Debug)]
pub(crate) struct Gpu {
    pub(crate) stream: Stream,
    pub(crate) workspace: Workspace,
    pub(crate) tuning: Tuning,
    /// Whether an error that the host does not wait for stops the device.
    pub(crate) traps: bool,
    /// Of the blocking call that is running.
    blocking_record: Record,
    /// Of all that was enqueued since the last [`wait`](Self::wait).
    enqueued_record: Record,
}

impl Gpu {
    pub(crate) fn new(device: &Device) -> Result<Self, Error> {
        // SAFETY: all safe code shares this stream, so its work runs in order.
        unsafe { Self::on_stream(&device.stream()) }
    }

    /// # Safety
    /// As for [`GpuScatter::on_stream`](super::GpuScatter::on_stream).
    pub(crate) unsafe fn on_stream(stream: &Stream) -> Result<Self, Error> {
        let workspace = Workspace::new(stream)?;
        Ok(Self {
            stream: stream.clone(),
            tuning: Tuning::default(),
            traps: false,
            blocking_record: Record::new(stream, &workspace)?,
            enqueued_record: Record::new(stream, &workspace)?,
            workspace,
        })
    }

    pub(crate) fn device(&self) -> &Device {
        self.stream.device()
    }

    /// Waits for all that was enqueued, and returns any one error that it met.
    pub(crate) fn wait(&mut self) -> Result<(), Error> {
        let findings = self.enqueued_record.read(&self.stream)?;
        let result = findings
            .any_bad_index()
            .map_or_else(|| findings.check_overflow(), Err);
        if result.is_err() {
            self.enqueued_record.clear(&self.stream)?;
        }
        result
    }

    pub(super) fn queue(&mut self, waiting: Waiting) -> (Queue<'_>, &mut Workspace) {
        let record = match waiting {
            Waiting::Allowed => &self.blocking_record,
            Waiting::Forbidden => &self.enqueued_record,
        };
        let queue = Queue {
            stream: &self.stream,
            record: record.bind(),
            waiting,
            traps: self.traps,
        };
        (queue, &mut self.workspace)
    }
}
