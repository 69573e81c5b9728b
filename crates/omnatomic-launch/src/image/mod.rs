//! Reads from an image which kernels it holds and what it needs of a device.

mod amdgpu;
mod ptx;
pub(crate) mod spirv;

use crate::{Entry, Error, Image, Info, Result, Target};
use std::collections::{HashMap, HashSet};

/// What an image and its kernels need.
pub(crate) struct Manifest {
    /// The least device that runs the image.
    needs: Target,
    /// What each kernel takes. Only AMD's code objects list that.
    arguments: HashMap<String, Vec<amdgpu::Argument>>,
    /// The signature that `kernel!` recorded for each.
    signatures: HashMap<String, u32>,
    /// What each kernel of a SPIR-V module does.
    pub(crate) usages: HashMap<String, spirv::Usage>,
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

/// The kernels that an image holds.
pub(crate) fn kernel_names(image: Image) -> Result<HashSet<String>> {
    match image {
        Image::Ptx(text) => ptx::needs(text).map(|_| ptx::kernel_names(text)),
        Image::SpirV(bytes) => spirv::kernel_names(bytes),
        _ => Ok(Manifest::read(image)?.arguments.into_keys().collect()),
    }
}

impl Manifest {
    pub(crate) fn read(image: Image) -> Result<Self> {
        let mut arguments = HashMap::new();
        let mut usages = HashMap::new();
        let signatures;
        let needs = match image {
            Image::Ptx(text) => {
                signatures = ptx::signatures(text);
                ptx::needs(text)?
            }
            Image::SpirV(bytes) => {
                let module = spirv::Module::parse(bytes)?;
                usages = spirv::usages(&module, spirv::lengths::Rounded::Narrow);
                signatures = (usages.iter())
                    .filter_map(|(name, usage)| Some((name.clone(), usage.signature?)))
                    .collect();
                let features = spirv::features(&module);
                Target::SpirV { features }
            }
            Image::AmdGpu(bytes) => {
                let malformed =
                    || Error::Invalid("the image is not a whole AMD code object".into());
                let object = amdgpu::read(bytes).ok_or_else(malformed)?;
                arguments = object.kernels;
                signatures = object.signatures;
                object.needs
            }
            _ => return Err(Error::Unsupported("unknown kind of image".into())),
        };
        Ok(Self {
            needs,
            arguments,
            signatures,
            usages,
        })
    }

    /// Refuses a name that two kernels have. Only rust-gpu builds those, if they are in different modules.
    pub(crate) fn check_name(&self, kernel: &str) -> Result<()> {
        match self.usages.get(kernel) {
            Some(spirv::Usage {
                path,
                namesake: Some(other),
                ..
            }) => Err(Error::Invalid(format!(
                "the kernels {path} and {other} have one name, and a launch finds a kernel by that \
                 alone: rename one"
            ))),
            _ => Ok(()),
        }
    }

    /// Refuses a safe launch of a kernel that was not built from the declaration of `entry`.
    pub(crate) fn check_signature(&self, entry: &Entry, device: &Info) -> Result<()> {
        let name = entry.name;
        let id = &device.id;
        match (entry.signature, self.signatures.get(name)) {
            (Some(wanted), Some(&found)) if wanted != found => Err(Error::Invalid(format!(
                "the image of {name} for {id} was built from another signature: build it again from \
                 this source, with types that have one size on every target, as `usize` has not"
            ))),
            (Some(_), None) => Err(Error::Invalid(format!(
                "the image of {name} for {id} records no signature: build it again with `kernel!`, \
                 and with omnatomic-kernel's default feature `safe-launch`"
            ))),
            _ => Ok(()),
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
        if let Some(cause) = device.drops_orderings
            && self.usages.get(kernel).is_some_and(|usage| usage.orders)
        {
            return Some(format!(
                "memory orderings: {cause}, and {kernel} acquires or \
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
