//! What can go wrong.

use std::{fmt, time::Duration};

/// The result of talking to a device.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a device could not do what was asked.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The text is not `cpu`, `vulkan[:N]`, `cuda[:N]` or `hip[:N]`.
    UnknownDevice(String),
    /// There is no such device on this machine, or no usable driver for it.
    Unavailable(String),
    /// The device lacks a feature that the kernel needs, or the request is past one of its limits.
    Unsupported(String),
    /// The device or the host has too little free memory.
    OutOfMemory(String),
    /// The arguments do not fit the kernel or the buffer.
    Invalid(String),
    /// A kernel did not finish in this time. The device cannot be used again.
    TimedOut(Duration),
    /// An earlier time-out or fault left the device unusable.
    Lost,
    /// The driver or the kernel failed. [`Device::is_lost`](crate::Device::is_lost) says whether
    /// the device survived.
    Driver(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownDevice(name) => {
                write!(
                    f,
                    "unknown device {name:?}: expected cpu, vulkan[:N], cuda[:N] or hip[:N]"
                )
            }
            Self::OutOfMemory(what) => write!(f, "out of memory: {what}"),
            Self::TimedOut(limit) => {
                write!(
                    f,
                    "timed out: the device was still busy after {limit:?}, so a kernel may hang"
                )
            }
            Self::Lost => f.write_str("the device was lost to an earlier time-out or fault"),
            Self::Unavailable(why)
            | Self::Unsupported(why)
            | Self::Invalid(why)
            | Self::Driver(why) => f.write_str(why),
        }
    }
}

impl std::error::Error for Error {}
