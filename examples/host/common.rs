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

/// The CPU, the PTX interpreter as a new chip and as an old one, and Vulkan where there is a driver.
#[cfg(test)]
pub(crate) fn test_devices() -> impl Iterator<Item = Device> {
    use omnatomic_ptx_interpreter::{Interpreter, Schedule};

    let old = Interpreter {
        sm: 60,
        schedule: Schedule::LockStep,
        ..Interpreter::default()
    };
    let cpu = Device::open("cpu").unwrap();
    [cpu, Interpreter::default().device(), old.device()]
        .into_iter()
        .chain(omnatomic_testing::vulkan())
}
