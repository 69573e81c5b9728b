//! The table of committed images.

/// One file of `crates/omnatomic-kernels/images`.
pub(crate) struct Image {
    pub(crate) file: &'static str,
    /// Features of `omnatomic-kernels`.
    pub(crate) features: &'static [&'static str],
    pub(crate) target: Target,
    /// How many entry points it holds. rust-gpu can drop one without a word.
    pub(crate) entries: usize,
}

pub(crate) enum Target {
    /// The oldest chip, and the PTX version (83 is 8.3), which sets the oldest driver.
    Ptx { sm: u32, version: u32 },
    /// Capabilities and `ext:` extensions. A device must have them all to load the image.
    SpirV(&'static [&'static str]),
}

#[rustfmt::skip]
pub(crate) const IMAGES: &[Image] = &[
    Image { file: "conformance.sm_60.ptx", features: &["conformance"], target: Target::Ptx { sm: 60, version: 63 }, entries: 57 },
    Image { file: "conformance.sm_90.ptx", features: &["conformance"], target: Target::Ptx { sm: 90, version: 83 }, entries: 48 },
    Image { file: "conformance.base.spv", features: &["conformance"], target: Target::SpirV(&[]), entries: 22 },
    Image { file: "conformance.float_add.spv", features: &["conformance"], target: Target::SpirV(&["AtomicFloat32AddEXT", "ext:SPV_EXT_shader_atomic_float_add"]), entries: 6 },
    Image { file: "conformance.subgroup.spv", features: &["conformance"], target: Target::SpirV(&["GroupNonUniform", "GroupNonUniformBallot", "GroupNonUniformShuffle"]), entries: 5 },
    Image { file: "conformance.narrow.spv", features: &["conformance"], target: Target::SpirV(&["Int8", "Int16"]), entries: 6 },
    Image { file: "conformance.int64.spv", features: &["conformance"], target: Target::SpirV(&["Int64", "Int64Atomics"]), entries: 6 },
    Image { file: "conformance.float64.spv", features: &["conformance"], target: Target::SpirV(&["Int64", "Int64Atomics", "Float64"]), entries: 5 },
    Image { file: "conformance.int64_subgroup.spv", features: &["conformance"], target: Target::SpirV(&["Int64", "Int64Atomics", "GroupNonUniform", "GroupNonUniformBallot", "GroupNonUniformShuffle"]), entries: 1 },

    Image { file: "scatter.sm_60.ptx", features: &["scatter"], target: Target::Ptx { sm: 60, version: 63 }, entries: 1 },

    Image { file: "scatter.base.spv", features: &["scatter"], target: Target::SpirV(&[]), entries: 1 },
];
