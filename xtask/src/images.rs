//! The table of committed images.

use std::collections::BTreeSet;

/// Each kernel crate's directory, and the files in its `images`.
pub(crate) const CRATES: [(&str, &[Image]); 2] = [
    ("crates/omnatomic-kernels", KERNELS),
    ("examples", EXAMPLES),
];

/// One committed file.
pub(crate) struct Image {
    pub(crate) file: &'static str,
    /// Features of its crate.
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

/// The features of a build that holds the kernels of all these images.
pub(crate) fn all_features(images: &[Image]) -> Vec<&'static str> {
    let features = images.iter().flat_map(|image| image.features);
    Vec::from_iter(BTreeSet::from_iter(features.copied()))
}

/// SPIR-V with subgroup aggregation, and these capabilities too.
macro_rules! aggregating {
    ($($capability:literal),*) => {
        Target::SpirV(&["GroupNonUniform", "GroupNonUniformBallot", "GroupNonUniformShuffle", $($capability),*])
    };
}

#[rustfmt::skip]
const KERNELS: &[Image] = &[
    Image { file: "bench.sm_60.ptx", features: &["bench"], target: Target::Ptx { sm: 60, version: 63 }, entries: 11 },
    Image { file: "bench.sm_70.ptx", features: &["bench"], target: Target::Ptx { sm: 70, version: 63 }, entries: 11 },
    Image { file: "bench.sm_90.ptx", features: &["bench"], target: Target::Ptx { sm: 90, version: 83 }, entries: 11 },
    Image { file: "bench.32.spv", features: &["bench"], target: aggregating!(), entries: 9 },
    Image { file: "bench.add-f32.spv", features: &["bench"], target: aggregating!("AtomicFloat32AddEXT", "ext:SPV_EXT_shader_atomic_float_add"), entries: 9 },
    Image { file: "bench.64.spv", features: &["bench"], target: aggregating!("Int64", "Int64Atomics", "Float64"), entries: 11 },
    Image { file: "bench.add-f64.spv", features: &["bench"], target: aggregating!("Int64", "Int64Atomics", "Float64", "AtomicFloat64AddEXT", "ext:SPV_EXT_shader_atomic_float_add"), entries: 11 },

    // The library writes the same PTX for sm_70 to sm_89.
    Image { file: "conformance.sm_60.ptx", features: &["conformance"], target: Target::Ptx { sm: 60, version: 63 }, entries: 63 },
    Image { file: "conformance.sm_70.ptx", features: &["conformance"], target: Target::Ptx { sm: 70, version: 63 }, entries: 63 },
    Image { file: "conformance.sm_90.ptx", features: &["conformance"], target: Target::Ptx { sm: 90, version: 83 }, entries: 57 },
    Image { file: "conformance.base.spv", features: &["conformance"], target: Target::SpirV(&[]), entries: 25 },
    Image { file: "conformance.float_add.spv", features: &["conformance-global"], target: Target::SpirV(&["AtomicFloat32AddEXT", "ext:SPV_EXT_shader_atomic_float_add"]), entries: 4 },
    Image { file: "conformance.float_add_shared.spv", features: &["conformance-shared"], target: Target::SpirV(&["AtomicFloat32AddEXT", "ext:SPV_EXT_shader_atomic_float_add"]), entries: 1 },
    Image { file: "conformance.float_add_tile.spv", features: &["conformance-tile"], target: Target::SpirV(&["AtomicFloat32AddEXT", "ext:SPV_EXT_shader_atomic_float_add"]), entries: 1 },
    Image { file: "conformance.subgroup.spv", features: &["conformance"], target: aggregating!(), entries: 6 },
    Image { file: "conformance.narrow.spv", features: &["conformance"], target: Target::SpirV(&["Int8", "Int16"]), entries: 6 },
    Image { file: "conformance.int64.spv", features: &["conformance-global"], target: Target::SpirV(&["Int64", "Int64Atomics"]), entries: 4 },
    Image { file: "conformance.int64_shared.spv", features: &["conformance-shared"], target: Target::SpirV(&["Int64", "Int64Atomics"]), entries: 3 },
    Image { file: "conformance.float64.spv", features: &["conformance-global"], target: Target::SpirV(&["Int64", "Int64Atomics", "Float64"]), entries: 4 },
    Image { file: "conformance.float64_shared.spv", features: &["conformance-shared"], target: Target::SpirV(&["Int64", "Int64Atomics", "Float64"]), entries: 2 },
    Image { file: "conformance.float64_add.spv", features: &["conformance-global"], target: Target::SpirV(&["Int64", "Int64Atomics", "Float64", "AtomicFloat64AddEXT", "ext:SPV_EXT_shader_atomic_float_add"]), entries: 1 },
    Image { file: "conformance.int64_subgroup.spv", features: &["conformance"], target: aggregating!("Int64", "Int64Atomics"), entries: 1 },

    // Drivers compile old PTX for new chips. sm_70 adds `match`, and sm_90 the vector add. A driver compiles
    // a whole module at once, so the sums have theirs to themselves.
    Image { file: "scatter.sm_60.ptx", features: &["scatter-general"], target: Target::Ptx { sm: 60, version: 63 }, entries: 25 },
    Image { file: "scatter.sums.sm_70.ptx", features: &["scatter-sums"], target: Target::Ptx { sm: 70, version: 63 }, entries: 7 },
    Image { file: "scatter.items.sm_70.ptx", features: &["scatter-items", "scatter-whole-tile"], target: Target::Ptx { sm: 70, version: 63 }, entries: 12 },
    Image { file: "scatter.32.sm_70.ptx", features: &["scatter-32"], target: Target::Ptx { sm: 70, version: 63 }, entries: 9 },
    Image { file: "scatter.64.sm_70.ptx", features: &["scatter-64"], target: Target::Ptx { sm: 70, version: 63 }, entries: 9 },
    Image { file: "scatter.vectors.sm_90.ptx", features: &["scatter-vectors"], target: Target::Ptx { sm: 90, version: 81 }, entries: 3 },
    // The validation layers add up the workgroup memory of a whole module, so none has over 32 KiB.
    Image { file: "scatter.survey.spv", features: &["scatter-survey"], target: aggregating!(), entries: 1 },
    Image { file: "scatter.whole-tile.spv", features: &["scatter-whole-tile", "scatter-shared-add"], target: aggregating!("Int64", "Int64Atomics", "Float64", "AtomicFloat64AddEXT", "ext:SPV_EXT_shader_atomic_float_add"), entries: 6 },
    Image { file: "scatter.32.spv", features: &["scatter-common", "scatter-32", "scatter-fixed-point"], target: aggregating!(), entries: 16 },
    Image { file: "scatter.i64.spv", features: &["scatter-i64"], target: aggregating!("Int64", "Int64Atomics"), entries: 7 },
    Image { file: "scatter.f64.spv", features: &["scatter-f64"], target: aggregating!("Int64", "Int64Atomics", "Float64"), entries: 2 },
    Image { file: "scatter.tiles-64.spv", features: &["scatter-tiles-64"], target: aggregating!("Int64", "Int64Atomics", "Float64"), entries: 6 },
    Image { file: "scatter.shared-add.spv", features: &["scatter-add-f64", "scatter-items", "scatter-shared-add"], target: aggregating!("Int64", "Int64Atomics", "Float64", "AtomicFloat64AddEXT", "ext:SPV_EXT_shader_atomic_float_add"), entries: 7 },
    Image { file: "scatter.add-f64.spv", features: &["scatter-add-f64", "scatter-finish-sum"], target: aggregating!("Int64", "Int64Atomics", "Float64", "AtomicFloat64AddEXT", "ext:SPV_EXT_shader_atomic_float_add"), entries: 2 },
    Image { file: "planned.sums.sm_60.ptx", features: &["planned-sums"], target: Target::Ptx { sm: 60, version: 63 }, entries: 19 },
    Image { file: "planned.32.sm_60.ptx", features: &["planned-32"], target: Target::Ptx { sm: 60, version: 63 }, entries: 7 },
    Image { file: "planned.64.sm_60.ptx", features: &["planned-i64", "planned-f64"], target: Target::Ptx { sm: 60, version: 63 }, entries: 8 },
    Image { file: "planned.32.spv", features: &["planned-sums", "planned-32"], target: Target::SpirV(&[]), entries: 26 },
    Image { file: "planned.i64.spv", features: &["planned-i64"], target: Target::SpirV(&["Int64"]), entries: 1 },
    Image { file: "planned.f64.spv", features: &["planned-f64"], target: Target::SpirV(&["Int64", "Float64"]), entries: 7 },
];

#[rustfmt::skip]
const EXAMPLES: &[Image] = &[
    Image { file: "examples.sm_60.ptx", features: &["film", "graph-layer", "hash-map", "hash-table", "particle-to-grid", "scan", "signatures"], target: Target::Ptx { sm: 60, version: 63 }, entries: 15 },
    Image { file: "film.spv", features: &["film"], target: Target::SpirV(&[]), entries: 2 },
    Image { file: "graph_layer.spv", features: &["graph-layer"], target: Target::SpirV(&["Int16"]), entries: 2 },
    Image { file: "hash_map.spv", features: &["hash-map"], target: Target::SpirV(&["Int64", "Int64Atomics"]), entries: 2 },
    Image { file: "hash_table.spv", features: &["hash-table"], target: aggregating!("Int64", "Int64Atomics"), entries: 1 },
    Image { file: "particle_to_grid.spv", features: &["particle-to-grid"], target: aggregating!("AtomicFloat32AddEXT", "ext:SPV_EXT_shader_atomic_float_add"), entries: 2 },
    Image { file: "scan.spv", features: &["scan"], target: aggregating!(), entries: 1 },
    Image { file: "signatures.spv", features: &["signatures"], target: Target::SpirV(&[]), entries: 5 },
];
