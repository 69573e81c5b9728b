//! The table of committed images.

use std::collections::BTreeSet;

/// A kernel crate, and the files in its `images`.
pub(crate) struct Crate {
    pub(crate) dir: &'static str,
    pub(crate) images: &'static [Image],
}

#[rustfmt::skip]
pub(crate) const CRATES: &[Crate] = &[
    Crate { dir: "bench/kernels", images: BENCH },
    Crate { dir: "crates/omnatomic-check/kernels", images: CONFORMANCE },
    Crate { dir: "crates/omnatomic-scatter-kernels", images: SCATTER },
    Crate { dir: "examples", images: EXAMPLES },
    Crate { dir: "examples/mpm", images: MPM },
];

impl Crate {
    /// The parts that other images hold and this one does not.
    pub(crate) fn left_out_of(&self, image: &Image) -> Vec<&'static str> {
        let all = BTreeSet::from_iter(self.images.iter().flat_map(|image| image.parts).copied());
        Vec::from_iter(all.into_iter().filter(|part| !image.parts.contains(part)))
    }
}

/// One committed file.
pub(crate) struct Image {
    pub(crate) file: &'static str,
    /// What it holds of the code under `#[cfg(not(without = "part"))]`.
    pub(crate) parts: &'static [&'static str],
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

/// SPIR-V with subgroup aggregation, and these capabilities too.
macro_rules! aggregating {
    ($($capability:literal),*) => {
        Target::SpirV(&["GroupNonUniform", "GroupNonUniformBallot", "GroupNonUniformShuffle", $($capability),*])
    };
}

#[rustfmt::skip]
const BENCH: &[Image] = &[
    Image { file: "bench.sm_60.ptx", parts: &[], target: Target::Ptx { sm: 60, version: 63 }, entries: 11 },
    Image { file: "bench.sm_70.ptx", parts: &[], target: Target::Ptx { sm: 70, version: 63 }, entries: 11 },
    Image { file: "bench.sm_90.ptx", parts: &[], target: Target::Ptx { sm: 90, version: 83 }, entries: 11 },
    Image { file: "bench.32.spv", parts: &[], target: aggregating!(), entries: 9 },
    Image { file: "bench.add-f32.spv", parts: &[], target: aggregating!("AtomicFloat32AddEXT", "ext:SPV_EXT_shader_atomic_float_add"), entries: 9 },
    Image { file: "bench.64.spv", parts: &[], target: aggregating!("Int64", "Int64Atomics", "Float64"), entries: 11 },
    Image { file: "bench.add-f64.spv", parts: &[], target: aggregating!("Int64", "Int64Atomics", "Float64", "AtomicFloat64AddEXT", "ext:SPV_EXT_shader_atomic_float_add"), entries: 11 },
];

