//! `core`'s names for the cells.

use crate::{Atomic, scope::Device, space::Generic};

macro_rules! aliases {
    ($($(#[$cfg:meta])? $name:ident = $ty:ty;)*) => {$(
        $(#[$cfg])?
        #[doc = concat!("An [`Atomic`] holding a `", stringify!($ty), "`.")]
        pub type $name<S = Device, M = Generic> = Atomic<$ty, S, M>;
    )*};
}

aliases! {
    AtomicBool = bool;
    AtomicU8 = u8;
    AtomicI8 = i8;
    AtomicU16 = u16;
    AtomicI16 = i16;
    AtomicU32 = u32;
    AtomicI32 = i32;
    AtomicU64 = u64;
    AtomicI64 = i64;
    #[cfg(has_128)]
    AtomicU128 = u128;
    #[cfg(has_128)]
    AtomicI128 = i128;
    AtomicUsize = usize;
    AtomicIsize = isize;
    AtomicF32 = f32;
    AtomicF64 = f64;
    #[cfg(feature = "half")]
    AtomicF16 = half::f16;
    #[cfg(feature = "half")]
    AtomicBf16 = half::bf16;
}

/// An [`Atomic`] holding a `*mut T`.
pub type AtomicPtr<T, S = Device, M = Generic> = Atomic<*mut T, S, M>;
