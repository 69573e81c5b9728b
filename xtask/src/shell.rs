//! Directories, and running other programs.

use std::path::Path;

pub(crate) use omnatomic_build::shell::{cache, output};

/// The root of the checkout.
pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("xtask lies in the workspace")
}
