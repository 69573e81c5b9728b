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
    Image { file: "scatter.sm_60.ptx", features: &["scatter"], target: Target::Ptx { sm: 60, version: 63 }, entries: 1 },

    Image { file: "scatter.base.spv", features: &["scatter"], target: Target::SpirV(&[]), entries: 1 },
];
