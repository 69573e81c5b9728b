//! Builds this package's library for an AMD chip, unless `OMNATOMIC_TARGETS` names another target.

fn main() -> omnatomic_build::Result<()> {
    omnatomic_build::Kernels::new(".")
        .default_targets("gfx942")
        .embed()
}
