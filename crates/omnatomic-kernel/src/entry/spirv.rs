//! The entry point on SPIR-V: push constants, then storage buffers in set 0.
//!
//! It writes the attributes that `spirv_std::spirv` expands to, which spares every kernel crate
//! the build of that crate and its dependencies.

/// A built-in input of three lanes.
#[rust_gpu::vector::v1]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Id {
    pub x: u32,
    pub y: u32,
    pub z: u32,
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    // rust-gpu replaces each panic with a return from the entry point.
    loop {}
}

#[lang = "eh_personality"]
extern "C" fn eh_personality() {}

#[doc(hidden)]
#[macro_export]
macro_rules! __entry_point {
    (@view all $buffer:ident $at:ident) => { $buffer };
    (@view own $buffer:ident $at:ident) => {{
        if $at.index() as usize >= $buffer.len() {
            return;
        }
        &mut $buffer[$at.index() as usize]
    }};
    (
        [$(#[$attr:meta])* $vis:vis] $name:ident $size:tt $P:ty
        [$(($n:tt $kind:ident $buffer:ident $bytes:ident $T:ty, [$($mut:tt)?]))*] [$($tile:ident $S:ty;)*]
        $body:ident { $item:item }
    ) => {
        $(#[$attr])*
        #[rust_gpu::spirv_v0_10(compute(threads($size)))]
        pub fn $name(
            #[rust_gpu::spirv_v0_10(local_invocation_id)] local: $crate::entry::target::Id,
            #[rust_gpu::spirv_v0_10(workgroup_id)] group: $crate::entry::target::Id,
            #[rust_gpu::spirv_v0_10(num_workgroups)] groups: $crate::entry::target::Id,
            #[rust_gpu::spirv_v0_10(push_constant)] params: &$P,
            $(#[rust_gpu::spirv_v0_10(storage_buffer, descriptor_set = 0, binding = $n)] $buffer: &$($mut)? [$T],)*
            $(#[rust_gpu::spirv_v0_10(workgroup)] $tile: &$S,)*
        ) {
            $item
            let at = $crate::Invocation::new(local.x, $size, group.x, groups.x);
            $body(at, *params $(, $crate::__entry_point!(@view $kind $buffer at))* $(, $tile)*)
        }
    };
}
