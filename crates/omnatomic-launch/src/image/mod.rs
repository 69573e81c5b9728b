//! Reads from an image which kernels it holds and what it needs of a device.

pub(crate) mod float_controls;
mod ptx;
pub(crate) mod spirv;

use crate::{Error, Image, Result, Target};
use std::collections::HashMap;

pub(crate) struct Manifest {
    /// Each kernel's name, and the entry point's, to which rust-gpu adds the module path.
    pub(crate) entries: HashMap<String, String>,
    /// The least device that runs the image.
    needs: Target,
}

/// The image's bytes, if it is the kind of code that `target` runs.
pub(crate) fn code_for(image: Image, target: &Target) -> Option<&'static [u8]> {
    match (image, target) {
        (Image::Ptx(text), Target::Ptx { .. }) => Some(text.as_bytes()),
        (Image::SpirV(bytes), Target::SpirV { .. }) => Some(bytes),
        _ => None,
    }
}

impl Manifest {
    pub(crate) fn read(image: Image) -> Result<Self> {
        match image {
            Image::Ptx(text) => ptx::read(text)
                .ok_or_else(|| Error::Invalid("the PTX has no .version or .target".into())),
            Image::SpirV(bytes) => spirv::read(bytes),
            _ => Err(Error::Unsupported("unknown kind of image".into())),
        }
    }

    /// What the image needs and `device` does not have.
    pub(crate) fn lacking(&self, device: &Target) -> Option<String> {
        match (&self.needs, device) {
            (Target::Ptx { sm, .. }, Target::Ptx { sm: has, .. }) if sm > has => {
                Some(format!("compute capability {}.{}", sm / 10, sm % 10))
            }
            (Target::Ptx { version, .. }, Target::Ptx { version: has, .. }) if version > has => {
                Some(format!(
                    "a driver that reads PTX {}.{}",
                    version / 10,
                    version % 10
                ))
            }
            (Target::SpirV { features }, Target::SpirV { features: has })
                if !features.is_subset(has) =>
            {
                Some(
                    features
                        .difference(has)
                        .copied()
                        .collect::<Vec<_>>()
                        .join(", "),
                )
            }
            _ => None,
        }
    }
}
