//! The entry point on the host: an [`Entry`](crate::Entry) that holds the body.

#[doc(hidden)]
#[macro_export]
macro_rules! __entry_point {
    // The invocation is made afresh so that the compiler sees its shape.
    (@place $at:ident [$size:tt]) => {
        $crate::Invocation::new($at.local, $at.group_size, $at.group, $at.groups)
    };
    (@place $at:ident $shape:tt) => {
        $crate::Invocation::in_grid($at.local, $crate::__shape!$shape, $at.group_position(), $at.grid())
    };
    (@owned own $T:ty) => { ::core::mem::size_of::<$T>() };
    (@owned $kind:ident $T:ty) => { 0 };
    (@entry $name:ident [$size:tt] $($sizes:tt)*) => {
        $crate::Entry::new(stringify!($name), $size, $($sizes)*)
    };
    (@entry $name:ident $shape:tt $($sizes:tt)*) => {
        $crate::Entry::new(stringify!($name), 0, $($sizes)*).with_shape($crate::__shape!$shape)
    };
    (
        [$(#[$attr:meta])* $vis:vis] $name:ident $shape:tt ($P:ty $(, $Given:ty)?)
        [$(($n:tt $kind:ident $buffer:ident $bytes:ident $T:ty, $mut:tt))*] [$($tile:ident $S:ty;)*]
        $body:ident { $item:item } [$Fixed:ty $(, $E:ty)?]
    ) => {
        $(#[$attr])*
        $vis const fn $name() -> $crate::Entry {
            $item
            #[allow(unused_variables)]
            #[inline(never)]
            unsafe fn __run_many(at: $crate::Invocation, params: *const u8, buffers: &[*mut [u8]], locals: $crate::Locals<'_>) {
                $(let $buffer = buffers[$n];)*
                locals.each(at, |at| {
                    let at = $crate::__entry_point!(@place at $shape);
                    // SAFETY: the launch promises the types.
                    let (params, $($buffer,)*) = unsafe {(
                        params.cast::<$P>().read_unaligned(),
                        $($crate::__view!($kind $T, $buffer, $buffer.len(), at),)*
                    )};
                    $crate::__with_tiles!($body (at, params $(, $buffer)*) [$($tile $S;)*])
                })
            }
            let buffers = <[u8]>::len(&[$($n),*]);
            let mut entry = $crate::__entry_point!(@entry $name $shape ::core::mem::size_of::<($($Given,)?)>(), buffers);
            entry.owned_bytes = const { &[$($crate::__entry_point!(@owned $kind $T)),*] };
            entry.element_bytes = const { &[$(::core::mem::size_of::<$T>()),*] };
            entry.shared_bytes = ::core::mem::size_of::<$Fixed>();
            $(entry.room = ::core::option::Option::Some($crate::Room {
                element_bytes: ::core::mem::size_of::<$E>(),
                params_bytes: ::core::mem::size_of::<$P>(),
            });)?
            entry.misplaced = const {
                #[allow(unused_imports)]
                use $crate::entry::owned::search::NotFound as _;
                $(if $crate::entry::owned::search::InSpace::<$T, $crate::entry::omnatomic::space::Shared>::FOUND {
                    ::core::option::Option::Some(concat!("the buffer `", stringify!($buffer), "` has cells of `Shared` space"))
                } else)* $(if $crate::entry::owned::search::InSpace::<$S, $crate::entry::omnatomic::space::Global>::FOUND {
                    ::core::option::Option::Some(concat!("the workgroup array `", stringify!($tile), "` has cells of `Global` space"))
                } else)* {
                    ::core::option::Option::None
                }
            };
            entry.cpu_loop = ::core::option::Option::Some(__run_many);
            entry
        }
    };
}

/// A function for each instance, and a generic one that finds an instance by its types.
#[doc(hidden)]
#[macro_export]
macro_rules! __instances {
    (@one [$(#[$attr:meta])* $vis:vis] $name:ident [$($T:ident)+] [$(#[$own:meta])* $instance:ident $($Type:ty),+] $rest:tt) => {
        $(#[$attr])*
        $(#[$own])*
        #[allow(dead_code, unreachable_pub, unused_parens)]
        $vis const fn $instance() -> $crate::Entry {
            <($($Type),+) as $name::Instance>::ENTRY
        }

        $(#[$attr])*
        $(#[$own])*
        #[allow(unreachable_pub, unused_parens)]
        const _: () = {
            $(type $T = $Type;)+
            $crate::__sort_arguments!([pub] $instance $rest);

            impl $name::Instance for ($($Type),+) {
                type Kernel = $instance;
                const ENTRY: $crate::Entry = $instance();
            }
        };
    };
    (@generic [$(#[$attr:meta])* $vis:vis] $name:ident) => {
        $(#[$attr])*
        #[allow(dead_code)]
        $vis const fn $name<Types: $name::Instance>() -> $crate::Entry {
            Types::ENTRY
        }

        $(#[$attr])*
        #[allow(unreachable_pub)]
        $vis mod $name {
            /// The types for which the kernel is built: one, or a tuple of them.
            pub trait Instance {
                /// The instance for these types, as a type.
                type Kernel;
                /// The instance for these types.
                const ENTRY: $crate::Entry;
            }

            /// The instance for these types, to be loaded on a device.
            #[allow(dead_code)]
            pub type Of<Types> = <Types as Instance>::Kernel;
        }
    };
    ($head:tt $name:ident $types:tt [$($instance:tt)+] $rest:tt) => {
        $crate::__instances!(@generic $head $name);
        $($crate::__instances!(@one $head $name $types $instance $rest);)+
    };
}
