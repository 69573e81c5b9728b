//! Runs one kernel on the CPU, on Vulkan, on CUDA or on HIP.
//!
//! The drivers are loaded at run time, so a program builds and starts with none installed.
//! The calls of [`Device`], [`Buffer`] and [`Kernel`] wait for the device. A [`Stream`] only enqueues.
//!
//! ```
//! use omnatomic_launch::Device;
//!
//! let device = Device::open("cpu")?;
//! let buffer = device.upload(&[1u32, 2, 3])?;
//! assert_eq!(buffer.to_vec()?, [1, 2, 3]);
//! # Ok::<(), omnatomic_launch::Error>(())
//! ```

mod backend;
mod binding;
mod buffer;
mod cells;
mod connection;
mod cpu;
mod device;
#[doc(hidden)]
pub mod driver;
mod error;
mod event;
mod find;
mod image;
mod immediate;
mod info;
mod kernel;
mod ledger;
mod runtime;
mod stream;
mod vulkan;

pub use binding::Binding;
pub use buffer::Buffer;
pub use cells::{Cell, Cells};
pub use device::Device;
pub use error::{Error, Result};
pub use event::Event;
pub use find::{Found, find};
pub use info::{Info, Limits, Target};
pub use kernel::Kernel;
pub use omnatomic_kernel::{Entry, Image};
pub use stream::Stream;
