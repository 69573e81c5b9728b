//! Listing devices, and opening one by name.

use crate::{Device, Error, Info, Result, cpu};

/// The devices of this machine.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Found {
    /// The CPU, then each usable Vulkan device (real GPUs first), then each CUDA device.
    pub devices: Vec<Info>,
    /// Why a driver or a device is missing from the list.
    pub unavailable: Vec<Error>,
}

/// Lists the devices, without opening them.
pub fn find() -> Found {
    Found {
        devices: vec![cpu::info()],
        unavailable: Vec::new(),
    }
}

pub(crate) fn open(name: &str) -> Result<Device> {
    match name {
        "cpu" => Ok(cpu::open()),
        _ => Err(Error::UnknownDevice(name.into())),
    }
}
