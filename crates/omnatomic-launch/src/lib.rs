//! Runs one kernel on the CPU, on Vulkan, on CUDA or on HIP.
//!
//! The drivers are loaded at run time, so a program builds and starts with none installed.
//! The calls of [`Device`], [`Buffer`], [`Loaded`] and [`Kernel`] wait for the device. A [`Stream`] only enqueues.
//!
//! ```
//! use omnatomic_launch::{Device, Images};
//!
//! omnatomic_kernel::kernel! {
//!     fn axpy<64>(at: Invocation, a: f32, x: &[f32], y: &mut f32) {
//!         *y += a * x[at.index() as usize];
//!     }
//! }
//!
//! let device = Device::open("cpu")?;
//! let x = device.upload(&[1.0, 2.0, 3.0])?;
//! let mut y = device.upload(&[10.0, 20.0, 30.0])?;
//! let kernel = device.load::<axpy>(Images::NONE)?;
//! kernel.run(x.len(), (2.0, &x, &mut y))?;
//! assert_eq!(y.to_vec()?, [12.0, 24.0, 36.0]);
//! # Ok::<(), omnatomic_launch::Error>(())
//! ```

mod allocation;
mod arguments;
mod backend;
mod binding;
mod buffer;
mod cells;
mod checks;
mod connection;
mod cpu;
mod device;
#[doc(hidden)]
pub mod driver;
mod error;
mod event;
mod find;
mod grid;
mod image;
mod immediate;
mod info;
mod kernel;
mod ledger;
mod loaded;
mod modules;
mod runtime;
mod stream;
mod transfer;
mod vulkan;

pub use arguments::{Argument, Arguments, SharedLen};
pub use binding::Binding;
pub use buffer::Buffer;
pub use cells::{Cell, Cells};
pub use checks::Checks;
pub use device::Device;
pub use error::{Error, Result};
pub use event::Event;
pub use find::{Found, find};
pub use grid::Grid;
pub use info::{Info, Limits, Target};
pub use kernel::Kernel;
pub use loaded::Loaded;
pub use omnatomic_kernel::{Definition, DynamicShared, Entry, Image, Images, Takes};
pub use stream::Stream;
pub use transfer::Download;
pub use vulkan::VulkanHandles;
