//! The instances of a generic kernel on a GPU: an entry point each, in a scope that names its types.

#[doc(hidden)]
#[macro_export]
macro_rules! __instances {
    (@one [$(#[$attr:meta])* $vis:vis] [$($T:ident)+] [$(#[$own:meta])* $instance:ident $($Type:ty),+] $rest:tt) => {
        $(#[$attr])*
        $(#[$own])*
        const _: () = {
            $(type $T = $Type;)+
            $crate::__sort_arguments!([pub] $instance $rest);
        };
    };
    ($head:tt $name:ident $types:tt [$($instance:tt)+] $rest:tt) => {
        $($crate::__instances!(@one $head $types $instance $rest);)+
    };
}
