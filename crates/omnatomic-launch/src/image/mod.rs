//! Reads from an image which kernels it holds and what it needs of a device.

mod amdgpu;
pub(crate) mod float_controls;
mod ptx;
pub(crate) mod spirv;

use crate::{Entry, Error, Image, Info, Result, Target};
use std::collections::HashMap;

pub(crate) struct Manifest {
    /// Each kernel's name, and the entry point's, to which rust-gpu adds the module path.
    pub(crate) entries: HashMap<String, String>,
    /// The least device that runs the image.
    needs: Target,
    /// What each kernel takes. Only AMD's code objects list that.
    arguments: HashMap<String, Vec<amdgpu::Argument>>,
    /// What each kernel of a SPIR-V module does.
    pub(crate) spirv: HashMap<String, spirv::Usage>,
}

/// The image itself, or the code object that it finds for the device's chip.
pub(crate) fn resolve(image: Image, target: &Target) -> Result<Image> {
    match (image, target) {
        (Image::AmdGpuFor(find), Target::AmdGpu { chip, .. }) => find(chip)
            .map(Image::AmdGpu)
            .map_err(|why| Error::Unsupported(why.into())),
        _ => Ok(image),
    }
}

/// The image's bytes, if it is the kind of code that `target` runs.
pub(crate) fn code_for(image: Image, target: &Target) -> Option<&'static [u8]> {
    match (image, target) {
        (Image::Ptx(text), Target::Ptx { .. }) => Some(text.as_bytes()),
        (Image::SpirV(bytes), Target::SpirV { .. }) => Some(bytes),
        (Image::AmdGpu(bytes), Target::AmdGpu { .. }) => Some(bytes),
        _ => None,
    }
}

impl Manifest {
    fn new(needs: Target) -> Self {
        Self {
            entries: HashMap::new(),
            needs,
            arguments: HashMap::new(),
            spirv: HashMap::new(),
        }
    }

    pub(crate) fn read(image: Image) -> Result<Self> {
        match image {
            Image::Ptx(text) => ptx::read(text)
                .ok_or_else(|| Error::Invalid("the PTX has no .version or .target".into())),
            Image::SpirV(bytes) => spirv::read(bytes),
            Image::AmdGpu(bytes) => amdgpu::read(bytes)
                .ok_or_else(|| Error::Invalid("the image is not a whole AMD code object".into())),
            _ => Err(Error::Unsupported("unknown kind of image".into())),
        }
    }

    /// Refuses a kernel whose arguments are known not to be those of `entry`.
    pub(crate) fn check_arguments(&self, entry: &Entry) -> Result<()> {
        match self.arguments.get(entry.name) {
            Some(arguments) if !amdgpu::takes(arguments, entry) => Err(Error::Invalid(format!(
                "{} takes {arguments:?} in its code object, not {} bytes of parameters by value \
                 and {} buffers: define it with `kernel!`",
                entry.name, entry.params_bytes, entry.buffers
            ))),
            _ => Ok(()),
        }
    }

    /// What the image or this kernel of it needs, and `device` does not have.
    pub(crate) fn lacking(&self, kernel: &str, device: &Info) -> Option<String> {
        if device.drops_orderings && self.spirv.get(kernel).is_some_and(|usage| usage.orders) {
            return Some(format!(
                "memory orderings: MoltenVK makes every atomic `Relaxed`, and {kernel} acquires or \
                 releases, as `Locked` does. Use `Relaxed` cells and `workgroup::barrier`, or another device"
            ));
        }
        match (&self.needs, &device.target) {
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
            (Target::AmdGpu { chip, .. }, Target::AmdGpu { chip: has, .. }) if chip != has => {
                Some(format!("a code object for {has}: this one is for {chip}"))
            }
            (Target::AmdGpu { version, .. }, Target::AmdGpu { version: has, .. })
                if version > has =>
            {
                Some(format!(
                    "a ROCm that loads code objects of version {version}"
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
