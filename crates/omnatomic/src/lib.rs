//! Atomics with one meaning on CPUs, NVIDIA (NVPTX), AMD (AMDGPU) and Vulkan (SPIR-V).
//!
//! ```
//! use omnatomic::{Atomic, order::Relaxed};
//!
//! fn count(bins: &[Atomic<u32>], bin: usize) {
//!     bins[bin].add(1, Relaxed); // one instruction on every target
//! }
//! # count(&[Atomic::new(0)], 0);
//! ```
//!
//! | To | Use |
//! |---|---|
//! | update a value of up to 8 bytes, or [on some targets](Atomic#128-bit-cells) 16 | [`Atomic`] |
//! | add floats natively on Vulkan, or add vectors | [`AtomicSum`] |
//! | get the same float sum in any order | [`ExactSum`] |
//! | update 8 and 16-bit values on Vulkan | [`Packed`] |
//! | update a value of any size | [`Locked`] |
//! | update one field of a plain struct | [`field!`], [`field_raw!`] |
//! | relieve a hot address | [`aggregate`] |
//! | wait for another thread | [`Atomic::wait`], [`sync`] |
//! | vote, shuffle, reduce and scan in a warp | [`subgroup`] |
//! | port OpenCL C | [`opencl`] |
//!
//! # The memory model
//! It is that of `core::sync::atomic`, with two additions that are part of a cell's type. The
//! [`scope`] says among which threads accesses are atomic and [`order`]ings hold. The [`space`]
//! says where the cell lies. The defaults, the whole device and any address, are always safe.
//!
//! A back end may widen a scope or strengthen an ordering, and never does the reverse. What it
//! cannot do does not compile: there is no hidden lock and no non-atomic fallback. On Vulkan,
//! orderings cover atomics and the value in a [`Locked`], but not rust-gpu's plain accesses.
//!
//! # Features
//! `half`, `num-complex`, `glam` and `nalgebra` let cells hold those crates' types. `bytemuck` makes
//! cells `Zeroable`. With `std`, a CPU thread that [waits](Atomic::wait) sleeps. None is on by default.

#![no_std]
#![cfg_attr(docsrs, feature(doc_cfg))]
#![cfg_attr(
    any(target_arch = "nvptx64", target_arch = "spirv"),
    feature(asm_experimental_arch)
)]
#![cfg_attr(
    any(target_arch = "nvptx64", target_arch = "amdgpu"),
    allow(internal_features),
    feature(abi_unadjusted, link_llvm_intrinsics, rustc_attrs)
)]
#![cfg_attr(target_arch = "amdgpu", feature(stdarch_amdgpu))]
#![cfg_attr(all(target_arch = "amdgpu", feature = "half"), feature(f16))]

#[cfg(any(test, all(feature = "std", not(gpu))))]
extern crate std;

mod access;
pub mod aggregate;
mod alias;
mod atomic;
mod backend;
#[doc(hidden)]
pub mod bits;
mod exact;
mod field;
mod lock;
mod number;
pub mod op;
pub mod opencl;
pub mod order;
mod packed;
#[cfg(not(target_arch = "spirv"))]
mod pointer;
pub mod scope;
pub mod space;
pub mod subgroup;
mod sum;
pub mod sync;
pub mod value;
mod widen;
pub mod workgroup;
#[cfg(feature = "bytemuck")]
mod zeroable;

pub use alias::*;
pub use atomic::Atomic;
pub use exact::ExactSum;
#[doc(hidden)]
pub use field::__element;
pub use field::View;
pub use lock::Locked;
pub use packed::{Lane, Packed, PackedSlice};
pub use sum::AtomicSum;
#[cfg(target_arch = "spirv")]
pub use sum::SumRef;
pub use value::Value;
pub use widen::Widen;

/// Orders the caller's accesses before and after it, as the threads of `scope` see them.
///
/// An acquiring fence needs a read before it, and an operation that returns nothing is not one: write
/// `fetch_add(1, Relaxed)` there, not `add(1, Relaxed)`.
///
/// ```
/// use omnatomic::{Atomic, fence, order::{Relaxed, Release}, scope::Device};
///
/// let (data, ready) = (Atomic::new(0), Atomic::new(false));
/// data.store(42, Relaxed);
/// fence(Release, Device);
/// ready.store(true, Relaxed);
/// ```
#[inline(always)]
#[track_caller]
pub fn fence<S: scope::Scope>(order: impl order::FenceOrder, _scope: S) {
    assert!(!order.is_relaxed(), "a fence cannot be relaxed");
    backend::fence::<S>(order);
}

/// Pauses briefly. Call it on each turn of a loop that polls.
///
/// It is `nanosleep` on NVIDIA from sm_70 (with PTX 6.3), `s_sleep` on AMD, a spin hint on a CPU, and
/// nothing elsewhere. In a kernel on the CPU it gives the workgroup's other threads their turn, so
/// there a loop that polls without it never ends.
///
/// ```
/// use omnatomic::{Atomic, backoff, order::{Acquire, Release}};
///
/// let stage = Atomic::new(0);
/// std::thread::scope(|threads| {
///     threads.spawn(|| stage.store(3, Release));
///     while stage.load(Acquire) < 2 {
///         backoff();
///     }
/// });
/// ```
#[inline(always)]
pub fn backoff() {
    backend::backoff();
}
