//! What can go wrong.

use std::time::Duration;

/// The result of talking to a device.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a device could not do what was asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text is not `cpu`, `vulkan[:N]`, `cuda[:N]` or `hip[:N]`.
    #[error("unknown device {0:?}: expected cpu, vulkan[:N], cuda[:N] or hip[:N]")]
    UnknownDevice(String),
    /// There is no such device on this machine, or no usable driver for it.
    #[error("{0}")]
    Unavailable(String),
    /// The device lacks a feature that the kernel needs, or the request is past one of its limits.
    #[error("{0}")]
    Unsupported(String),
    /// The device or the host has too little free memory.
    #[error("out of memory: {0}")]
    OutOfMemory(String),
    /// The arguments do not fit the kernel or the buffer.
    #[error("{0}")]
    Invalid(String),
    /// A kernel did not finish in this time. The device cannot be used again.
    #[error("timed out: the device was still busy after {0:?}, so a kernel may hang")]
    TimedOut(Duration),
    /// An earlier time-out or fault left the device unusable.
    #[error("the device was lost to an earlier time-out or fault")]
    Lost,
    /// The driver or the kernel failed. [`Device::is_lost`](crate::Device::is_lost) says whether
    /// the device survived.
    #[error("{0}")]
    Driver(String),
}
