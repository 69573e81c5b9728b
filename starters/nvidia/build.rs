//! Builds this package's library for an NVIDIA chip, unless `OMNATOMIC_TARGETS` names another target.

fn main() -> omnatomic_build::Result<()> {
    omnatomic_build::Kernels::new(".")
        .default_targets("sm_70")
        .embed()
}
