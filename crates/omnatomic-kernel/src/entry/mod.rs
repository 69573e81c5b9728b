//! The [`kernel!`](crate::kernel) macro. It sorts the arguments, then hands over to the
//! `__entry_point!` of the target being built.

#[cfg_attr(any(target_arch = "amdgpu", target_arch = "nvptx64"), path = "llvm.rs")]
#[cfg_attr(target_arch = "spirv", path = "spirv.rs")]
#[cfg_attr(
    not(any(target_arch = "amdgpu", target_arch = "nvptx64", target_arch = "spirv")),
    path = "cpu.rs"
)]
pub mod target;

pub mod owned;

pub use omnatomic;

/// Keeps items out of GPU builds: images, and whatever else only a host program uses.
#[macro_export]
macro_rules! on_host {
    ($($item:item)*) => {$(
        #[cfg(not(any(target_arch = "amdgpu", target_arch = "nvptx64", target_arch = "spirv")))]
        $item
    )*};
}

/// Makes a kernel's entry point for the target being built.
///
/// On a GPU target `name` is the entry point. On the host it is a `const fn() -> Entry`, which
/// `omnatomic-launch` takes, and which holds the body for the CPU.
///
/// The arguments are, in order:
/// 1. the [`Invocation`](crate::Invocation);
/// 2. the parameters: a `#[repr(C)]`, `Copy` type of up to 128 bytes, with no padding and, for
///    SPIR-V, no arrays;
/// 3. up to eight buffers. `&[T]` is shared by all invocations, so it is written through atomics.
///    `&mut T` is the element at the invocation's index, and invocations past the end return at
///    once, so it does not mix with barriers. On NVPTX and AMDGPU a buffer of 8 or 16-bit cells
///    must reach to the end of its last 32-bit word;
/// 4. optionally `shared(name: [T; N], ..)`: arrays in workgroup memory, seen as `&[T; N]`. They
///    start with arbitrary bits, so `T` must be an atomic that is valid for any.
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
        $vis:vis fn $name:ident<$size:tt>($at:ident: Invocation, $params:ident: $P:ty, $($buffers:tt)*)
        $(shared($($tile:ident: [$S:ty; $len:expr]),* $(,)?))?
        $body:block
    )*) => {$(
        $crate::__sort_buffers! {
            { [$(#[$attr])* $vis] $name $size $at $params $P [$($($tile [$S; $len];)*)?] $body }
            [] [0 1 2 3 4 5 6 7] $($buffers)*
        }
    )*};
}

/// Gives each buffer its binding, its kind (`all` of it, or the invocation's `own` element) and a
/// name for its length, which hygiene keeps apart from the others.
#[doc(hidden)]
#[macro_export]
macro_rules! __sort_buffers {
    ($kernel:tt [$($done:tt)*] [$n:tt $($free:tt)*] $buffer:ident: &[$T:ty] $(, $($rest:tt)*)?) => {
        $crate::__sort_buffers!($kernel [$($done)* ($n all $buffer bytes $T, [$T], [])] [$($free)*] $($($rest)*)?);
    };
    ($kernel:tt [$($done:tt)*] [$n:tt $($free:tt)*] $buffer:ident: &mut $T:ty $(, $($rest:tt)*)?) => {
        $crate::__sort_buffers!($kernel [$($done)* ($n own $buffer bytes $T, $T, [mut])] [$($free)*] $($($rest)*)?);
    };
    (
        { $head:tt $name:ident $size:tt $at:ident $params:ident $P:ty [$($tile:ident $S:ty;)*] $body:block }
        [$(($n:tt $kind:ident $buffer:ident $bytes:ident $T:ty, $Seen:ty, [$($mut:tt)?]))*] $free:tt
    ) => {
        $crate::__entry_point! {
            $head $name $size $P [$(($n $kind $buffer $bytes $T, [$($mut)?]))*] [$($tile $S;)*]
            body {
                #[inline(always)]
                #[allow(clippy::too_many_arguments)]
                fn body($at: $crate::Invocation, $params: $P $(, $buffer: &$($mut)? $Seen)* $(, $tile: &$S)*) {
                    $crate::__assert_owned!(own $P);
                    $($crate::__assert_owned!($kind $T);)*
                    $body
                }
            }
        }
    };
}

/// A buffer that all invocations see, which therefore must be `Sync`.
///
/// # Safety
/// As for `slice::from_raw_parts`.
#[cfg(not(target_arch = "spirv"))]
#[inline(always)]
pub unsafe fn share<'a, T: Sync>(start: *const T, len: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    unsafe { core::slice::from_raw_parts(start, len) }
}

/// Views a buffer, given as an address and a length in bytes, as the body takes it.
#[cfg(not(target_arch = "spirv"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __view {
    (all $T:ty, $start:expr, $bytes:expr, $at:ident) => {{
        let start = $start.cast::<$T>();
        // A reference alone does not tell LLVM, and the choice of a vector add depends on it.
        if const { ::core::mem::align_of::<$T>() > 8 } {
            ::core::hint::assert_unchecked(start.is_aligned());
        }
        $crate::entry::share(start, $bytes / ::core::mem::size_of::<$T>())
    }};
    (own $T:ty, $start:expr, $bytes:expr, $at:ident) => {{
        if $at.index() as usize >= $bytes / ::core::mem::size_of::<$T>() {
            return;
        }
        &mut *$start.cast::<$T>().add($at.index() as usize)
    }};
}
