//! Sets `SOURCES`, by which a program knows the AMD code object that was built from this crate.

fn main() -> std::io::Result<()> {
    omnatomic_installed::name_sources(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"))
}
