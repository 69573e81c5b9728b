//! A kernel's arguments are plain data: the host hands over bytes, and workgroup memory holds anything.
//!
//! A trait bound would make every struct of parameters or of cells implement the trait. Instead a
//! constant of the type is made from bytes, and the compiler refuses one that is not a valid value,
//! however deep the offending field lies.

use core::marker::PhantomData;

/// `Reference::<T>::FOUND` tells of the reference that zeros do not show: one in an `Option`. An
/// inherent constant, where its bounds hold, takes the place of the trait's.
pub struct Reference<T>(PhantomData<T>);

pub trait Otherwise {
    const FOUND: bool;
}

#[cfg_attr(
    any(target_arch = "amdgpu", target_arch = "nvptx64", target_arch = "spirv"),
    path = "gpu.rs"
)]
#[cfg_attr(
    not(any(target_arch = "amdgpu", target_arch = "nvptx64", target_arch = "spirv")),
    path = "host.rs"
)]
mod search;

/// The compiler's error gives the path to the invalid field, so these names are its explanation.
#[repr(transparent)]
pub struct Given<T> {
    pub a_kernels_argument_must_be_valid_as_zeros: T,
}

#[repr(transparent)]
pub struct Shared<T> {
    pub a_shared_array_must_be_valid_for_any_bits: T,
}

#[doc(hidden)]
#[macro_export]
macro_rules! __assert_plain {
    (@valid $Place:ident $T:ty, $byte:literal) => {
        // SAFETY: nothing uses the value, and an invalid one does not compile.
        const _: $crate::entry::plain::$Place<$T> =
            unsafe { ::core::mem::transmute([$byte; ::core::mem::size_of::<$T>()]) };
    };
    (given $T:ty) => {
        const _: () = {
            #[allow(unused_imports)]
            use $crate::entry::plain::Otherwise as _;
            assert!(
                !$crate::entry::plain::Reference::<$T>::FOUND,
                "a kernel's arguments are plain data, and cannot hold a reference"
            );
        };
        $crate::__assert_plain!(@valid Given $T, 0_u8);
    };
    (shared $T:ty) => {
        $crate::__assert_plain!(given $T);
        $crate::__assert_plain!(@valid Shared $T, 0xcd_u8);
    };
}
