//! Runs one kernel on the CPU, on Vulkan or on CUDA.
//!
//! The drivers are loaded at run time, so a program builds and starts with neither installed.
//! Every call waits for the device: when it returns, its effects are visible to the next.
//!
//! ```
//! use omnatomic_launch::Device;
//!
//! let device = Device::open("cpu")?;
//! let buffer = device.upload(&[1u32, 2, 3])?;
//! assert_eq!(buffer.to_vec()?, [1, 2, 3]);
//! # Ok::<(), omnatomic_launch::Error>(())
//! ```

mod buffer;
mod cpu;
mod cuda;
mod device;
#[doc(hidden)]
pub mod driver;
mod error;
mod find;
mod image;
mod info;
mod kernel;
mod vulkan;

pub use buffer::{Binding, Buffer};
pub use device::Device;
pub use error::{Error, Result};
pub use find::{Found, find};
pub use info::{Info, Limits, Target};
pub use kernel::Kernel;
pub use omnatomic_kernel::{Entry, Image};
