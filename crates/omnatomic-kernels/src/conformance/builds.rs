//! The committed images.

use super::{Op, family};
use crate::Image;

/// One build of the conformance kernels.
#[derive(Clone, Copy)]
pub struct Build {
    /// The chip or the capabilities that it is for.
    pub name: &'static str,
    /// The code.
    pub image: Image,
    ops: u32,
}

impl Build {
    /// Whether its kernels hold `op`, where their [`Subject`](super::Subject) has it.
    pub fn has(&self, op: Op) -> bool {
        family::holds(self.ops, op)
    }
}

macro_rules! build {
    ($name:literal, ptx, $ops:expr) => {
        Build { name: $name, image: Image::Ptx(include_str!(concat!("../../images/conformance.", $name, ".ptx"))), ops: $ops }
    };
    ($name:literal) => {
        Build { name: $name, image: Image::SpirV(include_bytes!(concat!("../../images/conformance.", $name, ".spv"))), ops: u32::MAX }
    };
}

/// The suite runs all of these that a device can.
pub static BUILDS: &[Build] = &[
    build!("sm_60", ptx, u32::MAX),
    build!("sm_90", ptx, family::SM_90),
    build!("base"),
    build!("float_add"),
    build!("subgroup"),
    build!("narrow"),
    build!("int64"),
    build!("float64"),
    build!("int64_subgroup"),
];
