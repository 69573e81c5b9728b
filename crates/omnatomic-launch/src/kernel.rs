//! Preparing a kernel, and launching it.

use crate::arguments::Given;
use crate::driver::{Handle, Launch, MAX_PARAMS_BYTES};
use crate::ledger::OrderedBy;
use crate::modules::Prepared;
use crate::{Binding, Device, Entry, Error, Image, Result, Stream};
use std::borrow::Cow;
use std::time::Duration;

/// Workgroups along y or z: CUDA's limit, and the least that Vulkan promises.
const MAX_ROWS: u32 = 65_535;
/// Invocations along z in a workgroup, likewise.
const MAX_DEPTH: u32 = 64;
/// What a kernel with no parameters is given.
const NO_PARAMS: &[u8] = &[0; 4];

/// A kernel that is ready to run on one device, with arguments whose types nothing checks. For one
/// that `kernel!` made, [`Device::load`] gives the safe kind.
#[derive(Clone, Debug)]
pub struct Kernel {
    pub(crate) device: Device,
    entry: Entry,
    /// The entry as drivers see it, with at least one word of parameters, and any array's length after them.
    padded: Entry,
    prepared: Prepared,
}

impl Device {
    /// Prepares `entry` from the first of `images` that holds it and that this device can run, so
    /// list the most demanding first. The CPU needs no image. Asking again is cheap.
    ///
    /// # Errors
    /// [`Error::Unsupported`], naming what the device lacks, if no image will do.
    ///
    /// # Safety
    /// A driver trusts both, as a linker does: each image is valid code, and `entry` describes the
    /// kernel of its name in them. What one `kernel!` makes, and the images built from it, agree.
    pub unsafe fn kernel(&self, images: &[Image], entry: Entry) -> Result<Kernel> {
        let info = self.info();
        let name = entry.name;
        if let Some(fault) = info.known_fault().filter(|_| !info.under_test) {
            return Err(Error::Unsupported(format!(
                "{fault}. Use a newer Mesa, or another device"
            )));
        }
        if entry.params_bytes > MAX_PARAMS_BYTES || !entry.params_bytes.is_multiple_of(4) {
            return Err(Error::Invalid(format!(
                "the parameters of {name} must be whole 32-bit words, up to {MAX_PARAMS_BYTES} bytes"
            )));
        }
        if !(1..=info.limits.workgroup_size).contains(&entry.workgroup_size) {
            return Err(Error::Unsupported(format!(
                "{name} has workgroups of {}, and {} allows {}",
                entry.workgroup_size, info.id, info.limits.workgroup_size
            )));
        }
        if entry.shape.is_some_and(|[_, _, z]| z > MAX_DEPTH) {
            return Err(Error::Unsupported(format!(
                "the workgroups of {name} are more than {MAX_DEPTH} deep"
            )));
        }
        if let Some(misplaced) = entry.misplaced {
            return Err(Error::Invalid(format!(
                "in {name}, {misplaced}, which is not where it lies: leave the space `Generic`"
            )));
        }
        // A GPU's image may have other arrays than the host's body, and there the driver judges them.
        if self.is_cpu() {
            self.check_shared(&entry, 0)?;
        }
        let mut padded = entry;
        padded.params_bytes = match entry.room {
            Some(room) => room.params_bytes,
            None => entry.params_bytes.max(NO_PARAMS.len()),
        };
        if padded.params_bytes > MAX_PARAMS_BYTES {
            return Err(Error::Invalid(format!(
                "the parameters of {name} leave no word of their {MAX_PARAMS_BYTES} bytes for the \
                 length of its `dynamic_shared` array"
            )));
        }
        let state = &mut *self.state();
        let connection = &mut state.ledger.connection;
        let prepared = state.modules.prepare(connection, info, images, &padded)?;
        Ok(Kernel {
            device: self.clone(),
            entry,
            padded,
            prepared,
        })
    }

    /// Returns the size of a `dynamic_shared` array of `len` elements, if it fits beside the others.
    pub(crate) fn check_shared(&self, entry: &Entry, len: usize) -> Result<u32> {
        let info = self.info();
        let dynamic = len as u128 * entry.room.map_or(0, |room| room.element_bytes) as u128;
        let bytes = entry.shared_bytes as u128 + dynamic;
        if bytes > info.limits.shared_bytes.into() {
            return Err(Error::Unsupported(format!(
                "{} has {bytes} bytes of workgroup memory, and {} allows {}",
                entry.name, info.id, info.limits.shared_bytes
            )));
        }
        Ok(dynamic as u32)
    }
}

impl Kernel {
    /// The kernel's name and signature.
    #[doc(hidden)]
    pub fn entry(&self) -> &Entry {
        &self.entry
    }

    /// The most workgroups in one launch: the device's limit, and fewer than 2³¹ invocations.
    pub fn max_groups(&self) -> u32 {
        self.device
            .info()
            .limits
            .groups
            .min(i32::MAX as u32 / self.entry.workgroup_size)
    }

