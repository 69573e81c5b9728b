//! For the tests' controls, which must fail.

use omnatomic_examples::IMAGES;
use omnatomic_launch::{Device, Image};
use omnatomic_ptx_interpreter::Interpreter;

/// The PTX interpreter, and its image with `edit` applied to it.
pub(crate) fn miscompiled(edit: impl FnOnce(&str) -> String) -> (Device, [Image; 1]) {
    let ptx = IMAGES.iter().find_map(|image| match image {
        Image::Ptx(text) => Some(text),
        _ => None,
    });
    let image = Image::Ptx(edit(ptx.unwrap()).leak());
    (Interpreter::default().device(), [image])
}
