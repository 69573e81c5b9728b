//! From addresses to the arguments of a body, on the targets that have addresses.

/// A buffer that all invocations see, which therefore must be `Sync`.
///
/// # Safety
/// As for `slice::from_raw_parts`.
#[inline(always)]
pub unsafe fn share<'a, T: Sync>(start: *const T, len: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    unsafe { core::slice::from_raw_parts(start, len) }
}

/// Views a buffer, given as an address and a length in bytes, as the body takes it.
#[doc(hidden)]
#[macro_export]
macro_rules! __view {
    (all $T:ty, $start:expr, $bytes:expr, $at:ident) => {{
        let start = $start.cast::<$T>();
        // A reference alone does not tell LLVM, and the choice of a vector add depends on it.
        if const { ::core::mem::align_of::<$T>() > 8 } {
            ::core::hint::assert_unchecked(start.is_aligned());
        }
        $crate::entry::view::share(start, $bytes / ::core::mem::size_of::<$T>())
    }};
    (own $T:ty, $start:expr, $bytes:expr, $at:ident) => {{
        if $at.index() as usize >= $bytes / ::core::mem::size_of::<$T>() {
            return;
        }
        &mut *$start.cast::<$T>().add($at.index() as usize)
    }};
    (part $T:ty, $start:expr, $bytes:expr, $at:ident) => {{
        let part = $at.part($bytes / ::core::mem::size_of::<$T>());
        ::core::slice::from_raw_parts_mut(
            $start.cast::<$T>().add(part.start),
            part.end - part.start,
        )
    }};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __part {
    ($T:ty) => {
        [$T]
    };
}

/// Calls the body, with the workgroup's arrays after its other arguments.
#[doc(hidden)]
#[macro_export]
macro_rules! __with_tiles {
    ($body:ident ($($argument:ident),*) []) => { $body($($argument),*) };
    ($body:ident ($($argument:ident),*) [$($tile:ident $S:ty;)+]) => {{
        let run = |($($tile,)+): &($($S,)+)| $body($($argument,)* $($tile),+);
        // SAFETY: the kernel's only declaration, of cells that are valid for any bits.
        unsafe { $crate::entry::omnatomic::workgroup::with_memory(run) }
    }};
}
