//! What a host program knows of a kernel: its signature and its compiled code.

use crate::Invocation;
use core::cell::Cell;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Compiled code for one kind of GPU. What it needs of a device is read from the code itself.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Image {
    /// PTX text, for CUDA.
    Ptx(&'static str),
    /// A little-endian SPIR-V module, for Vulkan 1.2.
    SpirV(&'static [u8]),
    /// An AMD code object, which is an ELF file for one chip, for HIP.
    AmdGpu(&'static [u8]),
    /// Finds the code object for a chip, or says why there is none.
    #[doc(hidden)]
    AmdGpuFor(fn(&str) -> Result<&'static [u8], &'static str>),
}

/// One invocation of a kernel on the CPU, given its parameter block and its buffers as bytes.
pub type CpuBody = unsafe fn(Invocation, *const u8, &[*mut [u8]]);

/// A [`CpuBody`] inside [`Locals::each`]. A call for each invocation would take longer than a small body.
#[doc(hidden)]
pub type CpuLoop = unsafe fn(Invocation, *const u8, &[*mut [u8]], Locals<'_>);

/// The invocations of a workgroup that a CPU thread has yet to start.
#[doc(hidden)]
pub struct Locals<'a> {
    /// While an invocation is stopped, another loop takes the next ones.
    pub next: &'a Cell<u32>,
    pub end: u32,
    pub cancelled: &'a AtomicBool,
}

impl Locals<'_> {
    #[inline(always)]
    pub fn each(self, mut at: Invocation, mut body: impl FnMut(Invocation)) {
        while self.next.get() < self.end && !self.cancelled.load(Relaxed) {
            at.local = self.next.get();
            self.next.set(at.local + 1);
            body(at);
        }
    }
}

/// A kernel's name and signature, usually made by [`kernel!`](crate::kernel).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Entry {
    /// The entry point's name in PTX and SPIR-V.
    pub name: &'static str,
    /// Invocations in a workgroup.
    pub workgroup_size: u32,
    /// The workgroup's size along x, y and z, if the kernel is for a grid of more than one dimension.
    pub shape: Option<[u32; 3]>,
    /// The size of the parameter block. A kernel with none still takes one word, which it ignores.
    pub params_bytes: usize,
    /// How many buffers it takes.
    pub buffers: usize,
    /// The body, if it was also compiled for the CPU.
    pub cpu: Option<CpuBody>,
    /// A loop, and the body that it holds.
    cpu_loop: Option<(CpuLoop, CpuBody)>,
    /// For each buffer that is taken as `&mut T`, the size of a `T`. For the others, 0.
    #[doc(hidden)]
    pub owned_bytes: &'static [usize],
    /// The size of each buffer's elements. Empty unless `kernel!` made the entry.
    #[doc(hidden)]
    pub element_bytes: &'static [usize],
}

impl Entry {
    /// Describes a kernel that exists only in an [`Image`].
    pub const fn new(name: &'static str, workgroup_size: u32, params_bytes: usize, buffers: usize) -> Self {
        Self { name, workgroup_size, shape: None, params_bytes, buffers, cpu: None, cpu_loop: None, owned_bytes: &[], element_bytes: &[] }
    }

    /// Makes it a kernel for a grid of up to three dimensions, with workgroups of this shape.
    pub const fn with_shape(mut self, shape: [u32; 3]) -> Self {
        self.workgroup_size = shape[0] * shape[1] * shape[2];
        self.shape = Some(shape);
        self
    }

    /// Adds the body that the CPU runs.
    pub const fn with_cpu(mut self, body: CpuBody) -> Self {
        self.cpu = Some(body);
        self
    }

    #[doc(hidden)]
    pub const fn with_cpu_loop(mut self, body: CpuBody, many: CpuLoop) -> Self {
        self.cpu_loop = Some((many, body));
        self.with_cpu(body)
    }

    /// None if there is no loop, or if the body has been replaced.
    #[doc(hidden)]
    pub fn cpu_loop(&self) -> Option<CpuLoop> {
        let (many, body) = self.cpu_loop?;
        core::ptr::fn_addr_eq(body, self.cpu?).then_some(many)
    }
}
