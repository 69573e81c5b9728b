//! The images that a device has been offered, and the choice of one for each kernel.

use crate::connection::Connection;
use crate::driver::Handle;
use crate::image::{self, Manifest, spirv};
use crate::{Entry, Error, Image, Info, Result, Target};
use std::collections::{HashMap, HashSet, hash_map};
use std::sync::Arc;

/// By the address and length of the image.
#[derive(Default)]
pub(crate) struct Modules(HashMap<(usize, usize), Module>);

struct Module {
    names: HashSet<String>,
    /// Read when one of its kernels is first asked for, since that takes the whole image.
    manifest: Option<Manifest>,
    loaded: Option<Handle>,
    kernels: HashMap<&'static str, Prepared>,
}

/// A kernel that the driver has ready.
#[derive(Clone, Debug)]
pub(crate) struct Prepared {
    pub(crate) handle: Handle,
    /// For each buffer, whether its elements are whole words, and so may end in its padding.
    pub(crate) takes_words: Arc<[bool]>,
}

impl Modules {
    /// Prepares `entry` from the first of `images` that holds it and that the device can run.
    pub(crate) fn prepare(
        &mut self,
        connection: &mut Connection,
        device: &Info,
        images: &[Image],
        entry: &Entry,
    ) -> Result<Prepared> {
        if device.target == Target::Cpu {
            return Prepared::new(connection, 0, entry, None);
        }
        let mut lacks = None;
        for &image in images {
            let image = image::resolve(image, &device.target)?;
            let Some(code) = image::code_for(image, &device.target) else {
                continue;
            };
            let module = match self.0.entry((code.as_ptr().addr(), code.len())) {
                hash_map::Entry::Occupied(known) => known.into_mut(),
                hash_map::Entry::Vacant(new) => new.insert(Module::new(image)?),
            };
            if module.names.contains(entry.name) {
                let manifest = or_try_insert(&mut module.manifest, || Manifest::read(image))?;
                manifest.check_name(entry.name)?;
                lacks = manifest.lacking(entry.name, device);
                if lacks.is_some() {
                    continue;
                }
                manifest.check_signature(entry, device)?;
                if let Some(kernel) = module.kernels.get(entry.name) {
                    return Ok(kernel.clone());
                }
                manifest.check_arguments(entry)?;
                let load = || connection.call(|backend| backend.load(image));
                let loaded = *or_try_insert(&mut module.loaded, load)?;
                let usage = manifest.usages.get(entry.name);
                let kernel = Prepared::new(connection, loaded, entry, usage)?;
                module.kernels.insert(entry.name, kernel.clone());
                return Ok(kernel);
            }
        }
        Err(Error::Unsupported(match lacks {
            Some(what) => format!("{} lacks {what}", device.id),
            None => format!("{} was not built for {}", entry.name, device.id),
        }))
    }
}

impl Module {
    fn new(image: Image) -> Result<Self> {
        Ok(Self {
            names: image::kernel_names(image)?,
            manifest: None,
            loaded: None,
            kernels: HashMap::new(),
        })
    }
}

impl Prepared {
    fn new(
        connection: &mut Connection,
        module: Handle,
        entry: &Entry,
        usage: Option<&spirv::Usage>,
    ) -> Result<Self> {
        // SPIR-V tells the size of each buffer's elements, and so does `kernel!`. Any other kernel
        // is given lengths in bytes, to make of what it will.
        let takes_words = |n: usize| match (entry.element_bytes.get(n), usage) {
            // A kernel's types may differ by target, and the host's are not always these.
            (_, Some(usage)) => !usage.is_narrow(n),
            (Some(bytes), None) => bytes.is_multiple_of(4),
            (None, None) => false,
        };
        Ok(Self {
            handle: connection.call(|backend| backend.kernel(module, entry))?,
            takes_words: (0..entry.buffers).map(takes_words).collect(),
        })
    }
}

fn or_try_insert<T>(slot: &mut Option<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match slot {
        Some(value) => Ok(value),
        None => Ok(slot.insert(make()?)),
    }
}
