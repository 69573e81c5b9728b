//! Directories, and running other programs.

use std::path::Path;

pub use omnatomic_build::shell::{cache, output};

/// The root of the checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .expect("a rig lies two folders down")
}