#[rustfmt::skip]
const CONFORMANCE: &[Image] = &[
    // The library writes the same PTX for sm_70 to sm_89.
    Image { file: "conformance.sm_60.ptx", parts: &["atomics", "global", "shared", "tile"], target: Target::Ptx { sm: 60, version: 63 }, entries: 63 },
    Image { file: "conformance.sm_70.ptx", parts: &["atomics", "global", "shared", "tile"], target: Target::Ptx { sm: 70, version: 63 }, entries: 63 },
    Image { file: "conformance.sm_90.ptx", parts: &["atomics", "global", "shared", "tile"], target: Target::Ptx { sm: 90, version: 83 }, entries: 57 },
    Image { file: "conformance.base.spv", parts: &["atomics", "global", "shared", "tile"], target: Target::SpirV(&[]), entries: 25 },
    Image { file: "conformance.float_add.spv", parts: &["atomics", "global"], target: Target::SpirV(&["AtomicFloat32AddEXT", "ext:SPV_EXT_shader_atomic_float_add"]), entries: 4 },
    Image { file: "conformance.float_add_shared.spv", parts: &["atomics", "shared"], target: Target::SpirV(&["AtomicFloat32AddEXT", "ext:SPV_EXT_shader_atomic_float_add"]), entries: 1 },
    Image { file: "conformance.float_add_tile.spv", parts: &["atomics", "tile"], target: Target::SpirV(&["AtomicFloat32AddEXT", "ext:SPV_EXT_shader_atomic_float_add"]), entries: 1 },
    Image { file: "conformance.subgroup.spv", parts: &["atomics", "global", "shared", "tile"], target: aggregating!(), entries: 6 },
    Image { file: "conformance.narrow.spv", parts: &["atomics", "global", "shared", "tile"], target: Target::SpirV(&["Int8", "Int16"]), entries: 6 },
    Image { file: "conformance.int64.spv", parts: &["atomics", "global"], target: Target::SpirV(&["Int64", "Int64Atomics"]), entries: 4 },
    Image { file: "conformance.int64_shared.spv", parts: &["atomics", "shared"], target: Target::SpirV(&["Int64", "Int64Atomics"]), entries: 3 },
    Image { file: "conformance.float64.spv", parts: &["atomics", "global"], target: Target::SpirV(&["Int64", "Int64Atomics", "Float64"]), entries: 4 },
    Image { file: "conformance.float64_shared.spv", parts: &["atomics", "shared"], target: Target::SpirV(&["Int64", "Int64Atomics", "Float64"]), entries: 2 },
    Image { file: "conformance.float64_add.spv", parts: &["atomics", "global"], target: Target::SpirV(&["Int64", "Int64Atomics", "Float64", "AtomicFloat64AddEXT", "ext:SPV_EXT_shader_atomic_float_add"]), entries: 1 },
    Image { file: "conformance.int64_subgroup.spv", parts: &["atomics", "global", "shared", "tile"], target: aggregating!("Int64", "Int64Atomics"), entries: 1 },
    Image { file: "conformance.math.sm_60.ptx", parts: &["math"], target: Target::Ptx { sm: 60, version: 63 }, entries: 2 },
    Image { file: "conformance.math.spv", parts: &["math"], target: Target::SpirV(&[]), entries: 1 },
    Image { file: "conformance.math_float64.spv", parts: &["math"], target: Target::SpirV(&["Float64"]), entries: 1 },
];

