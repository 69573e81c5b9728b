//! The instructions of NVIDIA and AMD. LLVM neither fuses nor reorders Rust's operators.
//!
//! An `f32` estimate is within 2 ulps, but for NVIDIA's logarithm, and an `f64` estimate has at
//! least 18 good bits. Estimates may take subnormals for zero.

macro_rules! common {
    ($T:ident) => {
        pub(crate) use core::$T::math::{
            ceil, floor, mul_add as mad, round_ties_even, sqrt, trunc,
        };

        #[inline(always)]
        pub(crate) fn add(a: $T, b: $T) -> $T {
            a + b
        }

        #[inline(always)]
        pub(crate) fn sub(a: $T, b: $T) -> $T {
            a - b
        }

        #[inline(always)]
        pub(crate) fn mul(a: $T, b: $T) -> $T {
            a * b
        }
    };
}

#[cfg(target_arch = "nvptx64")]
macro_rules! estimates {
    ($T:ident: $($name:ident = $ptx:literal, $amd:literal;)*) => {$(
        #[inline(always)]
        pub(crate) fn $name(x: $T) -> $T {
            let y;
            // SAFETY: the instruction only computes, and every chip has it.
            unsafe { estimates!(@$T concat!($ptx, ".approx.ftz.", stringify!($T), " {}, {};"), y, x) };
            y
        }
    )*};
    (@f32 $text:expr, $y:ident, $x:ident) => {
        core::arch::asm!($text, out(reg32) $y, in(reg32) $x, options(pure, nomem, nostack))
    };
    (@f64 $text:expr, $y:ident, $x:ident) => {
        core::arch::asm!($text, out(reg64) $y, in(reg64) $x, options(pure, nomem, nostack))
    };
}

#[cfg(target_arch = "amdgpu")]
macro_rules! estimates {
    ($T:ident: $($name:ident = $ptx:literal, $amd:literal;)*) => {
        unsafe extern "unadjusted" {
            $(
                #[link_name = concat!("llvm.amdgcn.", $amd, ".", stringify!($T))]
                pub(crate) safe fn $name(x: $T) -> $T;
            )*
            #[link_name = concat!("llvm.amdgcn.sqrt.", stringify!($T))]
            pub(crate) safe fn sqrt_estimate(x: $T) -> $T;
            #[link_name = concat!("llvm.ldexp.", stringify!($T), ".i32")]
            pub(crate) safe fn ldexp(x: $T, n: i32) -> $T;
            #[link_name = concat!("llvm.amdgcn.frexp.mant.", stringify!($T))]
            pub(crate) safe fn frexp_mantissa(x: $T) -> $T;
            #[link_name = concat!("llvm.amdgcn.frexp.exp.i32.", stringify!($T))]
            pub(crate) safe fn frexp_exponent(x: $T) -> i32;
        }
    };
}

pub(crate) mod single {
    common!(f32);
    estimates! { f32:
        recip_estimate = "rcp", "rcp";
        rsqrt_estimate = "rsqrt", "rsq";
        exp2_estimate = "ex2", "exp2";
        log2_estimate = "lg2", "log";
    }

    /// The word with the sign and the exponent, and the other if there is one.
    #[inline(always)]
    pub(crate) fn words(x: f32) -> (u32, u32) {
        (x.to_bits(), 0)
    }

    #[inline(always)]
    pub(crate) fn from_words(high: u32, _low: u32) -> f32 {
        f32::from_bits(high)
    }
}

pub(crate) mod double {
    pub(crate) use super::single::{exp2_estimate, log2_estimate};

    common!(f64);
    estimates! { f64:
        recip_estimate = "rcp", "rcp";
        rsqrt_estimate = "rsqrt", "rsq";
    }

    #[inline(always)]
    pub(crate) fn words(x: f64) -> (u32, u32) {
        ((x.to_bits() >> 32) as u32, x.to_bits() as u32)
    }

    #[inline(always)]
    pub(crate) fn from_words(high: u32, low: u32) -> f64 {
        f64::from_bits(u64::from(high) << 32 | u64::from(low))
    }
}
