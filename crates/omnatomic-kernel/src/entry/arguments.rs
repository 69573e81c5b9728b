//! Sorts a kernel's arguments, and writes its body as a function of them.

/// Finds the parameters. They are passed on as the type that the entry point takes, then the one that
/// the host gives, if any. A kernel with none takes a word, since not every driver takes an empty block.
#[doc(hidden)]
#[macro_export]
macro_rules! __sort_arguments {
    ($head:tt $name:ident { $options:tt $shape:tt $at:ident $tiles:tt $body:tt $(, $($first:ident: & $($buffers:tt)*)?)? }) => {
        $crate::__sort_buffers! {
            { $head $name $options $shape $at _params (u32) $tiles $body }
            [] [0 1 2 3 4 5 6 7] $($($first: & $($buffers)*)?)?
        }
    };
    ($head:tt $name:ident { $options:tt $shape:tt $at:ident $tiles:tt $body:tt, $params:ident: $P:ty $(, $($buffers:tt)*)? }) => {
        $crate::__sort_buffers! {
            { $head $name $options $shape $at $params ($P, $P) $tiles $body }
            [] [0 1 2 3 4 5 6 7] $($($buffers)*)?
        }
    };
    ($head:tt $name:ident $types:tt $instances:tt $rest:tt) => {
        $crate::__instances!($head $name $types $instances $rest);
    };
    ($head:tt $name:ident $rest:tt) => {
        ::core::compile_error!("each argument of a kernel is `name: Type`, with no `mut` and no pattern");
    };
}

/// Gives each buffer its binding, its kind (`all` of it, the invocation's `own` element, or its
/// `part`) and a name for its length, which hygiene keeps apart from the others.
#[doc(hidden)]
#[macro_export]
macro_rules! __sort_buffers {
    ($kernel:tt [$($done:tt)*] [$n:tt $($free:tt)*] $buffer:ident: &[$T:ty] $(, $($rest:tt)*)?) => {
        $crate::__sort_buffers!($kernel [$($done)* ($n all $buffer bytes $T, [$T], [])] [$($free)*] $($($rest)*)?);
    };
    ($kernel:tt [$($done:tt)*] [$n:tt $($free:tt)*] $buffer:ident: &mut [$T:ty] $(, $($rest:tt)*)?) => {
        $crate::__sort_buffers!($kernel [$($done)* ($n part $buffer bytes $T, $crate::__part!($T), [mut])] [$($free)*] $($($rest)*)?);
    };
    ($kernel:tt [$($done:tt)*] [$n:tt $($free:tt)*] $buffer:ident: &mut $T:ty $(, $($rest:tt)*)?) => {
        $crate::__sort_buffers!($kernel [$($done)* ($n own $buffer bytes $T, $T, [mut])] [$($free)*] $($($rest)*)?);
    };
    ($kernel:tt $done:tt $free:tt) => {
        $crate::__define!($kernel $done);
    };
    ($kernel:tt $done:tt $free:tt $($rest:tt)+) => {
        ::core::compile_error!(concat!(
            "after its parameters, which are one value, a kernel takes up to eight buffers, each \
             `&[T]`, `&mut T` or `&mut [T]`. This is left over: ",
            stringify!($($rest)+)
        ));
    };
}

/// Writes the kernel's type, then its body and its entry point.
#[doc(hidden)]
#[macro_export]
macro_rules! __define {
    (
        {
            $head:tt $name:ident { $safety:tt [$($room:ident $E:ty)?] $bounds:tt } $shape:tt $at:ident
            $params:ident ($P:ty $(, $Given:ty)?) [$($tile:ident $S:ty;)*] $body:block
        }
        [$(($n:tt $kind:ident $buffer:ident $bytes:ident $T:ty, $Seen:ty, [$($mut:tt)?]))*]
    ) => {
        $crate::__define! {
            @signed ($crate::__signature!($shape $(value $Given,)? $($kind $T,)* $(room $E,)?))
            $head $name $safety ($($Given,)? $(&'static $($mut)? $Seen,)* $($crate::DynamicShared<$E>,)?) [$($S,)* $($E,)?]
            { [$($room $E)?] $params ($P $(, $Given)?) [$($tile $S;)*] $body }
            { $bounds $shape $at [$(($n $kind $buffer $bytes $T, $Seen, [$($mut)?]))*] [($($S,)*) $(, $E)?] }
        }
    };
    (@signed $signature:tt $head:tt $name:ident $safety:tt $Declared:tt $Tiles:tt $inner:tt $outer:tt) => {
        $crate::on_host! {
            $crate::__definition!($head $name $safety $Declared $Tiles $signature);
        }
        $crate::__define!(@body $signature $head $name $inner $outer);
    };
    // A `dynamic_shared` array becomes a longer parameter and one struct of all the arrays.
    (
        @body $signature:tt $head:tt $name:ident
        { [$room:ident $E:ty] $params:ident ($P:ty $(, $Given:ty)?) [$($tile:ident $S:ty;)*] $body:block } $outer:tt
    ) => {
        $crate::__define! {
            @body $signature $head $name
            {
                [] block ($crate::entry::room::WithLen<$P> $(, $Given)?)
                [tiles $crate::entry::room::Tiles<($($S,)*), $E, { $crate::entry::room::declared_len::<$E>() }>;]
                {
                    let $params = block.params;
                    let ($($tile,)*) = &tiles.fixed;
                    // SAFETY: the launcher puts the length of the memory that it adds after the parameters.
                    let $room = unsafe { tiles.room(block.len) };
                    $body
                }
            }
            $outer
        }
    };
    (
        @body $signature:tt $head:tt $name:ident
        { [] $params:ident ($P:ty $(, $Given:ty)?) [$($tile:ident $S:ty;)*] $body:block }
        { $bounds:tt $shape:tt $at:ident [$(($n:tt $kind:ident $buffer:ident $bytes:ident $T:ty, $Seen:ty, [$($mut:tt)?]))*] $memory:tt }
    ) => {
        $crate::__entry_point! {
            $head $name $shape ($P $(, $Given)?) [$(($n $kind $buffer $bytes $T, [$($mut)?]))*] [$($tile $S;)*]
            // A macro's items are not hygienic: a plain name would hide an argument or a function of the user's.
            __kernel_body {
                #[inline(always)]
                #[allow(clippy::too_many_arguments)]
                fn __kernel_body($at: $crate::Invocation, $params: $P $(, $buffer: &$($mut)? $Seen)* $(, $tile: &$S)*) {
                    const _: () = assert!(::core::mem::size_of::<$P>() > 0, "leave out parameters that have no size");
                    $crate::__assert_owned!(own $P);
                    $($crate::__assert_owned!($kind $T);)*
                    $crate::__assert_plain!(given $P);
                    $($crate::__assert_plain!(given $T);)*
                    $($crate::__assert_plain!(shared $S);)*
                    $crate::__bound!($name $shape $bounds);
                    $crate::__sign!($name $signature);
                    $body
                }
            }
            $memory
        }
    };
}

/// The size of a workgroup along x, y and z.
#[doc(hidden)]
#[macro_export]
macro_rules! __shape {
    ($x:tt, $y:tt) => {
        [$x, $y, 1]
    };
    ($x:tt, $y:tt, $z:tt) => {
        [$x, $y, $z]
    };
    ($($sizes:tt)*) => {
        ::core::compile_error!("a workgroup has at most three dimensions")
    };
}
