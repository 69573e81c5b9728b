//! A digest of what a kernel takes, which both the host and each image hold.
//!
//! It covers the workgroup's shape, and each argument's kind, its type as written, its size, and the
//! number that it is made of. That last sees through an alias. Nothing sees a struct's fields.

use core::marker::PhantomData;
use omnatomic::value::{ExactFloat, Summand};
use omnatomic::{Atomic, AtomicSum, ExactSum, Locked, Packed, Value, View};

/// In PTX and AMD's code objects, the variable that holds it has the kernel's name and then this.
pub const SUFFIX: &str = "__signature";

/// FNV-1a. Spaces are left out, since compilers differ in where they print them.
pub const fn digest(text: &str, numbers: &[usize]) -> u32 {
    const PRIME: u32 = 0x0100_0193;
    let mut hash = 0x811c_9dc5_u32;
    let mut n = 0;
    while n < text.len() {
        if !text.as_bytes()[n].is_ascii_whitespace() {
            hash = (hash ^ text.as_bytes()[n] as u32).wrapping_mul(PRIME);
        }
        n += 1;
    }
    n = 0;
    while n < numbers.len() {
        hash = (hash ^ numbers[n] as u32).wrapping_mul(PRIME);
        n += 1;
    }
    hash
}

/// `MadeOf::<T>::CODE` names the number and the cell in `T`, or is 0. An inherent constant, where its
/// bounds hold, takes the place of the trait's.
pub struct MadeOf<T>(PhantomData<T>);

pub trait Otherwise {
    const CODE: u32 = 0;
}

impl<T> Otherwise for MadeOf<T> {}

impl<T: Known> MadeOf<T> {
    pub const CODE: u32 = T::CODE;
}

pub trait Known {
    const CODE: u32;
}

macro_rules! known {
    ($($Number:ty),*; $($Cell:ident<T: $Bound:path>),*) => {
        $(impl Known for $Number {
            const CODE: u32 = digest(stringify!($Number), &[]);
        })*
        $(impl<T: Known + $Bound, S, M> Known for $Cell<T, S, M> {
            const CODE: u32 = digest(stringify!($Cell), &[<T as Known>::CODE as usize]);
        })*
    };
}

known! {
    u8, i8, u16, i16, u32, i32, u64, i64, f32, f64;
    Atomic<T: Value>, AtomicSum<T: Summand>, ExactSum<T: ExactFloat>, Locked<T: Sized>, Packed<T: Sized>, View<T: Sized>
}

impl<T: Known, const N: usize> Known for [T; N] {
    const CODE: u32 = T::CODE;
}

#[doc(hidden)]
#[macro_export]
macro_rules! __signature {
    ([$($size:tt),+] $($kind:ident $T:ty,)*) => {{
        #[allow(unused_imports)]
        use $crate::entry::signature::Otherwise as _;
        $crate::entry::signature::digest(
            stringify!($($kind $T,)*),
            &[
                $($size as usize,)+
                $(::core::mem::size_of::<$T>(), $crate::entry::signature::MadeOf::<$T>::CODE as usize,)*
            ],
        )
    }};
}