    /// The workgroups that give each of `items` an invocation, or [`max_groups`](Self::max_groups)
    /// if that is fewer: enough for a grid-stride loop.
    pub fn groups_for(&self, items: usize) -> u32 {
        items
            .div_ceil(self.entry.workgroup_size as usize)
            .min(self.max_groups() as usize) as u32
    }

    /// The grid that gives an invocation to each item of a block of this size along x, y and z.
    pub fn grid_for(&self, items: [u32; 3]) -> [u32; 3] {
        let shape = self
            .entry
            .shape
            .unwrap_or([self.entry.workgroup_size, 1, 1]);
        std::array::from_fn(|axis| items[axis].div_ceil(shape[axis]))
    }

    /// Runs `groups` workgroups, waits for them, and returns the time by the device's own clock.
    ///
    /// Keep a launch well under two seconds. Windows then resets the GPU, and the device is
    /// [lost](Device::is_lost).
    ///
    /// # Safety
    /// - `P` is the kernel's parameter type, and is plain numbers: it has no padding, no reference and
    ///   no pointer to the host's memory. Every invocation gets a copy, on any thread, and one that
    ///   hangs outlives the call. A kernel with no parameters takes `&()`.
    /// - Each buffer holds valid values of the type as which the kernel views it.
    /// - Cells in a buffer are of `Global` or `Generic` space, and of a scope that holds all who use
    ///   them. Workgroup arrays are cells, not of `Global` space, and one that holds a `Value` of
    ///   your own is written before it is read.
    /// - A buffer is bound twice only if both views are read-only, or both atomic with one width.
    /// - Its workgroup memory fits [`Limits::shared_bytes`](crate::Limits::shared_bytes), as 16 KiB always does.
    /// - The kernel's own conditions hold.
    pub unsafe fn launch<P: Copy>(
        &self,
        groups: u32,
        params: &P,
        buffers: &[Binding<'_>],
    ) -> Result<Duration> {
        // SAFETY: the caller's promise.
        unsafe { self.launch_grid([groups, 1, 1], params, buffers) }
    }

    /// [`launch`](Self::launch), with a number of workgroups along each of x, y and z. A kernel whose
    /// workgroup size is one number has only x.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch).
    pub unsafe fn launch_grid<P: Copy>(
        &self,
        grid: [u32; 3],
        params: &P,
        buffers: &[Binding<'_>],
    ) -> Result<Duration> {
        // SAFETY: the caller's promise.
        unsafe { self.launch_and_wait(grid, &Given::unchecked(bytes_of(params), buffers)) }
    }

    /// # Safety
    /// As for [`launch`](Self::launch).
    pub(crate) unsafe fn launch_and_wait(
        &self,
        grid: [u32; 3],
        given: &Given<'_>,
    ) -> Result<Duration> {
        let buffers = &given.buffers;
        self.submit(grid, given, |launch| {
            // SAFETY: the caller's promise.
            self.device
                .stream()
                .time(buffers, |backend, stream| unsafe {
                    backend.launch(stream, launch)
                })
        })
    }

    /// [`max_groups`](Self::max_groups), for an error.
    pub(crate) fn describe_limit(&self) -> String {
        let way_out = match self.device.trial {
            Some(_) => ", which is Vulkan's until its checks are off (OMNATOMIC_CPU_CHECKS=off)",
            None => "",
        };
        let id = &self.device.info().id;
        let most = self.max_groups();
        format!("the limit of {most} workgroups on {id}{way_out}")
    }

    fn check_grid(&self, grid: [u32; 3]) -> Result<()> {
        let [x, y, z] = grid;
        let entry = &self.entry;
        let info = self.device.info();
        if entry.shape.is_none() && y.max(z) > 1 {
            let name = entry.name;
            let size = entry.workgroup_size;
            return Err(Error::Invalid(format!(
                "{name} has one dimension: for more, declare it as `{name}<{size}, 1>`"
            )));
        }
        if x > self.max_groups() {
            let limit = self.describe_limit();
            return Err(Error::Unsupported(format!(
                "{x} workgroups are past {limit}"
            )));
        }
        let rows = MAX_ROWS.min(info.limits.groups);
        let invocations = [x, y, z, entry.workgroup_size]
            .map(u128::from)
            .iter()
            .product::<u128>();
        if y.max(z) > rows || invocations > i32::MAX as u128 {
            return Err(Error::Unsupported(format!(
                "a grid of {grid:?} is past {rows} workgroups along y or z, or has 2³¹ invocations"
            )));
        }
        Ok(())
    }

    /// A kernel that takes `&mut T` cannot stride, so the most workgroups may be too few for it.
    fn check_reach(&self, grid: [u32; 3], buffers: &[(Handle, usize)]) -> Result<()> {
        let entry = &self.entry;
        let most = self.max_groups();
        let reach = (most * entry.workgroup_size) as usize;
        let lengths = buffers.iter().zip(entry.owned_bytes);
        let longest = lengths
            .filter_map(|(&(_, bytes), &element)| bytes.checked_div(element))
            .max();
        match longest {
            Some(len) if grid == [most, 1, 1] && len > reach => Err(Error::Unsupported(format!(
                "{} needs an invocation for each of {len} elements, and one launch on {} has at most {reach}",
                entry.name,
                self.device.info().id
            ))),
            _ => Ok(()),
        }
    }

    /// Checks a launch, and gives it to `run` unless it is empty.
    fn submit<R: Default>(
        &self,
        grid: [u32; 3],
        given: &Given<'_>,
        run: impl FnOnce(&Launch<'_>) -> Result<R>,
    ) -> Result<R> {
        let Given {
            params, buffers, ..
        } = given;
        let entry = &self.entry;
        let name = self.entry.name;
        if (params.len(), buffers.len()) != (entry.params_bytes, entry.buffers) {
            return Err(Error::Invalid(format!(
                "{name} takes {} bytes of parameters and {} buffers, not {} and {}",
                entry.params_bytes,
                entry.buffers,
                params.len(),
                buffers.len()
            )));
        }
        if let Some(n) = buffers
            .iter()
            .position(|buffer| !buffer.device().is_same(&self.device))
        {
            return Err(Error::Invalid(format!(
                "buffer {n} of {name} is on another device"
            )));
        }
        if let Some(n) = buffers.iter().position(|part| !part.can_be_an_argument()) {
            return Err(Error::Invalid(format!(
                "buffer {n} of {name} must start a multiple of {} bytes into its allocation",
                Binding::ALIGN
            )));
        }
        self.check_grid(grid)?;
        let seen = |(buffer, &takes_words): (&Binding<'_>, &bool)| match takes_words {
            true => (buffer.address(), buffer.bytes()),
            false => (buffer.address(), buffer.bytes_without_padding()),
        };
        let buffers = Vec::from_iter(buffers.iter().zip(&*self.prepared.takes_words).map(seen));
        self.check_reach(grid, &buffers)?;
        let mut params = Cow::Borrowed(if params.is_empty() { NO_PARAMS } else { params });
        let mut dynamic_shared_bytes = 0;
        if entry.room.is_some() {
            dynamic_shared_bytes = self.device.check_shared(entry, given.shared_len)?;
            let block = params.to_mut();
            block.extend((given.shared_len as u32).to_ne_bytes());
            block.resize(self.padded.params_bytes, 0);
        }
        if grid.contains(&0) {
            return Ok(R::default());
        }
        let launch = Launch {
            kernel: self.prepared.handle,
            entry: &self.padded,
            grid,
            params: &params,
            dynamic_shared_bytes,
            buffers: &buffers,
            timeout: self.device.timeout,
            trial: self.device.trial.as_ref(),
        };
        run(&launch)
    }
}

impl Stream {
    /// Enqueues `groups` workgroups of a kernel. The parameters are copied at once, and the kernel
    /// and the buffers may be dropped as soon as this returns.
    ///
    /// # Safety
    /// As for [`Kernel::launch`]. Also, events order it with any launch on another stream that writes
    /// what it uses, or uses what it writes, unless both use only atomics, or one is on the device's
    /// own stream or is a [`run`](Self::run).
    pub unsafe fn launch<P: Copy>(
        &self,
        kernel: &Kernel,
        groups: u32,
        params: &P,
        buffers: &[Binding<'_>],
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.launch_grid(kernel, [groups, 1, 1], params, buffers) }
    }

    /// [`launch`](Self::launch), with a grid as for [`Kernel::launch_grid`].
    ///
    /// # Safety
    /// As for [`launch`](Self::launch).
    pub unsafe fn launch_grid<P: Copy>(
        &self,
        kernel: &Kernel,
        grid: [u32; 3],
        params: &P,
        buffers: &[Binding<'_>],
    ) -> Result<()> {
        let by = self.launches_are_ordered_by();
        // SAFETY: the caller's promise.
        unsafe {
            self.enqueue_launch(
                kernel,
                grid,
                &Given::unchecked(bytes_of(params), buffers),
                by,
            )
        }
    }

    /// # Safety
    /// As for [`Kernel::launch`], and for [`launch`](Self::launch) if the caller orders it.
    pub(crate) unsafe fn enqueue_launch(
        &self,
        kernel: &Kernel,
        grid: [u32; 3],
        given: &Given<'_>,
        by: OrderedBy,
    ) -> Result<()> {
        self.device().require_own(&kernel.device, "the kernel")?;
        kernel.submit(grid, given, |launch| {
            // SAFETY: the caller's promise.
            self.enqueue(&given.buffers, by, |backend, stream| unsafe {
                backend.launch(stream, launch)
            })?;
            Ok(())
        })
    }
}

/// # Safety
/// `P` has no padding.
unsafe fn bytes_of<P: Copy>(params: &P) -> &[u8] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(std::ptr::from_ref(params).cast(), size_of::<P>()) }
}
