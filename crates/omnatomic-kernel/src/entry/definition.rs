//! A kernel as a type on the host.

/// The struct has braces so that it takes the name only as a type, and leaves the function alone.
#[doc(hidden)]
#[macro_export]
macro_rules! __definition {
    (@type [$(#[$attr:meta])* $vis:vis] $name:ident) => {
        $(#[$attr])*
        #[allow(dead_code, non_camel_case_types, unused_attributes)]
        $vis struct $name {}
    };
    ($head:tt $name:ident [unsafe] $($rest:tt)*) => {
        $crate::__definition!(@type $head $name);
    };
    ([$(#[$attr:meta])* $vis:vis] $name:ident [] $Declared:tt [$($Tile:ty,)*] $signature:expr) => {
        $crate::__definition!(@type [$(#[$attr])* $vis] $name);

        $(#[$attr])*
        #[allow(deprecated, private_bounds, unused_attributes, unused_parens)]
        const _: () = {
            // The lifetime defers these bounds to a safe launch, so that any other kernel still compiles.
            // SAFETY: the entry is this kernel's, and its workgroup arrays may start as any bits.
            unsafe impl $crate::Definition for $name
            where
                $(for<'deferred> $Tile: $crate::LiesIn<$crate::entry::omnatomic::space::Shared>,)*
            {
                const ENTRY: $crate::Entry = {
                    let mut entry = $name();
                    entry.signature = ::core::option::Option::Some($signature);
                    entry
                };
            }

            // SAFETY: these are the types that its body takes.
            unsafe impl $crate::Takes<$Declared> for $name where for<'deferred> Self: $crate::Definition {}
        };
    };
}
