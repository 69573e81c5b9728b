//! What the programs share: choosing devices.

use anyhow::{Context, Result};
use omnatomic_launch::{Device, Error};

/// Runs `example` on each device named on the command line, or on every one found that can run it.
pub(crate) fn on_devices(mut example: impl FnMut(&Device) -> Result<String>) -> Result<()> {
    let mut names: Vec<_> = std::env::args().skip(1).collect();
    let chosen = !names.is_empty();
    if !chosen {
        names.extend(
            omnatomic_launch::find()
                .devices
                .into_iter()
                .map(|info| info.id),
        );
    }
    for name in names {
        match example(&Device::open(&name)?) {
            Err(error)
                if !chosen && matches!(error.downcast_ref(), Some(Error::Unsupported(_))) =>
            {
                println!("{name}: skipped, as {error}");
            }
            summary => println!("{name}: {}", summary.context(name.clone())?),
        }
    }
    Ok(())
}

/// The CPU, the PTX interpreter and, where there is a driver, Vulkan.
#[cfg(test)]
pub(crate) fn test_devices() -> impl Iterator<Item = Device> {
    let interpreter = omnatomic_ptx_interpreter::Interpreter::default().device();
    [Device::open("cpu").unwrap(), interpreter]
        .into_iter()
        .chain(omnatomic_testing::vulkan())
}
