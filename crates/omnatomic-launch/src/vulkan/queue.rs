//! Submits one command buffer at a time, and waits for it.

use super::{Physical, failed};
use crate::{Error, Result};
use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stage};
use std::cell::Cell;
use std::time::{Duration, Instant};

const TRANSFER_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Queue {
    queue: vk::Queue,
    pool: vk::CommandPool,
    commands: vk::CommandBuffer,
    fence: vk::Fence,
    timestamps: vk::QueryPool,
    /// The bits of a timestamp that count; none where the queue has no clock.
    tick_mask: u64,
    seconds_per_tick: f64,
    lost: Cell<bool>,
}

impl Queue {
    pub(super) fn create(&mut self, device: &ash::Device, physical: &Physical) -> Result<()> {
        self.tick_mask = ((1u128 << physical.timestamp_bits) - 1) as u64;
        self.seconds_per_tick = f64::from(physical.nanoseconds_per_tick) * 1e-9;
        // SAFETY: the device was made with one queue of this family.
        unsafe {
            self.queue = device.get_device_queue(physical.family, 0);
            let pool = vk::CommandPoolCreateInfo::default().queue_family_index(physical.family);
            self.pool = device
                .create_command_pool(&pool, None)
                .map_err(failed("vkCreateCommandPool"))?;
            let commands = vk::CommandBufferAllocateInfo::default()
                .command_pool(self.pool)
                .command_buffer_count(1);
            self.commands = device
                .allocate_command_buffers(&commands)
                .map_err(failed("vkAllocateCommandBuffers"))?[0];
            self.fence = device
                .create_fence(&vk::FenceCreateInfo::default(), None)
                .map_err(failed("vkCreateFence"))?;
            let queries = vk::QueryPoolCreateInfo::default()
                .query_type(vk::QueryType::TIMESTAMP)
                .query_count(2);
            self.timestamps = device
                .create_query_pool(&queries, None)
                .map_err(failed("vkCreateQueryPool"))?;
        }
        Ok(())
    }

    pub(super) fn is_lost(&self) -> bool {
        self.lost.get()
    }

    /// As [`failed`], for the calls that can find the device lost.
    fn failed(&self, call: &'static str) -> impl Fn(vk::Result) -> Error {
        move |code| {
            self.lost.set(code == vk::Result::ERROR_DEVICE_LOST);
            failed(call)(code)
        }
    }

    pub(super) fn transfer(
        &self,
        device: &ash::Device,
        record: impl FnOnce(vk::CommandBuffer),
    ) -> Result<()> {
        self.submit(device, TRANSFER_TIMEOUT, record)
    }

    /// Times the commands by the device's clock, or by the host's where it has none.
    pub(super) fn timed(
        &self,
        device: &ash::Device,
        timeout: Duration,
        record: impl FnOnce(vk::CommandBuffer),
    ) -> Result<Duration> {
        if self.tick_mask == 0 {
            let start = Instant::now();
            return self
                .submit(device, timeout, record)
                .map(|()| start.elapsed());
        }
        // SAFETY: the buffer is recording, and each query is reset before it is written.
        self.submit(device, timeout, |commands| unsafe {
            device.cmd_reset_query_pool(commands, self.timestamps, 0, 2);
            device.cmd_write_timestamp(commands, Stage::TOP_OF_PIPE, self.timestamps, 0);
            record(commands);
            device.cmd_write_timestamp(commands, Stage::BOTTOM_OF_PIPE, self.timestamps, 1);
        })?;
        let mut ticks = [0u64; 2];
        // SAFETY: both queries were written by a submission that has ended.
        unsafe {
            device.get_query_pool_results(
                self.timestamps,
                0,
                &mut ticks,
                vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT,
            )
        }
        .map_err(self.failed("vkGetQueryPoolResults"))?;
        Ok(Duration::from_secs_f64(
            (ticks[1].wrapping_sub(ticks[0]) & self.tick_mask) as f64 * self.seconds_per_tick,
        ))
    }

    fn submit(
        &self,
        device: &ash::Device,
        timeout: Duration,
        record: impl FnOnce(vk::CommandBuffer),
    ) -> Result<()> {
        // A fence orders execution only. This makes the writes visible to later submissions and to the host.
        let writes = Access::SHADER_WRITE | Access::TRANSFER_WRITE;
        let reads = Access::SHADER_READ | Access::TRANSFER_READ | Access::HOST_READ;
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(writes)
            .dst_access_mask(writes | reads);
        let stages = Stage::COMPUTE_SHADER | Stage::TRANSFER;
        let begin = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: the last submission was waited for, so the pool and the fence are free.
        unsafe {
            device
                .reset_command_pool(self.pool, vk::CommandPoolResetFlags::empty())
                .map_err(failed("vkResetCommandPool"))?;
            device
                .begin_command_buffer(self.commands, &begin)
                .map_err(failed("vkBeginCommandBuffer"))?;
            record(self.commands);
            device.cmd_pipeline_barrier(
                self.commands,
                stages,
                stages | Stage::HOST,
                vk::DependencyFlags::empty(),
                &[barrier],
                &[],
                &[],
            );
            device
                .end_command_buffer(self.commands)
                .map_err(failed("vkEndCommandBuffer"))?;
            device
                .reset_fences(&[self.fence])
                .map_err(failed("vkResetFences"))?;
            let submit =
                vk::SubmitInfo::default().command_buffers(std::slice::from_ref(&self.commands));
            device
                .queue_submit(self.queue, &[submit], self.fence)
                .map_err(self.failed("vkQueueSubmit"))?;
            match device.wait_for_fences(
                &[self.fence],
                true,
                timeout.as_nanos().try_into().unwrap_or(u64::MAX),
            ) {
                Err(vk::Result::TIMEOUT) => Err(Error::TimedOut(timeout)),
                Err(code) => {
                    // Whatever the cause, the commands must have ended before a buffer is freed.
                    let _ = device.device_wait_idle();
                    self.lost.set(true);
                    Err(failed("vkWaitForFences")(code))
                }
                Ok(()) => Ok(()),
            }
        }
    }

    pub(super) fn destroy(self, device: &ash::Device) {
        // SAFETY: each is this device's or null, and the queue is idle.
        unsafe {
            device.destroy_query_pool(self.timestamps, None);
            device.destroy_fence(self.fence, None);
            device.destroy_command_pool(self.pool, None);
        }
    }
}
