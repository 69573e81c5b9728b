//! The device side of the conformance suite, for `omnatomic-check`.
//!
//! These kernels only carry out commands and report what came back; the host decides what to try
//! and what is right. Operation and form are chosen at run time, which keeps the images small.

#![no_std]
#![doc(hidden)]
#![cfg_attr(
    any(target_arch = "amdgpu", target_arch = "nvptx64"),
    feature(abi_gpu_kernel)
)]
#![cfg_attr(
    any(target_arch = "amdgpu", target_arch = "nvptx64", target_arch = "spirv"),
    allow(
        unused,
        reason = "each image holds some of the kernels, and none of the host's tables"
    )
)]

#[macro_use]
extern crate omnatomic_kernel;

#[macro_use]
mod command;
#[macro_use]
mod shape;
mod cell;
#[cfg(not(without = "atomics"))]
pub mod exact;
mod family;
#[cfg(any(
    not(target_arch = "spirv"),
    all(target_feature = "GroupNonUniform", not(target_feature = "Int64"))
))]
#[cfg(not(without = "atomics"))]
pub mod lanes;
#[cfg(not(without = "math"))]
pub mod math;
#[cfg(not(any(
    target_feature = "Int8",
    target_feature = "Int64",
    target_feature = "GroupNonUniform",
    target_feature = "AtomicFloat32AddEXT"
)))]
#[cfg(not(without = "atomics"))]
pub mod offsets;
#[cfg(not(any(
    target_feature = "Int8",
    target_feature = "Int64",
    target_feature = "GroupNonUniform",
    target_feature = "AtomicFloat32AddEXT"
)))]
#[cfg(not(without = "atomics"))]
pub mod ordering;
mod run;
mod sample;
mod sets;
mod subject;
#[cfg(not(without = "atomics"))]
pub mod table;
#[cfg(not(any(
    target_feature = "Int8",
    target_feature = "Int64",
    target_feature = "GroupNonUniform",
    target_feature = "AtomicFloat32AddEXT"
)))]
#[cfg(not(without = "atomics"))]
pub mod waiting;
#[cfg(not(target_arch = "spirv"))]
mod wide;

pub use command::{Command, Form, GROUP, Op, Outcome, TWIST, Words};
pub use sample::{Format, Kind, Newtype};
pub use subject::Place;

const ON_GPU: bool = cfg!(any(
    target_arch = "amdgpu",
    target_arch = "nvptx64",
    target_arch = "spirv"
));

#[cfg(target_arch = "amdgpu")]
#[unsafe(export_name = env!("SOURCES"))]
static SOURCES: u32 = 0;

on_host! {
    mod builds;
    pub use builds::{BUILDS, Build};
    pub use subject::{Reach, Subject, WIDE_ON_CPU};
    pub use table::subjects;
}
