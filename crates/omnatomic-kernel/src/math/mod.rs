//! The float methods of `std`, for kernels.
//!
//! `core` has `abs`, `min`, `max`, `clamp`, `copysign`, `signum` and `recip`, but no `sqrt`, `exp` or
//! `floor`. Importing [`Float`] adds the rest on every target:
//!
//! ```
//! #![deny(unused_imports)]
//! use omnatomic_kernel::math::Float;
//!
//! omnatomic_kernel::kernel! {
//!     pub fn gaussian<64>(_at: Invocation, variance: f32, x: &mut f32) {
//!         *x = (-0.5 * *x * *x / variance).exp() / (core::f32::consts::TAU * variance).sqrt();
//!     }
//! }
//! # fn main() {}
//! ```
//!
//! On the CPU these are `std`'s own functions, so a CPU with no operating system lacks them. On a GPU
//! they give the same special values, and other results within the bounds that the manual's page on float
//! math lists.
//!
//! On the host the compiler finds `std`'s methods before the trait's, and would call the import
//! unused. A [`kernel!`](crate::kernel) in the same module prevents that. In a module that has
//! none, put `#[allow(unused_imports)]` on the import.

#[cfg(any(target_arch = "amdgpu", target_arch = "nvptx64", target_arch = "spirv"))]
mod gpu;

#[cfg(any(target_arch = "amdgpu", target_arch = "nvptx64", target_arch = "spirv"))]
use gpu::{double::functions as double, single::functions as single};

on_host! {
    #[cfg(not(target_os = "none"))]
    extern crate std;
    #[cfg(not(target_os = "none"))]
    use {f32 as single, f64 as double};
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for f32 {}
    impl Sealed for f64 {}
}

macro_rules! methods {
    ($($(#[$doc:meta])* fn $name:ident(self $(, $argument:ident: $Type:ty)*) -> $Result:ty;)*) => {
        /// The methods that `std` gives `f32` and `f64`, and `core` does not.
        pub trait Float: Copy + sealed::Sealed {
            $($(#[$doc])* #[must_use] fn $name(self $(, $argument: $Type)*) -> $Result;)*

            #[doc(hidden)]
            fn __use_float(self) {}
        }

        #[cfg(any(target_arch = "spirv", not(target_os = "none")))]
        impl Float for f32 {$(
            #[inline(always)]
            fn $name(self $(, $argument: $Type)*) -> $Result {
                single::$name(self $(, $argument)*)
            }
        )*}

        #[cfg(any(target_arch = "spirv", not(target_os = "none")))]
        impl Float for f64 {$(
            #[inline(always)]
            fn $name(self $(, $argument: $Type)*) -> $Result {
                double::$name(self $(, $argument)*)
            }
        )*}
    };
}

methods! {
    /// The largest integer that is not above `self`.
    fn floor(self) -> Self;
    /// The smallest integer that is not below `self`.
    fn ceil(self) -> Self;
    /// The nearest integer. A tie goes away from zero.
    fn round(self) -> Self;
    /// The nearest integer. A tie goes to the even one.
    fn round_ties_even(self) -> Self;
    /// The integer part.
    fn trunc(self) -> Self;
    /// `self - self.trunc()`, which is negative for a negative number.
    fn fract(self) -> Self;
    /// `self * a + b`, rounded once. Vulkan has no such instruction, so there it is slow.
    fn mul_add(self, a: Self, b: Self) -> Self;
    /// The integer `n` for which `self = n * rhs + self.rem_euclid(rhs)`.
    fn div_euclid(self, rhs: Self) -> Self;
    /// The least remainder of `self / rhs` that is not negative.
    fn rem_euclid(self, rhs: Self) -> Self;
    /// The square root.
    fn sqrt(self) -> Self;
    /// The cube root.
    fn cbrt(self) -> Self;
    /// `sqrt(self² + other²)`, with no overflow or underflow on the way.
    fn hypot(self, other: Self) -> Self;
    /// `self` to an integer power, by repeated squaring, so the error grows with `n`.
    fn powi(self, n: i32) -> Self;
    /// `self` to the power `n`.
    fn powf(self, n: Self) -> Self;
    /// `e^self`.
    fn exp(self) -> Self;
    /// `2^self`.
    fn exp2(self) -> Self;
    /// `e^self - 1`, which is accurate near zero too.
    fn exp_m1(self) -> Self;
    /// The natural logarithm.
    fn ln(self) -> Self;
    /// `self.ln() / base.ln()`.
    fn log(self, base: Self) -> Self;
    /// The logarithm to base 2.
    fn log2(self) -> Self;
    /// The logarithm to base 10.
    fn log10(self) -> Self;
    /// `ln(1 + self)`, which is accurate near zero too.
    fn ln_1p(self) -> Self;
    /// The sine of an angle in radians, however large.
    fn sin(self) -> Self;
    /// The cosine of an angle in radians, however large.
    fn cos(self) -> Self;
    /// The tangent of an angle in radians, however large.
    fn tan(self) -> Self;
    /// The sine and the cosine.
    fn sin_cos(self) -> (Self, Self);
    /// The arcsine, from -π/2 to π/2.
    fn asin(self) -> Self;
    /// The arccosine, from 0 to π.
    fn acos(self) -> Self;
    /// The arctangent, from -π/2 to π/2.
    fn atan(self) -> Self;
    /// The angle of the point whose y is `self` and whose x is `other`, from -π to π.
    fn atan2(self, other: Self) -> Self;
    /// The hyperbolic sine.
    fn sinh(self) -> Self;
    /// The hyperbolic cosine.
    fn cosh(self) -> Self;
    /// The hyperbolic tangent.
    fn tanh(self) -> Self;
    /// The inverse hyperbolic sine.
    fn asinh(self) -> Self;
    /// The inverse hyperbolic cosine.
    fn acosh(self) -> Self;
    /// The inverse hyperbolic tangent.
    fn atanh(self) -> Self;
}

/// What `__use_float!` calls where [`Float`] is not imported. It takes a reference, so it is found second.
#[doc(hidden)]
pub trait NotImported {
    fn __use_float(&self) {}
}

impl NotImported for f32 {}

/// Counts as a use of [`Float`], if the caller's module imports it.
#[doc(hidden)]
#[macro_export]
macro_rules! __use_float {
    () => {
        $crate::on_host! {
            const _: fn() = || {
                #[allow(unused_imports)]
                use $crate::math::NotImported as _;
                0_f32.__use_float();
            };
        }
    };
}
