//! Listing devices, and opening one by name.

use crate::runtime::{cuda, hip};
use crate::{Device, Error, Info, Result, cpu, vulkan};

/// The devices of this machine.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Found {
    /// The CPU, then each usable Vulkan device (real GPUs first), then each CUDA and each HIP device.
    pub devices: Vec<Info>,
    /// Why a driver or a device is missing from the list.
    pub unavailable: Vec<Error>,
}

/// Lists the devices, without opening them.
pub fn find() -> Found {
    let (physical, mut unavailable) = vulkan::list();
    let mut devices = vec![cpu::info()];
    devices.extend(physical.into_iter().map(|physical| physical.info));
    for cards in [cuda::list(), hip::list()] {
        match cards {
            Ok(cards) => devices.extend(cards.into_iter().map(|card| card.info)),
            Err(error) => unavailable.push(error),
        }
    }
    Found {
        devices,
        unavailable,
    }
}

impl Device {
    /// Opens `cpu`, `vulkan[:N]`, `cuda[:N]` or `hip[:N]`. Without a number it is the first that
    /// [`find`] lists.
    pub fn open(name: &str) -> Result<Self> {
        let (kind, number) = name.split_once(':').unwrap_or((name, "0"));
        match (kind, number.parse()) {
            _ if name == "cpu" => Ok(cpu::open()),
            ("vulkan", Ok(n)) => match vulkan::list() {
                (usable, mut reasons) if usable.is_empty() => Err(reasons.remove(0)),
                (usable, _) => vulkan::open(pick(usable, kind, n)?),
            },
            ("cuda", Ok(n)) => cuda::open(pick(cuda::list()?, kind, n)?),
            ("hip", Ok(n)) => hip::open(pick(hip::list()?, kind, n)?),
            _ => Err(Error::UnknownDevice(name.into())),
        }
    }
}

fn pick<T>(devices: Vec<T>, kind: &str, n: usize) -> Result<T> {
    let last = devices.len() - 1;
    devices.into_iter().nth(n).ok_or_else(|| {
        Error::Unavailable(format!("there is no {kind}:{n}; the last is {kind}:{last}"))
    })
}
