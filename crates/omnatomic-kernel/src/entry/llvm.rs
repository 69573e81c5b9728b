//! The entry point on NVPTX and AMDGPU: the parameters by value, then each buffer's address and
//! its length in bytes. A workgroup lies along x, whatever its shape.
//!
//! On AMDGPU the size and alignment of the parameters are rounded up to a power of two, and the
//! number of workgroups follows the buffers: one `u32`, or three for a kernel of more dimensions. The
//! hardware has no register for it, and Rust cannot name the address space of the dispatch packet.

use crate::Invocation;

#[cfg(target_arch = "nvptx64")]
mod chip {
    use super::Invocation;
    use core::arch::nvptx::*;

    #[inline(always)]
    pub fn in_line(size: u32) -> Invocation {
        // SAFETY: these only read special registers.
        unsafe {
            Invocation::new(
                _thread_idx_x() as u32,
                size,
                _block_idx_x() as u32,
                _grid_dim_x() as u32,
            )
        }
    }

    #[inline(always)]
    pub fn in_grid(shape: [u32; 3]) -> Invocation {
        // SAFETY: these only read special registers.
        unsafe {
            let group = [
                _block_idx_x() as u32,
                _block_idx_y() as u32,
                _block_idx_z() as u32,
            ];
            let grid = [
                _grid_dim_x() as u32,
                _grid_dim_y() as u32,
                _grid_dim_z() as u32,
            ];
            Invocation::in_grid(_thread_idx_x() as u32, shape, group, grid)
        }
    }
}

#[cfg(target_arch = "amdgpu")]
mod chip {
    use super::Invocation;
    use core::arch::amdgpu::{workgroup_id_x, workgroup_id_y, workgroup_id_z, workitem_id_x};

    #[inline(always)]
    pub fn in_line(size: u32, groups: u32) -> Invocation {
        Invocation::new(workitem_id_x(), size, workgroup_id_x(), groups)
    }

    #[inline(always)]
    pub fn in_grid(shape: [u32; 3], x: u32, y: u32, z: u32) -> Invocation {
        let group = [workgroup_id_x(), workgroup_id_y(), workgroup_id_z()];
        Invocation::in_grid(workitem_id_x(), shape, group, [x, y, z])
    }

    /// The parameters as a vector, which rustc passes by value. It passes a struct by an address,
    /// which a launcher would have to allocate for.
    #[repr(simd)]
    pub struct Words<const N: usize>([u32; N]);

    pub const fn words<P>() -> usize {
        size_of::<P>().div_ceil(4).next_power_of_two()
    }
}

pub use chip::*;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    core::intrinsics::abort()
}

#[doc(hidden)]
#[macro_export]
macro_rules! __entry_point {
    (
        @define ($place:ident $size:expr $(, $groups:ident)+)
        [$(#[$attr:meta])* $vis:vis] $name:ident ($P:ty $(, $Given:ty)?)
        [$(($n:tt $kind:ident $buffer:ident $bytes:ident $T:ty, $mut:tt))*] $tiles:tt
        $body:ident { $item:item } $memory:tt
    ) => {
        $(#[$attr])*
        #[unsafe(no_mangle)]
        // The launcher passes the parameters as these targets expect a `#[repr(C)]` value.
        #[allow(unknown_lints, improper_ctypes_definitions, improper_gpu_kernel_arg)]
        pub unsafe extern "gpu-kernel" fn $name(
            #[cfg(target_arch = "nvptx64")] params: $P,
            #[cfg(target_arch = "amdgpu")] params: $crate::entry::target::Words<{ $crate::entry::target::words::<$P>() }>,
            $($buffer: *mut u8, $bytes: usize,)*
            $(#[cfg(target_arch = "amdgpu")] $groups: u32,)+
        ) {
            $item
            // SAFETY: the words begin with the parameters.
            #[cfg(target_arch = "amdgpu")]
            let params: $P = unsafe { ::core::mem::transmute_copy(&params) };
            let at = $crate::entry::target::$place($size, $(#[cfg(target_arch = "amdgpu")] $groups),+);
            // SAFETY: the launch promises the types.
            #[allow(unused_unsafe)]
            let ($($buffer,)*) = unsafe { ($($crate::__view!($kind $T, $buffer, $bytes, at),)*) };
            $crate::__with_tiles!($body (at, params $(, $buffer)*) $tiles)
        }
    };
    ($head:tt $name:ident [$size:tt] $($rest:tt)*) => {
        $crate::__entry_point!(@define (in_line $size, groups) $head $name $($rest)*);
    };
    ($head:tt $name:ident $shape:tt $($rest:tt)*) => {
        $crate::__entry_point!(@define (in_grid $crate::__shape!$shape, x, y, z) $head $name $($rest)*);
    };
}
