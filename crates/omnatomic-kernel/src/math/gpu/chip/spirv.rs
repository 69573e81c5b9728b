//! Vulkan's instructions. See "Precision and Operation of SPIR-V Instructions" in its specification.
//!
//! A driver may reorder any arithmetic that is not marked `NoContraction`, and need not fuse `Fma`.
//! Its division and inverse root need have only the precision of an `f32`, so they serve as estimates.

/// An instruction that the driver must leave as it is.
macro_rules! instruction {
    ($T:ident: $($name:ident($($operand:ident),+) = $opcode:literal $($number:literal)?;)*) => {$(
        #[inline(always)]
        pub(crate) fn $name($($operand: $T),+) -> $T {
            let mut result: $T = 0.0;
            // SAFETY: it only computes, and stores to a variable of the operands' type.
            unsafe {
                core::arch::asm!(
                    "%glsl = OpExtInstImport \"GLSL.std.450\"",
                    concat!(
                        "%result = ", $opcode, " typeof*{result}" $(, " %glsl ", $number)?
                        $(, " {", stringify!($operand), "}")+
                    ),
                    "OpDecorate %result NoContraction",
                    "OpStore {result} %result",
                    $($operand = in(reg) $operand,)+
                    result = in(reg) &mut result,
                );
            }
            result
        }
    )*};
}

macro_rules! common {
    ($T:ident) => {
        pub(crate) use core::$T::math::{ceil, floor, round_ties_even, trunc};

        instruction! { $T:
            add(a, b) = "OpFAdd";
            sub(a, b) = "OpFSub";
            mul(a, b) = "OpFMul";
            mad(a, b, c) = "OpExtInst" 50;
            inverse_sqrt(a) = "OpExtInst" 32;
        }

        #[inline(always)]
        pub(crate) fn recip_estimate(x: $T) -> $T {
            1.0 / x
        }

        /// The instruction's result is undefined for a negative number.
        #[inline(always)]
        pub(crate) fn rsqrt_estimate(x: $T) -> $T {
            if x < 0.0 { $T::NAN } else { inverse_sqrt(x) }
        }
    };
}

pub(crate) mod single {
    common!(f32);
    instruction! { f32:
        exp2_estimate(a) = "OpExtInst" 29;
        log2_estimate(a) = "OpExtInst" 30;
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

    /// The bits of an `f64`, which as a `u64` would need the capability `Int64`.
    #[rust_gpu::vector::v1]
    #[repr(C)]
    struct Words {
        low: u32,
        high: u32,
    }

    #[inline(always)]
    fn cast<From, To>(from: &From, to: &mut To) {
        // SAFETY: it only copies bits between two variables, whose types allow any.
        unsafe {
            core::arch::asm!(
                "%from = OpLoad _ {from}",
                "%to = OpBitcast typeof*{to} %from",
                "OpStore {to} %to",
                from = in(reg) from,
                to = in(reg) to,
            );
        }
    }

    #[inline(always)]
    pub(crate) fn words(x: f64) -> (u32, u32) {
        let mut words = Words { low: 0, high: 0 };
        cast(&x, &mut words);
        (words.high, words.low)
    }

    #[inline(always)]
    pub(crate) fn from_words(high: u32, low: u32) -> f64 {
        let mut x: f64 = 0.0;
        cast(&Words { low, high }, &mut x);
        x
    }
}
