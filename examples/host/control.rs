//! For the tests' controls, which must fail.

use omnatomic_examples::IMAGES;
use omnatomic_launch::{Device, Image, Images};
use omnatomic_ptx_interpreter::Interpreter;

/// The PTX interpreter, and its image with `edit` applied to it.
pub(crate) fn miscompiled(edit: impl FnOnce(&str) -> String) -> (Device, &'static Images) {
    let ptx = IMAGES.iter().find_map(|image| match image {
        Image::Ptx(text) => Some(text),
        _ => None,
    });
    let image = Image::Ptx(edit(ptx.unwrap()).leak());
    // SAFETY: the interpreter checks every instruction and every address, and runs on one thread.
    let images = unsafe { Images::new(vec![image].leak()) };
    (Interpreter::default().device(), images)
}
