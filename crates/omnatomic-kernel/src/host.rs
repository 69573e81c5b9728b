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

/// Images that someone has vouched for, so that loading a kernel from them is safe.
///
/// `omnatomic_launch::include_images!()` gives those that `omnatomic-build` made.
#[repr(transparent)]
pub struct Images([Image]);

impl Images {
    /// No images, which is all that the CPU needs.
    // SAFETY: there is nothing to vouch for.
    pub const NONE: &Self = unsafe { Self::new(&[]) };

    /// Vouches for images that were built some other way, or committed.
    ///
    /// # Safety
    /// Each is what a compiler made of the [`kernel!`](crate::kernel)s that will be loaded from it. A
    /// driver trusts it as a linker trusts an object file.
    pub const unsafe fn new(images: &[Image]) -> &Self {
        // SAFETY: the two have one layout.
        unsafe { &*(core::ptr::from_ref(images) as *const Self) }
    }
}

impl core::ops::Deref for Images {
    type Target = [Image];

    fn deref(&self) -> &[Image] {
        &self.0
    }
}

/// A kernel as a type, which [`kernel!`](crate::kernel) makes under the kernel's own name.
///
/// # Safety
/// Only `kernel!` implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a kernel that can be launched safely",
    note = "name a kernel that `kernel!` made, or `name::Of<T>` for a generic one",
    note = "an `unsafe fn` kernel has only the `unsafe` launch, from `Device::kernel`"
)]
pub unsafe trait Definition {
    /// What `name()` returns, and the signature.
    const ENTRY: Entry;
}

/// A kernel that declares these arguments after its `Invocation`, as a tuple such as
/// `(f32, &'static [f32], &'static mut f32)`. Only code that is generic over kernels names it.
///
/// # Safety
/// Only [`kernel!`](crate::kernel) implements it.
// An associated type could not be a private struct of a public kernel.
pub unsafe trait Takes<Declared>: Definition {}

/// Stands for a kernel's `dynamic_shared` array of `T`, last among the arguments that it [`Takes`].
pub struct DynamicShared<T>(core::marker::PhantomData<T>);

/// What a launch must know of a `dynamic_shared` array.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Room {
    pub element_bytes: usize,
    /// The size of the parameters with the array's length after them.
    pub params_bytes: usize,
}

/// A kernel's body inside [`Locals::each`], given its parameter block and its buffers as bytes. A call
/// for each invocation would take longer than a small body.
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
    #[doc(hidden)]
    pub shape: Option<[u32; 3]>,
    /// The size of the parameter block. A kernel with none still takes one word, which it ignores.
    #[doc(hidden)]
    pub params_bytes: usize,
    /// How many buffers it takes.
    #[doc(hidden)]
    pub buffers: usize,
    /// The body, if it was also compiled for the CPU.
    #[doc(hidden)]
    pub cpu_loop: Option<CpuLoop>,
    /// For each buffer that is taken as `&mut T`, the size of a `T`. For the others, 0.
    #[doc(hidden)]
    pub owned_bytes: &'static [usize],
    /// The size of each buffer's elements. Empty unless `kernel!` made the entry.
    #[doc(hidden)]
    pub element_bytes: &'static [usize],
    /// The size of its `shared` arrays. 0 unless `kernel!` made the entry.
    #[doc(hidden)]
    pub shared_bytes: usize,
    /// An argument whose cells are of a space that does not hold it, as far as its type shows.
    #[doc(hidden)]
    pub misplaced: Option<&'static str>,
    /// Its `dynamic_shared` array, if it has one.
    #[doc(hidden)]
    pub room: Option<Room>,
    /// What an image must record for it, if it is to be launched safely.
    #[doc(hidden)]
    pub signature: Option<u32>,
}

impl Entry {
    /// Describes a kernel that exists only in an [`Image`].
    pub const fn new(name: &'static str, workgroup_size: u32, params_bytes: usize, buffers: usize) -> Self {
        Self { name, workgroup_size, shape: None, params_bytes, buffers, cpu_loop: None, owned_bytes: &[], element_bytes: &[], shared_bytes: 0, misplaced: None, room: None, signature: None }
    }

    /// Makes it a kernel for a grid of up to three dimensions, with workgroups of this shape.
    pub const fn with_shape(mut self, shape: [u32; 3]) -> Self {
        self.workgroup_size = shape[0] * shape[1] * shape[2];
        self.shape = Some(shape);
        self
    }
}
