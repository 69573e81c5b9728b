//! Submits each piece of work as it comes, and learns in order which have ended.

use super::failure::failed;
use super::physical::Physical;
use super::timeline::Timeline;
use crate::connection::DEFAULT_TIMEOUT;
use crate::driver::Handle;
use crate::{Error, Result};
use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stage};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How many submissions can be unfinished at once.
pub(super) const SLOTS: usize = 64;

/// What one submission needs. Slot `n` also has timestamps `2n` and `2n + 1`.
#[derive(Clone, Copy)]
struct Slot {
    commands: vk::CommandBuffer,
    fence: vk::Fence,
}

#[derive(Default)]
pub(super) struct Queue {
    queue: vk::Queue,
    /// The lock on a queue that its owner submits to as well.
    shared: Option<Arc<Mutex<()>>>,
    pool: vk::CommandPool,
    timestamps: vk::QueryPool,
    slots: Vec<Slot>,
    /// The slot of each unfinished submission, oldest first, and when it could have started.
    pending: VecDeque<(usize, Instant)>,
    pub(super) timeline: Timeline,
    /// The bits of a timestamp that count; none where the queue has no clock.
    tick_mask: u64,
    seconds_per_tick: f64,
    lost: bool,
}

impl Queue {
    pub(super) fn create(
        &mut self,
        device: &ash::Device,
        queue: vk::Queue,
        physical: &Physical,
    ) -> Result<()> {
        self.queue = queue;
        self.tick_mask = ((1u128 << physical.timestamp_bits) - 1) as u64;
        self.seconds_per_tick = f64::from(physical.nanoseconds_per_tick) * 1e-9;
        // SAFETY: the queue is of this family.
        unsafe {
            let pool = vk::CommandPoolCreateInfo::default()
                .queue_family_index(physical.family)
                .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER);
            self.pool = device
                .create_command_pool(&pool, None)
                .map_err(failed("vkCreateCommandPool"))?;
            let queries = vk::QueryPoolCreateInfo::default()
                .query_type(vk::QueryType::TIMESTAMP)
                .query_count(2 * SLOTS as u32);
            self.timestamps = device
                .create_query_pool(&queries, None)
                .map_err(failed("vkCreateQueryPool"))?;
        }
        Ok(())
    }

    pub(super) fn share(&mut self, lock: Arc<Mutex<()>>) {
        self.shared = Some(lock);
    }

    /// Vulkan lets only one thread use a queue at a time.
    fn turn(shared: Option<&Mutex<()>>) -> Option<MutexGuard<'_, ()>> {
        shared.map(|lock| lock.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// For when a fence cannot be waited for. A borrowed device's other queues are not ours to touch.
    pub(super) fn wait_idle(&self, device: &ash::Device) {
        let _turn = Self::turn(self.shared.as_deref());
        // SAFETY: no other thread uses the queue.
        let _ = unsafe { device.queue_wait_idle(self.queue) };
    }

    /// # Safety
    /// `commands` is recording.
    unsafe fn barrier(&self, device: &ash::Device, commands: vk::CommandBuffer) {
        let (stages, writes, reads) = match self.shared {
            // The owner's work, before and after, may be of any kind.
            Some(_) => (
                Stage::ALL_COMMANDS,
                Access::MEMORY_WRITE,
                Access::MEMORY_READ,
            ),
            None => (
                Stage::COMPUTE_SHADER | Stage::TRANSFER,
                Access::SHADER_WRITE | Access::TRANSFER_WRITE,
                Access::SHADER_READ | Access::TRANSFER_READ,
            ),
        };
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(writes)
            .dst_access_mask(writes | reads | Access::HOST_READ);
        let (later, flags) = (stages | Stage::HOST, vk::DependencyFlags::empty());
        // SAFETY: the caller's promise.
        unsafe {
            device.cmd_pipeline_barrier(commands, stages, later, flags, &[barrier], &[], &[])
        };
    }

    pub(super) fn is_busy(&self) -> bool {
        !self.pending.is_empty()
    }

    pub(super) fn is_lost(&self) -> bool {
        self.lost
    }

    /// `record` is given a command buffer that is recording, and the number of its slot.
    pub(super) fn submit(
        &mut self,
        device: &ash::Device,
        record: impl FnOnce(vk::CommandBuffer, usize) -> Result<()>,
    ) -> Result<()> {
        let slot = self.free_slot(device)?;
        let Slot { commands, fence } = self.slots[slot];
        let query = 2 * slot as u32;
        let begin = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: the slot's last submission has ended, so its buffer, fence and queries are free.
        unsafe {
            // Both stamps wait for all that is before them, so the times of two submissions never overlap.
            let stamp = |query| {
                if self.tick_mask != 0 {
                    device.cmd_reset_query_pool(commands, self.timestamps, query, 1);
                    device.cmd_write_timestamp(
                        commands,
                        Stage::BOTTOM_OF_PIPE,
                        self.timestamps,
                        query,
                    );
                }
            };
            device
                .reset_command_buffer(commands, vk::CommandBufferResetFlags::empty())
                .map_err(failed("vkResetCommandBuffer"))?;
            device
                .begin_command_buffer(commands, &begin)
                .map_err(failed("vkBeginCommandBuffer"))?;
            if self.shared.is_some() {
                self.barrier(device, commands);
            }
            stamp(query);
            record(commands, slot)?;
            stamp(query + 1);
            // A fence orders execution only. This shows the writes to later submissions and to the host.
            self.barrier(device, commands);
            device
                .end_command_buffer(commands)
                .map_err(failed("vkEndCommandBuffer"))?;
            device
                .reset_fences(&[fence])
                .map_err(failed("vkResetFences"))?;
            let submit = vk::SubmitInfo::default().command_buffers(std::slice::from_ref(&commands));
            let _turn = Self::turn(self.shared.as_deref());
            device
                .queue_submit(self.queue, &[submit], fence)
                .inspect_err(|&code| self.lost |= code == vk::Result::ERROR_DEVICE_LOST)
                .map_err(failed("vkQueueSubmit"))?;
        }
        self.pending.push_back((slot, Instant::now()));
        self.timeline.submit();
        Ok(())
    }

    /// Whether the event is done, after waiting at most `patience` for it.
    pub(super) fn reach(
        &mut self,
        device: &ash::Device,
        event: Handle,
        patience: Duration,
    ) -> Result<bool> {
        let start = Instant::now();
        while !self.timeline.is_done(event) {
            if !self.retire(device, patience.saturating_sub(start.elapsed()))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(super) fn drain(&mut self, device: &ash::Device) -> Result<()> {
        self.wait_until_at_most(device, 0)
    }

    fn wait_until_at_most(&mut self, device: &ash::Device, unfinished: usize) -> Result<()> {
        while self.pending.len() > unfinished {
            if !self.retire(device, DEFAULT_TIMEOUT)? {
                return Err(Error::TimedOut(DEFAULT_TIMEOUT));
            }
        }
        Ok(())
    }

    /// The lowest, so that a program that waits often makes few.
    fn free_slot(&mut self, device: &ash::Device) -> Result<usize> {
        self.wait_until_at_most(device, SLOTS - 1)?;
        let busy = (self.pending.iter()).fold(0_u64, |busy, (slot, _)| busy | 1 << slot);
        let slot = busy.trailing_ones() as usize;
        if slot == self.slots.len() {
            let allocate = vk::CommandBufferAllocateInfo::default()
                .command_pool(self.pool)
                .command_buffer_count(1);
            // SAFETY: the pool is live, and frees its buffers when it is destroyed.
            self.slots.push(unsafe {
                Slot {
                    commands: device
                        .allocate_command_buffers(&allocate)
                        .map_err(failed("vkAllocateCommandBuffers"))?[0],
                    fence: device
                        .create_fence(&vk::FenceCreateInfo::default(), None)
                        .map_err(failed("vkCreateFence"))?,
                }
            });
        }
        Ok(slot)
    }

    /// Whether the oldest unfinished submission ends within `timeout`.
    fn retire(&mut self, device: &ash::Device, timeout: Duration) -> Result<bool> {
        let (slot, started) = self.pending[0];
        let fences = [self.slots[slot].fence];
        let nanoseconds = timeout.as_nanos() as u64;
        // SAFETY: the fence was submitted.
        let time = match unsafe { device.wait_for_fences(&fences, true, nanoseconds) } {
            Err(vk::Result::TIMEOUT) => return Ok(false),
            Err(code) => Err(failed("vkWaitForFences")(code)),
            Ok(()) if self.tick_mask == 0 => Ok(started.elapsed()),
            Ok(()) => self.stamped_time(device, slot),
        };
        let time = time.inspect_err(|_| {
            // Whatever the cause, the commands must have ended before a buffer is freed.
            self.wait_idle(device);
            self.lost = true;
        })?;
        self.pending.pop_front();
        if let Some((_, started)) = self.pending.front_mut() {
            *started = Instant::now();
        }
        self.timeline.finish(time);
        Ok(true)
    }

    fn stamped_time(&self, device: &ash::Device, slot: usize) -> Result<Duration> {
        let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
        let mut ticks = [0u64; 2];
        // SAFETY: both queries were written by a submission that has ended.
        unsafe {
            device.get_query_pool_results(self.timestamps, 2 * slot as u32, &mut ticks, flags)
        }
        .map_err(failed("vkGetQueryPoolResults"))?;
        let ticks = ticks[1].wrapping_sub(ticks[0]) & self.tick_mask;
        Ok(Duration::from_secs_f64(
            ticks as f64 * self.seconds_per_tick,
        ))
    }

    pub(super) fn destroy(self, device: &ash::Device) {
        // SAFETY: each is this device's or null, and the queue is idle.
        unsafe {
            device.destroy_query_pool(self.timestamps, None);
            for slot in self.slots {
                device.destroy_fence(slot.fence, None);
            }
            device.destroy_command_pool(self.pool, None);
        }
    }
}
