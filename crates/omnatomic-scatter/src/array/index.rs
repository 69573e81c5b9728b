//! The types that can name a bin.

use crate::{Dtype, Element};

/// An integer type that names bins: any primitive one.
pub trait Index: Integer {}

/// The sealed side of [`Index`].
pub trait Integer: Stored + bytemuck::Pod + PartialEq + Send + Sync {
    /// The bin. A negative or oversized index gives one that no slice has.
    fn bin(self) -> usize;
    /// The value, for an error message.
    fn value(self) -> i128;
    /// The index with this value, if the type has one.
    fn with_value(value: i128) -> Option<Self>;
}

/// A type that arrays hold: an [`Element`], or an index that is too wide to be one. It is sealed.
pub trait Stored: Copy {
    /// Its dtype, or else one of its size.
    const STORED_AS: Dtype;
}

impl<T: Element> Stored for T {
    const STORED_AS: Dtype = Dtype::of::<T>();
}

impl Stored for i128 {
    const STORED_AS: Dtype = Dtype::Complex128;
}

impl Stored for u128 {
    const STORED_AS: Dtype = Dtype::Complex128;
}

macro_rules! indices {
    ($($int:ty => $wide:ty),*) => {$(
        impl Index for $int {}
        impl Integer for $int {
            #[inline(always)]
            fn bin(self) -> usize {
                // Sign extension puts a negative index above `isize::MAX` without a branch.
                usize::try_from(self as $wide).unwrap_or(usize::MAX)
            }
            fn value(self) -> i128 {
                i128::try_from(self).unwrap_or(i128::MAX)
            }
            fn with_value(value: i128) -> Option<Self> {
                Self::try_from(value).ok()
            }
        }
    )*};
}
indices!(i8 => u64, i16 => u64, i32 => u64, i64 => u64, isize => u64, i128 => u128);
indices!(u8 => u64, u16 => u64, u32 => u64, u64 => u64, usize => u64, u128 => u128);
