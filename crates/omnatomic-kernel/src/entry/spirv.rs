//! The entry point on SPIR-V: push constants, then storage buffers in set 0.
//!
//! It writes the attributes that `spirv_std::spirv` expands to, which spares every kernel crate
//! the build of that crate and its dependencies.

use core::ops::{Index, IndexMut, Range};

use crate::Invocation;

/// A built-in input of three lanes.
#[rust_gpu::vector::v1]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Id {
    pub x: u32,
    pub y: u32,
    pub z: u32,
}

#[inline(always)]
pub fn in_grid(shape: [u32; 3], local: Id, group: Id, grid: Id) -> Invocation {
    let local = local.x + shape[0] * (local.y + shape[1] * local.z);
    Invocation::in_grid(
        local,
        shape,
        [group.x, group.y, group.z],
        [grid.x, grid.y, grid.z],
    )
}

/// Stands for a `&mut [T]` argument, as SPIR-V has no pointer to the middle of a buffer.
pub struct Part<'a, 'b, T> {
    buffer: &'a mut &'b mut [T],
    start: usize,
    len: usize,
}

impl<'a, 'b, T> Part<'a, 'b, T> {
    #[inline(always)]
    pub fn new(buffer: &'a mut &'b mut [T], range: Range<usize>) -> Self {
        Self {
            buffer,
            start: range.start,
            len: range.end - range.start,
        }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }
}

impl<T> Index<usize> for Part<'_, '_, T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: usize) -> &T {
        assert!(index < self.len);
        &self.buffer[self.start + index]
    }
}

impl<T> IndexMut<usize> for Part<'_, '_, T> {
    #[inline(always)]
    fn index_mut(&mut self, index: usize) -> &mut T {
        assert!(index < self.len);
        &mut self.buffer[self.start + index]
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    // rust-gpu replaces each panic with a return from the entry point.
    loop {}
}

#[lang = "eh_personality"]
extern "C" fn eh_personality() {}

// `__with_attribute!`, which passes the name of this rust-gpu's attribute to `@define`.
include!(concat!(env!("OUT_DIR"), "/attribute.rs"));

#[doc(hidden)]
#[macro_export]
macro_rules! __part {
    ($T:ty) => { $crate::entry::target::Part<'_, '_, $T> };
}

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
    (@view part $buffer:ident $at:ident) => {
        &mut {
            let range = $at.part($buffer.len());
            $crate::entry::target::Part::new(&mut $buffer, range)
        }
    };
    (@place [$size:tt] $local:ident $group:ident $groups:ident) => {
        $crate::Invocation::new($local.x, $size, $group.x, $groups.x)
    };
    (@place [$($size:tt),+] $local:ident $group:ident $groups:ident) => {
        $crate::entry::target::in_grid($crate::__shape![$($size),+], $local, $group, $groups)
    };
    (
        @define $spirv:ident
        [$(#[$attr:meta])* $vis:vis] $name:ident [$($size:tt),+] ($P:ty $(, $Given:ty)?)
        [$(($n:tt $kind:ident $buffer:ident $bytes:ident $T:ty, [$($mut:tt)?]))*] [$($tile:ident $S:ty;)*]
        $body:ident { $item:item } $memory:tt
    ) => {
        $(#[$attr])*
        #[rust_gpu::$spirv(compute(threads($($size),+)))]
        // Otherwise rustc drops an entry point that is private, or small enough to inline.
        #[unsafe(export_name = concat!(module_path!(), "::", stringify!($name)))]
        #[allow(unused_mut)]
        pub fn $name(
            #[rust_gpu::$spirv(local_invocation_id)] local: $crate::entry::target::Id,
            #[rust_gpu::$spirv(workgroup_id)] group: $crate::entry::target::Id,
            #[rust_gpu::$spirv(num_workgroups)] groups: $crate::entry::target::Id,
            #[rust_gpu::$spirv(push_constant)] params: &$P,
            $(#[rust_gpu::$spirv(storage_buffer, descriptor_set = 0, binding = $n)] $($mut)? $buffer: &$($mut)? [$T],)*
            $(#[rust_gpu::$spirv(workgroup)] $tile: &$S,)*
        ) {
            $item
            let at = $crate::__entry_point!(@place [$($size),+] local group groups);
            $body(at, *params $(, $crate::__entry_point!(@view $kind $buffer at))* $(, $tile)*)
        }
    };
    ([$($head:tt)*] $($rest:tt)*) => { $crate::__with_attribute! { [$($head)*] $($rest)* } };
}
