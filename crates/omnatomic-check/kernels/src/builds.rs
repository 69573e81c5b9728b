//! The committed images.

use super::sets;
use omnatomic_kernel::Image;

const INSTALLED: Image = Image::AmdGpuFor(|chip| omnatomic_installed::find(chip, env!("SOURCES")));

/// One build of the conformance kernels.
#[derive(Clone, Copy)]
pub struct Build {
    /// The chip or the capabilities that it is for.
    pub name: &'static str,
    /// The code.
    pub image: Image,
    /// The operations that it may hold.
    pub(super) ops: u32,
}

macro_rules! build {
    ($name:literal, ptx, $ops:expr) => {
        build!($name, Ptx, include_str, ".ptx", $ops)
    };
    ($name:literal) => {
        build!($name, SpirV, include_bytes, ".spv", u32::MAX)
    };
    ($name:literal, $kind:ident, $include:ident, $extension:literal, $ops:expr) => {
        Build {
            name: $name,
            image: Image::$kind($include!(concat!("../images/conformance.", $name, $extension))),
            ops: $ops,
        }
    };
}

/// The suite runs all of these that a device can.
pub static BUILDS: &[Build] = &[
    build!("sm_60", ptx, u32::MAX),
    build!("sm_70", ptx, u32::MAX),
    build!("sm_90", ptx, sets::SM_90),
    Build {
        name: "amdgpu",
        image: INSTALLED,
        ops: u32::MAX,
    },
    build!("base"),
    build!("float_add"),
    build!("float_add_shared"),
    build!("float_add_tile"),
    build!("subgroup"),
    build!("narrow"),
    build!("int64"),
    build!("int64_shared"),
    build!("float64"),
    build!("float64_shared"),
    build!("float64_add"),
    build!("int64_subgroup"),
    build!("math.sm_60", ptx, 0),
    build!("math"),
    build!("math_float64"),
];
