//! What a kernel may own: its parameters, and its `&mut` elements of a buffer.
//!
//! Safe code can move those to the stack, or to another workgroup's reach. A cell of a narrower scope
//! or of a named space is a promise about the place where it lies, so it must not be among them.

use core::marker::PhantomData;

/// `Owned::<T>::ALLOWED` is false if `T` holds such a cell. An inherent constant, where its bounds
/// hold, takes the place of the trait's.
pub struct Owned<T>(PhantomData<T>);

pub trait Otherwise {
    const ALLOWED: bool;
}

/// GPU targets have auto traits, which look inside any type.
#[cfg(any(target_arch = "amdgpu", target_arch = "nvptx64", target_arch = "spirv"))]
#[path = "gpu.rs"]
mod search;

// A CPU ignores scopes and spaces, so there a miss is harmless. The usual shapes get the error early.
#[cfg(not(any(target_arch = "amdgpu", target_arch = "nvptx64", target_arch = "spirv")))]
#[path = "host.rs"]
pub mod search;

#[doc(hidden)]
#[macro_export]
macro_rules! __assert_owned {
    (all $T:ty) => {};
    ($own:ident $T:ty) => {
        const _: () = {
            #[allow(unused_imports)]
            use $crate::entry::owned::Otherwise as _;
            assert!(
                $crate::entry::owned::Owned::<$T>::ALLOWED,
                "a cell with a scope or space of its own must stay where it is: take it as `&[T]`"
            );
        };
    };
}