#[rustfmt::skip]
const SCATTER: &[Image] = &[
    // Drivers compile old PTX for new chips. sm_70 adds `match`, and sm_90 the vector add. A driver compiles
    // a whole module at once, so the sums have theirs to themselves.
    Image { file: "scatter.sm_60.ptx", parts: &["scatter-common", "scatter-survey", "scatter-add-f64", "scatter-finish-sum", "scatter-32", "scatter-product-f32", "scatter-i64", "scatter-f64", "scatter-mean-f64", "scatter-tiles-64"], target: Target::Ptx { sm: 60, version: 63 }, entries: 27 },
    Image { file: "scatter.sums.sm_70.ptx", parts: &["scatter-common", "scatter-survey", "scatter-add-f64", "scatter-finish-sum"], target: Target::Ptx { sm: 70, version: 63 }, entries: 7 },
    Image { file: "scatter.items.sm_70.ptx", parts: &["scatter-items", "scatter-whole-tile"], target: Target::Ptx { sm: 70, version: 63 }, entries: 12 },
    Image { file: "scatter.32.sm_70.ptx", parts: &["scatter-32", "scatter-product-f32"], target: Target::Ptx { sm: 70, version: 63 }, entries: 9 },
    Image { file: "scatter.64.sm_70.ptx", parts: &["scatter-i64", "scatter-f64", "scatter-mean-f64", "scatter-tiles-64"], target: Target::Ptx { sm: 70, version: 63 }, entries: 11 },
    Image { file: "scatter.vectors.sm_90.ptx", parts: &["scatter-vectors"], target: Target::Ptx { sm: 90, version: 81 }, entries: 3 },
    // The validation layers add up the workgroup memory of a whole module, so none has over 32 KiB.
    Image { file: "scatter.survey.spv", parts: &["scatter-survey"], target: aggregating!(), entries: 1 },
    Image { file: "scatter.whole-tile.spv", parts: &["scatter-whole-tile", "scatter-shared-add"], target: aggregating!("Int64", "Int64Atomics", "Float64", "AtomicFloat64AddEXT", "ext:SPV_EXT_shader_atomic_float_add"), entries: 6 },
    Image { file: "scatter.32.spv", parts: &["scatter-common", "scatter-32", "scatter-fixed-point"], target: aggregating!(), entries: 14 },
    Image { file: "scatter.product-f32.spv", parts: &["scatter-product-f32"], target: aggregating!(), entries: 2 },
    Image { file: "scatter.i64.spv", parts: &["scatter-i64"], target: aggregating!("Int64", "Int64Atomics"), entries: 7 },
    Image { file: "scatter.f64.spv", parts: &["scatter-f64"], target: aggregating!("Int64", "Int64Atomics", "Float64"), entries: 2 },
    Image { file: "scatter.tiles-64.spv", parts: &["scatter-tiles-64"], target: aggregating!("Int64", "Int64Atomics", "Float64"), entries: 6 },
    Image { file: "scatter.shared-add.spv", parts: &["scatter-add-f64", "scatter-items", "scatter-shared-add"], target: aggregating!("Int64", "Int64Atomics", "Float64", "AtomicFloat64AddEXT", "ext:SPV_EXT_shader_atomic_float_add"), entries: 7 },
    Image { file: "scatter.add-f64.spv", parts: &["scatter-add-f64", "scatter-finish-sum", "scatter-mean-f64"], target: aggregating!("Int64", "Int64Atomics", "Float64", "AtomicFloat64AddEXT", "ext:SPV_EXT_shader_atomic_float_add"), entries: 4 },
    Image { file: "planned.sums.sm_60.ptx", parts: &["planned-sums"], target: Target::Ptx { sm: 60, version: 63 }, entries: 19 },
    Image { file: "planned.32.sm_60.ptx", parts: &["planned-32"], target: Target::Ptx { sm: 60, version: 63 }, entries: 7 },
    Image { file: "planned.64.sm_60.ptx", parts: &["planned-i64", "planned-f64"], target: Target::Ptx { sm: 60, version: 63 }, entries: 10 },
    Image { file: "planned.32.spv", parts: &["planned-sums", "planned-32"], target: Target::SpirV(&[]), entries: 26 },
    Image { file: "planned.i64.spv", parts: &["planned-i64"], target: Target::SpirV(&["Int64"]), entries: 1 },
    Image { file: "planned.f64.spv", parts: &["planned-f64"], target: Target::SpirV(&["Int64", "Float64"]), entries: 9 },
];

#[rustfmt::skip]
const EXAMPLES: &[Image] = &[
    Image { file: "examples.sm_60.ptx", parts: &["film", "graph-layer", "hash-map", "hash-table", "particle-to-grid", "scan", "signatures"], target: Target::Ptx { sm: 60, version: 63 }, entries: 16 },
    Image { file: "film.spv", parts: &["film"], target: Target::SpirV(&[]), entries: 2 },
    Image { file: "graph_layer.spv", parts: &["graph-layer"], target: Target::SpirV(&["Int16"]), entries: 2 },
    Image { file: "hash_map.spv", parts: &["hash-map"], target: Target::SpirV(&["Int64", "Int64Atomics"]), entries: 2 },
    Image { file: "hash_table.spv", parts: &["hash-table"], target: aggregating!("Int64", "Int64Atomics"), entries: 1 },
    Image { file: "particle_to_grid.spv", parts: &["particle-to-grid"], target: aggregating!("AtomicFloat32AddEXT", "ext:SPV_EXT_shader_atomic_float_add"), entries: 2 },
    Image { file: "scan.spv", parts: &["scan"], target: aggregating!(), entries: 1 },
    Image { file: "signatures.spv", parts: &["signatures"], target: Target::SpirV(&[]), entries: 6 },
];

#[rustfmt::skip]
const MPM: &[Image] = &[
    Image { file: "mpm.sm_60.ptx", parts: &[], target: Target::Ptx { sm: 60, version: 63 }, entries: 6 },
    Image { file: "mpm.float_add.spv", parts: &[], target: Target::SpirV(&["AtomicFloat32AddEXT", "ext:SPV_EXT_shader_atomic_float_add"]), entries: 6 },
    Image { file: "mpm.spv", parts: &[], target: Target::SpirV(&[]), entries: 6 },
];
