//! Builds this package's library for each GPU in `OMNATOMIC_TARGETS`.

fn main() -> omnatomic_build::Result<()> {
    omnatomic_build::Kernels::new(".").embed()
}
