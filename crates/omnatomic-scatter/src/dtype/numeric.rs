//! Each element type as a plain number.

use half::{bf16, f16};
use num_complex::Complex;

/// Conversions as `as` makes them. A complex number stands for its real part.
pub trait Numeric: Copy {
    fn as_double(self) -> f64;
    /// Rounds a float, or saturates an integer.
    fn from_double(value: f64) -> Self;
    fn as_integer(self) -> i128;
    /// The imaginary part.
    #[inline(always)]
    fn imaginary(self) -> f64 {
        0.0
    }
}

macro_rules! primitives {
    ($($type:ty)*) => {$(
        impl Numeric for $type {
            #[inline(always)]
            fn as_double(self) -> f64 { self as f64 }
            #[inline(always)]
            fn from_double(value: f64) -> Self { value as Self }
            #[inline]
            fn as_integer(self) -> i128 { self as i128 }
        }
    )*};
}
primitives!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize f32 f64);

macro_rules! halves {
    ($($type:ty)*) => {$(
        impl Numeric for $type {
            #[inline(always)]
            fn as_double(self) -> f64 { self.to_f32().into() }
            #[inline(always)]
            fn from_double(value: f64) -> Self { Self::from_f32(value as f32) }
            fn as_integer(self) -> i128 { self.to_f32() as i128 }
        }
    )*};
}
halves!(f16 bf16);

impl Numeric for bool {
    fn as_double(self) -> f64 {
        self.into()
    }

    fn from_double(value: f64) -> Self {
        value != 0.0
    }

    fn as_integer(self) -> i128 {
        self.into()
    }
}

impl<F: Numeric> Numeric for Complex<F> {
    fn as_double(self) -> f64 {
        self.re.as_double()
    }

    fn from_double(value: f64) -> Self {
        Self::new(F::from_double(value), F::from_double(0.0))
    }

    fn as_integer(self) -> i128 {
        self.re.as_integer()
    }

    fn imaginary(self) -> f64 {
        self.im.as_double()
    }
}
