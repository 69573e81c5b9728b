//! The entry point on the host: an [`Entry`](crate::Entry) that holds the body.

#[doc(hidden)]
#[macro_export]
macro_rules! __entry_point {
    (
        [$(#[$attr:meta])* $vis:vis] $name:ident $size:tt $P:ty
        [$(($n:tt $kind:ident $buffer:ident $bytes:ident $T:ty, $mut:tt))*] [$($tile:ident $S:ty;)*]
        $body:ident { $item:item }
    ) => {
        $(#[$attr])*
        $vis const fn $name() -> $crate::Entry {
            $item
            unsafe fn run(at: $crate::Invocation, params: *const u8, buffers: &[*mut [u8]]) {
                // SAFETY: the launch promises the types. A tile is valid for any bits, and is its
                // workgroup's alone, since a workgroup here is one invocation.
                let (params, $($buffer,)* $($tile,)*) = unsafe {(
                    params.cast::<$P>().read_unaligned(),
                    $($crate::__view!($kind $T, buffers[$n], buffers[$n].len(), at),)*
                    $(::core::mem::zeroed::<$S>(),)*
                )};
                $body(at, params $(, $buffer)* $(, &$tile)*)
            }
            $crate::Entry::new(stringify!($name), $size, ::core::mem::size_of::<$P>(), [$($n),*].len()).with_cpu(run)
        }
    };
}
