//! The shim's functions. Each takes a selector that it has an instruction for, and an address
//! that is valid for that instruction.

use crate::value::Repr;

unsafe extern "C" {
    pub(super) fn omnatomic_fence(selector: u32);
    /// Workgroup memory of `steps` granules.
    pub(super) fn omnatomic_lds(steps: u32) -> *mut u8;
}

/// Declares a function at each width, and a generic one that picks among them. Values travel
/// zero-extended, which folds away.
macro_rules! widths {
    ($($name:ident($($arg:ident),*);)*) => {$(
        #[inline(always)]
        pub(super) unsafe fn $name<R: Repr>(selector: u32, ptr: *mut R $(, $arg: R)*) -> R {
            widths!(@pick $name(selector, ptr $(, $arg)*): 8 16 32 64)
        }
    )*};
    (@pick $name:ident $args:tt: $($bits:literal)*) => {
        $(if const { 8 * size_of::<R>() == $bits } { widths!(@call $name $bits $args) } else)* { unreachable!() }
    };
    (@call $name:ident $bits:literal ($selector:ident, $ptr:ident $(, $arg:ident)*)) => {{
        unsafe extern "C" {
            #[link_name = concat!("omnatomic_", stringify!($name), "_", $bits)]
            fn call(selector: u32, ptr: *mut u8 $(, $arg: u64)*) -> u64;
        }
        // SAFETY: the caller's promise.
        R::narrow(unsafe { call($selector, $ptr.cast() $(, $arg.widen())*) })
    }};
}

widths! {
    load();
    store(value);
    rmw(operand);
    compare_exchange(current, new);
}
