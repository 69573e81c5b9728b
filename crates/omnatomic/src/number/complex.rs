//! Complex numbers, by `num-complex`'s own formulas.

use num_complex::Complex;

use super::{Arithmetic, sealed};
use crate::backend::Code;

macro_rules! complex {
    ($($part:ty)*) => {$(
        impl sealed::Arithmetic for Complex<$part> {
            const ADD_CODE: Code = Code::None;
            const NO_ADDEND: Self = Complex::new(-0.0, -0.0);

            #[inline(always)]
            fn sum_of(a: Self, b: Self) -> Self { a + b }
            #[inline(always)]
            fn negative_of(a: Self) -> Self { -a }
            #[inline(always)]
            fn product_of(a: Self, b: Self) -> Self { a * b }
            #[inline(always)]
            fn quotient_of(a: Self, b: Self) -> Self { a / b }
        }

        impl Arithmetic for Complex<$part> {}
    )*};
}

complex!(f32 f64);
