//! Which operations are built for which cells.
//!
//! The host and the PTX hold every section. A Vulkan device must have all that a module asks for, so
//! there each section goes in the image with just its capabilities. Where buffers and workgroup
//! memory need different features, the section is split again, into the parts `global`, `shared` and `tile`.

#![allow(missing_docs)]

use half::{bf16, f16};
use num_complex::Complex;
use omnatomic::aggregate::Tile;
use omnatomic::scope::{Device, Workgroup};
use omnatomic::space::{Global, Shared};
use omnatomic::{Atomic, AtomicSum, Locked, Packed, op, workgroup};

use super::cell::{Cell, Layout};
use super::family;
use super::run::Run;
use super::sample::{Newtype, Sample};
use super::sets::*;
#[cfg(not(target_arch = "spirv"))]
use super::wide::Wide;
use super::*;

const CONTROL: u32 = set!(RacyAdd);

macro_rules! sections {
    ($($(#[$cfg:meta])* mod $name:ident { $($rows:tt)* })*) => {
        $($(#[$cfg])* pub mod $name {
            use super::*;
            subjects!($($rows)*);
        })*

        on_host! {
            /// Every kind of cell that has a kernel.
            pub fn subjects() -> impl Iterator<Item = &'static Subject> {
                [$($name::SUBJECTS),*].into_iter().flatten()
            }
        }
    };
}

sections! {
    #[cfg(not(any(
        target_feature = "Int8", target_feature = "Int64",
        target_feature = "GroupNonUniform", target_feature = "AtomicFloat32AddEXT"
    )))]
    mod words {
        reach: Everywhere;
        u32_global: global Atomic<u32> "u32" unsigned UNSIGNED | CONTROL;
        u32_shared: shared Atomic<u32> "u32" unsigned UNSIGNED & DIRECT | CONTROL;
        i32_global: global Atomic<i32> "i32" signed SIGNED;
        i32_shared: shared Atomic<i32> "i32" signed SIGNED & DIRECT;
        f32_global: global Atomic<f32> "f32" float FLOAT;
        f32_shared: shared Atomic<f32> "f32" float FLOAT & DIRECT;
        newtype_global: global Atomic<Newtype> "newtype" basics BASICS;
        f32_tile: tile Atomic<f32> "f32" Max set!(Max);
    }

    #[cfg(any(
        not(target_arch = "spirv"),
        all(
            target_feature = "Int64",
            not(any(target_feature = "Float64", target_feature = "GroupNonUniform"))
        )
    ))]
    mod long_words {
        reach: Everywhere;
        u64_global: global Atomic<u64> "u64" unsigned UNSIGNED => UNSIGNED | BRIEF;
        u64_shared: shared Atomic<u64> "u64" unsigned UNSIGNED & DIRECT;
        i64_global: global Atomic<i64> "i64" signed SIGNED => SIGNED | BRIEF;
        i64_shared: shared Atomic<i64> "i64" signed set!(Add Min Max);
        // rust-gpu cannot take a `Result` of structs apart.
        complex_global: global Atomic<Complex<f32>> "Complex<f32>"
            arithmetic ARITHMETIC => ARITHMETIC & !FALLIBLE | BRIEF;
    }

    #[cfg(any(
        not(target_arch = "spirv"),
        all(target_feature = "Float64", not(target_feature = "AtomicFloat64AddEXT"))
    ))]
    mod doubles {
        reach: Everywhere;
        f64_global: global Atomic<f64> "f64" float FLOAT => FLOAT | BRIEF;
        f64_shared: shared Atomic<f64> "f64" float set!(Add Max);
        locked_complex_global: global Locked<Complex<f64>> "Locked<Complex<f64>>"
            arithmetic ARITHMETIC & !FALLIBLE => set!(Load Store Add Mul) | BRIEF;
    }

    #[cfg(any(not(target_arch = "spirv"), target_feature = "Float64"))]
    mod double_sums {
        reach: Everywhere;
        sum_f64_global: global AtomicSum<f64> "AtomicSum<f64>" sum SUM;
    }

    #[cfg(not(any(target_arch = "spirv", target_feature = "sm_90")))]
    mod narrow {
        reach: Ptx;
        bool_global: global Atomic<bool> "bool" bitwise BITWISE => BITWISE | BRIEF;
        u8_global: global Atomic<u8> "u8" unsigned UNSIGNED => UNSIGNED | BRIEF;
        u8_shared: shared Atomic<u8> "u8" unsigned set!(CompareExchange Add And);
        i8_global: global Atomic<i8> "i8" signed SIGNED => SIGNED | BRIEF;
        u16_global: global Atomic<u16> "u16" unsigned UNSIGNED => UNSIGNED | BRIEF;
        i16_global: global Atomic<i16> "i16" signed SIGNED => SIGNED | BRIEF;
        usize_global: global Atomic<usize> "usize" unsigned UNSIGNED => set!(Swap Add Max);
        isize_global: global Atomic<isize> "isize" signed SIGNED => set!(Swap Add Max);
        pointer_global: global Atomic<*mut u8> "pointer" basics BASICS;
    }

    #[cfg(any(
        target_feature = "sm_90",
        not(any(target_arch = "amdgpu", target_arch = "nvptx64", target_arch = "spirv"))
    ))]
    mod wide_words {
        reach: Wide;
        i128_global: global Wide<i128> "i128" signed SIGNED => BASICS | set!(Add Max Xor);
        i128_shared: shared Wide<i128> "i128" signed set!(Load Store Swap CompareExchange Add);
        wide_complex_global: global Wide<Complex<f64>> "Complex<f64>"
            arithmetic ARITHMETIC & !FALLIBLE => set!(Swap Add);
    }

    #[cfg(not(target_arch = "spirv"))]
    mod halves {
        reach: Ptx;
        f16_global: global Atomic<f16> "f16" float FLOAT => FLOAT | BRIEF;
        f16_shared: shared Atomic<f16> "f16" float set!(CompareExchange Add);
        bf16_global: global Atomic<bf16> "bf16" float FLOAT => FLOAT | BRIEF;
        bf16_shared: shared Atomic<bf16> "bf16" float set!(Add);
        sum_f16x3_global: global AtomicSum<[f16; 3]> "AtomicSum<[f16; 3]>" sum SUM => set!(Add);
        sum_bf16x4_global: global AtomicSum<[bf16; 4]> "AtomicSum<[bf16; 4]>" sum SUM => set!(Add);
    }

    #[cfg(all(
        not(target_arch = "nvptx64"), any(not(target_arch = "spirv"), target_feature = "Int8")
    ))]
    mod packed {
        reach: SpirV;
        packed_u8_global: global Packed<u8> "Packed<u8>" unsigned UNSIGNED => UNSIGNED | BRIEF;
        packed_i16_global: global Packed<i16> "Packed<i16>" signed SIGNED => SIGNED | BRIEF;
        packed_f16_global: global Packed<f16> "Packed<f16>"
            float FLOAT => set!(Swap Add Mul Max Minimum Neg Abs) | BRIEF;
        packed_bf16_global: global Packed<bf16> "Packed<bf16>" float FLOAT => set!(Add Min);
    }

    #[cfg(any(not(target_arch = "spirv"), target_feature = "Int8"))]
    mod packed_samples {
        reach: Everywhere;
        packed_i8_shared: shared Packed<i8> "Packed<i8>" signed set!(CompareExchange Min Xor);
        packed_u16_global: global Packed<u16> "Packed<u16>" unsigned UNSIGNED => set!(Swap Add And);
    }

    #[cfg(not(any(
        target_feature = "Int8", target_feature = "Int64",
        target_feature = "GroupNonUniform"
    )))]
    mod sums {
        reach: Everywhere;
        sum_f32_global: global AtomicSum<f32> "AtomicSum<f32>" sum SUM;
        sum_f32_shared: shared AtomicSum<f32> "AtomicSum<f32>" sum SUM;
        sum_complex_global: global AtomicSum<Complex<f32>> "AtomicSum<Complex<f32>>"
            sum SUM => set!(Add);
        sum_f32x3_global: global AtomicSum<[f32; 3]> "AtomicSum<[f32; 3]>" sum SUM;
        sum_f32x4_global: global AtomicSum<[f32; 4]> "AtomicSum<[f32; 4]>" sum SUM => set!(Add);
        sum_f32_tile: tile AtomicSum<f32> "AtomicSum<f32>" Add set!(Add);
    }

    #[cfg(not(any(
        target_feature = "Int8", target_feature = "Int64", target_feature = "AtomicFloat32AddEXT"
    )))]
    mod subgroups {
        reach: Everywhere;
        locked_i32_global: global Locked<i32> "Locked<i32>"
            signed SIGNED & !FALLIBLE => set!(Load Store Swap Update Add Div) | BRIEF;
        locked_i32_shared: shared Locked<i32> "Locked<i32>" basics set!(Swap);
        u32_subgroup: subgroup Atomic<u32> "u32" aggregated_integer set!(Add Min Max Inc);
        f32_subgroup: subgroup Atomic<f32> "f32" aggregated_real set!(Add Min Max);
        sum_f32x3_subgroup: subgroup AtomicSum<[f32; 3]> "AtomicSum<[f32; 3]>"
            aggregated_sum set!(Add);
    }

    #[cfg(any(
        not(target_arch = "spirv"), all(target_feature = "Int64", target_feature = "GroupNonUniform")
    ))]
    mod long_subgroups {
        reach: Everywhere;
        i64_subgroup: subgroup Atomic<i64> "i64" aggregated_integer set!(Add Min Inc);
    }

    #[cfg(not(target_arch = "spirv"))]
    mod anywhere {
        reach: Ptx;
        u8_generic: generic Atomic<u8> "u8" unsigned set!(Store CompareExchange Or);
        u32_generic: generic Atomic<u32> "u32"
            unsigned set!(Load Store Swap CompareExchange Add Min Mul) | BRIEF;
        i64_generic: generic Atomic<i64> "i64" signed set!(Swap Max);
        f16_generic: generic Atomic<f16> "f16" float set!(Add);
        f32_generic: generic Atomic<f32> "f32" float set!(Add Max);
        sum_f32x4_generic: generic AtomicSum<[f32; 4]> "AtomicSum<[f32; 4]>" sum set!(Add);
    }
}
