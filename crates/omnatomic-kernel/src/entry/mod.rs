//! The [`kernel!`](crate::kernel) macro. `arguments` sorts what it is given, then hands over to the
//! `__entry_point!` of the target being built.

#[cfg_attr(any(target_arch = "amdgpu", target_arch = "nvptx64"), path = "llvm.rs")]
#[cfg_attr(target_arch = "spirv", path = "spirv.rs")]
#[cfg_attr(
    not(any(target_arch = "amdgpu", target_arch = "nvptx64", target_arch = "spirv")),
    path = "cpu.rs"
)]
pub mod target;

mod arguments;
mod definition;
#[cfg(any(target_arch = "amdgpu", target_arch = "nvptx64", target_arch = "spirv"))]
mod instances;
pub mod marks;
pub mod owned;
pub mod plain;
pub mod room;
pub mod signature;
#[cfg(not(target_arch = "spirv"))]
pub mod view;

pub use omnatomic;

/// Keeps items out of GPU builds: images, and whatever else only a host program uses.
// The choice is made here, since the caller's crate would be warned of the unknown `spirv`.
#[cfg(not(any(target_arch = "amdgpu", target_arch = "nvptx64", target_arch = "spirv")))]
#[macro_export]
macro_rules! on_host {
    ($($item:item)*) => { $($item)* };
}

/// Keeps items out of GPU builds, as this one is.
#[cfg(any(target_arch = "amdgpu", target_arch = "nvptx64", target_arch = "spirv"))]
#[macro_export]
macro_rules! on_host {
    ($($item:item)*) => {};
}

