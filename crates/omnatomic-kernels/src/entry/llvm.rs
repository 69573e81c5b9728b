//! The entry point on NVPTX and AMDGPU: the parameters by value, then each buffer's address and
//! its length in bytes.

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
pub fn invocation(group_size: u32) -> Invocation {
    use core::arch::amdgpu::{workgroup_id_x, workitem_id_x};
    unsafe extern "unadjusted" {
        #[link_name = "llvm.amdgcn.implicitarg.ptr"]
        safe fn implicit_arguments() -> *const u32;
    }
    // SAFETY: from code object v5 on, the first implicit argument is `hidden_block_count_x`.
    let groups = unsafe { *implicit_arguments() };
    Invocation::new(workitem_id_x(), group_size, workgroup_id_x(), groups)
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    core::intrinsics::abort()
}

#[doc(hidden)]
#[macro_export]
macro_rules! __entry_point {
    (
        [$(#[$attr:meta])* $vis:vis] $name:ident $size:tt $P:ty
        [$(($n:tt $kind:ident $buffer:ident $bytes:ident $T:ty, $mut:tt))*] [$($tile:ident $S:ty;)*]
        $body:ident { $item:item }
    ) => {
        $(#[$attr])*
        #[unsafe(no_mangle)]
        #[allow(improper_ctypes_definitions)]
        pub unsafe extern "gpu-kernel" fn $name(params: $P $(, $buffer: *mut u8, $bytes: usize)*) {
            $item
            let at = $crate::entry::target::invocation($size);
            // SAFETY: the launch promises the types, and a tile is valid for any bits.
            let ($($buffer,)* $($tile,)*) = unsafe {(
                $($crate::__view!($kind $T, $buffer, $bytes, at),)*
                $(&*$crate::entry::omnatomic::workgroup::shared!($S),)*
            )};
            $body(at, params $(, $buffer)* $(, $tile)*)
        }
    };
}
