//! Builds this package's library for wgpu, unless `OMNATOMIC_TARGETS` names another target.

fn main() -> omnatomic_build::Result<()> {
    omnatomic_build::Kernels::new(".")
        .default_targets("wgpu")
        .embed()
}
