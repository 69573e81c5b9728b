//! Workgroup memory and barriers.
//!
//! The CPU device of `omnatomic-launch` has workgroups as a GPU does. Any other CPU thread is a
//! workgroup of its own.

use crate::backend::{self, together::together};

#[cfg(cpu_device)]
#[doc(hidden)]
pub use backend::checker::{Call, Checker, Exchange, Region, Seat, Touch};
#[cfg(not(gpu))]
#[doc(hidden)]
pub use backend::workgroup::Scheduler;

/// Waits for the whole workgroup, and orders its memory accesses before and after.
///
/// # Safety
/// Every thread of the workgroup reaches this same call, the same number of times.
#[cfg_attr(not(gpu), track_caller)]
#[inline(always)]
pub unsafe fn barrier() {
    // SAFETY: the caller's promise.
    together!(unsafe { backend::barrier() })
}

/// Declares the kernel's workgroup memory, and lends it to `f`.
///
/// It starts out holding anything. For several arrays, make `T` a struct of them. SPIR-V does not
/// have this function: there the entry point takes a
/// `#[spirv(workgroup)]` parameter of the same type.
///
/// ```
/// use omnatomic::{Atomic, order::Relaxed, scope::Workgroup, space::Shared, workgroup};
///
/// type Bins = [Atomic<u32, Workgroup, Shared>; 256];
///
/// // SAFETY: the kernel's only declaration, of cells that take any bytes.
/// unsafe { workgroup::with_memory(|bins: &Bins| bins[0].store(0, Relaxed)) };
/// ```
///
/// # Safety
/// A kernel calls it once, and all its threads do. `T` is made of this crate's cells, of scope
/// [`Workgroup`](crate::scope::Workgroup) or wider and not of space [`Global`](crate::space::Global),
/// holding types for which any bytes are valid. Each cell is written before it is read: by
/// `store`, [`ExactSum::clear`](crate::ExactSum::clear) or [`Locked::init`](crate::Locked::init).
#[cfg(not(target_arch = "spirv"))]
#[inline(always)]
pub unsafe fn with_memory<T: Sync, R>(f: impl FnOnce(&T) -> R) -> R {
    // SAFETY: the caller's promise.
    together!(unsafe { backend::with_workgroup_memory(f) })
}
