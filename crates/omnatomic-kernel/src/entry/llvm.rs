//! The entry point on NVPTX and AMDGPU: the parameters by value, then each buffer's address and
//! its length in bytes.
//!
//! On AMDGPU the number of workgroups follows, as a `u32`. The hardware has no register for it, and
//! Rust cannot name the address space of the dispatch packet.

use crate::Invocation;

#[cfg(target_arch = "nvptx64")]
#[inline(always)]
pub fn invocation(group_size: u32) -> Invocation {
    use core::arch::nvptx::{_block_idx_x, _grid_dim_x, _thread_idx_x};
    // SAFETY: these only read special registers.
    unsafe {
        Invocation::new(
            _thread_idx_x() as u32,
            group_size,
            _block_idx_x() as u32,
            _grid_dim_x() as u32,
        )
    }
}

#[cfg(target_arch = "amdgpu")]
#[inline(always)]
pub fn invocation(group_size: u32, groups: u32) -> Invocation {
    use core::arch::amdgpu::{workgroup_id_x, workitem_id_x};
    Invocation::new(workitem_id_x(), group_size, workgroup_id_x(), groups)
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    core::intrinsics::abort()
}

#[doc(hidden)]
#[macro_export]
macro_rules! __entry_point {
    (@run $body:ident ($($argument:ident),*) []) => { $body($($argument),*) };
    (@run $body:ident ($($argument:ident),*) [$($tile:ident $S:ty;)+]) => {{
        let run = |($($tile,)+): &($($S,)+)| $body($($argument,)* $($tile),+);
        // SAFETY: the kernel's only declaration, of cells that are valid for any bits.
        unsafe { $crate::entry::omnatomic::workgroup::with_memory(run) }
    }};
    (
        [$(#[$attr:meta])* $vis:vis] $name:ident $size:tt $P:ty
        [$(($n:tt $kind:ident $buffer:ident $bytes:ident $T:ty, $mut:tt))*] $tiles:tt
        $body:ident { $item:item }
    ) => {
        $(#[$attr])*
        #[unsafe(no_mangle)]
        #[allow(improper_ctypes_definitions)]
        pub unsafe extern "gpu-kernel" fn $name(
            params: $P,
            $($buffer: *mut u8, $bytes: usize,)*
            #[cfg(target_arch = "amdgpu")] groups: u32,
        ) {
            $item
            let at = $crate::entry::target::invocation($size, #[cfg(target_arch = "amdgpu")] groups);
            // SAFETY: the launch promises the types.
            let ($($buffer,)*) = unsafe { ($($crate::__view!($kind $T, $buffer, $bytes, at),)*) };
            $crate::__entry_point!(@run $body (at, params $(, $buffer)*) $tiles)
        }
    };
}
