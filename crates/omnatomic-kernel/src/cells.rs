//! The [`cells!`](crate::cells) macro.

/// Declares structs of cells that a safe launch can take, in a buffer or in a `shared` array.
///
/// Each becomes `#[repr(C)]`, and [`LiesIn`](crate::LiesIn) any memory in which all its fields do.
/// It starts as zeros in a buffer and as arbitrary bits in workgroup memory, and the host can
/// overwrite it, so `unsafe` code must not rely on what its fields hold.
///
/// ```
/// use omnatomic::{Atomic, ExactSum};
///
/// omnatomic_kernel::cells! {
///     pub struct Pixel {
///         pub samples: Atomic<u32>,
///         pub colour: [ExactSum<f32>; 3],
///     }
/// }
/// ```
#[macro_export]
macro_rules! cells {
    ($(
        $(#[$attr:meta])*
        $vis:vis struct $name:ident { $($(#[$own:meta])* $field_vis:vis $field:ident: $Field:ty),+ $(,)? }
    )*) => {$(
        $(#[$attr])*
        #[repr(C)]
        $vis struct $name { $($(#[$own])* $field_vis $field: $Field),+ }

        $crate::on_host! {
            // SAFETY: it is made of nothing but its fields, and has one layout on every target.
            #[allow(private_bounds)]
            unsafe impl<Memory> $crate::LiesIn<Memory> for $name
            where
                $($Field: $crate::LiesIn<Memory>),+
            {}
        }
    )*};
}
