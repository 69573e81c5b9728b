//! The back ends, and the one place where a target picks its own.
//!
//! Each supplies:
//! - `Primitive`, for the types it can store, and [`Place`] for an [`Address`] of one;
//! - `fence`, `barrier` and `backoff`;
//! - `Active`, the lanes that run together;
//! - off SPIR-V, [`Vectors`], its packed adds, and `with_workgroup_memory`.
//!
//! All else falls to [`emulate`].

mod code;
pub(crate) mod emulate;
#[cfg(any(target_arch = "nvptx64", target_arch = "amdgpu"))]
mod gpu;
mod place;
pub(crate) mod subgroup;
pub(crate) mod together;
pub(crate) mod whole;

pub(crate) use code::{Code, Codes};
#[cfg(not(target_arch = "spirv"))]
pub(crate) use place::Vectors;
pub(crate) use place::{Address, Instruction, Place, Wake};

#[cfg_attr(not(gpu), path = "cpu/mod.rs")]
#[cfg_attr(target_arch = "nvptx64", path = "nvptx/mod.rs")]
#[cfg_attr(target_arch = "amdgpu", path = "amdgpu/mod.rs")]
#[cfg_attr(target_arch = "spirv", path = "spirv/mod.rs")]
mod target;

pub(crate) use target::*;

/// Lends `f` the plain data that a lock guards.
///
/// # Safety
/// The caller holds the lock.
#[cfg(not(target_arch = "spirv"))]
#[inline(always)]
pub(crate) unsafe fn with_guarded<T, R>(data: *mut T, f: impl FnOnce(&mut T) -> R) -> R {
    // SAFETY: the lock makes the borrow exclusive, and its orderings cover plain accesses here.
    f(unsafe { &mut *data })
}

/// Writes the plain data that a lock guards.
///
/// # Safety
/// The caller has it to itself.
#[cfg(not(target_arch = "spirv"))]
#[inline(always)]
pub(crate) unsafe fn write_guarded<T>(data: *mut T, value: T) {
    // SAFETY: the caller's promise.
    unsafe { data.write(value) }
}