/// Makes a kernel's entry point for the target being built.
///
/// On a GPU target `name` is the entry point. On the host it is a type that knows the kernel's
/// arguments, for `omnatomic-launch`'s `device.load::<name>(images)`. It is also a
/// `const fn() -> Entry`, for the launch that checks no types. Both hold the body for the CPU.
///
/// ```
/// use omnatomic_kernel::kernel;
///
/// kernel! {
///     /// Scales each value.
///     pub fn scale<64>(_at: Invocation, factor: f32, value: &mut f32) {
///         *value *= factor;
///     }
/// }
///
/// assert_eq!((scale().name, scale().workgroup_size), ("scale", 64));
/// ```
///
/// The workgroup's size follows the name. Two or three numbers, as in `blur<16, 8>`, make a kernel for
/// a grid of up to three dimensions. The arguments are, in order:
/// 1. the [`Invocation`](crate::Invocation);
/// 2. optionally the parameters: a `#[repr(C)]`, `Copy` type of 4 to 128 bytes, with no padding and,
///    for SPIR-V, no arrays;
/// 3. up to eight buffers;
/// 4. optionally `shared(name: [T; N], ..)`: arrays in workgroup memory, seen as `&[T; N]`. They
///    start with arbitrary bits, so `T` is a cell, or a struct of cells, that is valid for any;
/// 5. optionally `dynamic_shared(name: [T])`: one more, whose length each launch gives. It is seen as
///    `&[T]`, which on SPIR-V has only `len`, `is_empty` and indexing;
/// 6. optionally `launch_bounds(N)`, which has `omnatomic-build` compile it for its workgroup size
///    alone, and on NVIDIA with few enough registers that `N` workgroups fit a multiprocessor.
///
/// | Buffer | The invocation gets |
/// |---|---|
/// | `&[T]` | All of it, as do the others, so it is written through atomics. On NVPTX and AMDGPU a buffer of 8 or 16-bit cells must reach to the end of its last 32-bit word |
/// | `&mut T` | The element at its [`index`](crate::Invocation::index). Invocations past the end return at once, so this does not mix with barriers |
/// | `&mut [T]` | Its own [`part`](crate::Invocation::part), which may be empty. On SPIR-V that has only `len`, `is_empty` and indexing |
///
/// Anyone may launch a kernel safely, on any buffers of its types and any grid. One that relies on
/// more than that is declared `unsafe fn`, and has only the `unsafe` launch.
///
/// # Generic kernels
/// A GPU's entry point cannot be generic, so `for<..> [..]` lists the instances, each with a name and
/// its types. The body is checked for each, and needs no bounds. On the host, the type
/// `name::Of<T>` and the function `name::<T>()` find an instance by its type, or by a tuple of them,
/// under the bound `T: name::Instance`.
///
/// ```
/// use omnatomic::{Atomic, order::Relaxed};
///
/// omnatomic_kernel::kernel! {
///     pub fn largest<64>(at: Invocation, values: &[T], best: &[Atomic<T>])
///     for<T> [largest_i32<i32>, largest_f32<f32>] {
///         if (at.index() as usize) < values.len() {
///             best[0].max(values[at.index() as usize], Relaxed);
///         }
///     }
/// }
///
/// assert_eq!(largest::<f32>().name, "largest_f32");
/// ```
///
/// # What does not compile
/// Arguments are plain data. Parameters and the elements of buffers must be valid as all zeros and
/// hold no reference, and workgroup arrays must be valid for any bits:
///
/// ```compile_fail,E0080
/// omnatomic_kernel::kernel! {
///     pub fn wild<64>(_at: Invocation, out: &mut u32) shared(tile: [&'static u32; 1]) {
///         *out = *tile[0];
///     }
/// }
/// ```
///
/// A buffer that all invocations share must be `Sync`:
///
/// ```compile_fail
/// omnatomic_kernel::kernel! {
///     pub fn race<64>(_at: Invocation, x: u32, cells: &[core::cell::Cell<u32>]) {
///         cells[0].set(x);
///     }
/// }
/// ```
///
/// A cell with a scope or space of its own must stay where it is, so it can be in neither the
/// parameters nor a `&mut T`:
///
/// ```compile_fail,E0080
/// use omnatomic::{Atomic, scope::Device, space::Global};
///
/// omnatomic_kernel::kernel! {
///     pub fn steal<64>(_at: Invocation, _x: u32, slot: &mut Option<Atomic<u32, Device, Global>>) {
///         let _on_the_stack = slot.take();
///     }
/// }
/// ```
///
/// A cell that safe code could make itself may move:
///
/// ```
/// omnatomic_kernel::kernel! {
///     pub fn take<64>(_at: Invocation, _x: u32, slot: &mut Option<omnatomic::Atomic<u32>>) {
///         let _on_the_stack = slot.take();
///     }
/// }
/// ```
///
/// A crate that uses it for NVPTX or AMDGPU needs `#![feature(abi_gpu_kernel)]` there.
#[macro_export]
macro_rules! kernel {
    ($(
        $(#[$attr:meta])*
        $vis:vis $(unsafe $($never:lifetime)?)? fn $name:ident<$($size:tt),+>($at:ident: Invocation $($arguments:tt)*)
        $(shared($($tile:ident: [$S:ty; $len:expr]),* $(,)?))?
        $(dynamic_shared($room:ident: [$E:ty]))?
        $(launch_bounds($groups:literal))?
        $(for<$($T:ident),+> [$($(#[$own:meta])* $instance:ident<$($Type:ty),+>),+ $(,)?])?
        $body:block
    )*) => {$(
        $crate::__use_float!();
        $crate::__sort_arguments! {
            [$(#[$attr])* $vis] $name
            $([$($T)+] [$([$(#[$own])* $instance $($Type),+])+])?
            {
                { [$(unsafe $($never)?)?] [$($room $E)?] [$($groups)?] }
                [$($size),+] $at [$($($tile [$S; $len];)*)?] $body $($arguments)*
            }
        }
    )*};
    ($($other:tt)*) => {
        ::core::compile_error!(
            "a kernel is `fn name<WORKGROUP_SIZE>(at: Invocation, ..) { .. }`, and a generic one lists \
             its instances before its body: `for<T> [name_u32<u32>, name_f32<f32>]`"
        );
    };
}
