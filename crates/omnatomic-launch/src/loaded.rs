//! The safe launch.
//!
//! Each condition of [`Kernel::launch`] is met here by a type:
//!
//! | Condition | Who meets it |
//! |---|---|
//! | The image is valid code, of this kernel | whoever made the [`Images`], and the signature in it |
//! | The arguments have the kernel's types, and are plain data | [`Takes`] and [`Arguments`] |
//! | What the kernel writes as plain data, it sees only once | the `&mut` that the launch is given |
//! | Cells have the scope and space of where they lie | `LiesIn` |
//! | No other work races with it, and no buffer is freed under it | the ledger, so borrows end with the call |

use crate::ledger::OrderedBy;
use crate::{Arguments, Definition, Device, Grid, Images, Kernel, Result, Stream, Takes};
use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

/// The `&Images` that `omnatomic-build` made in this package's build script.
///
/// ```ignore
/// const IMAGES: &Images = omnatomic_launch::include_images!();
/// ```
#[macro_export]
macro_rules! include_images {
    () => {{
        const BUILT: &[$crate::Image] = ::core::include!(::core::env!(
            "OMNATOMIC_IMAGES",
            "build.rs must call `omnatomic_build::Kernels::embed`"
        ));
        // SAFETY: the build script has just compiled them.
        unsafe { $crate::Images::new(BUILT) }
    }};
}

/// The kernel `K`, ready to run on one device. It comes from [`Device::load`].
pub struct Loaded<K> {
    kernel: Kernel,
    definition: PhantomData<fn() -> K>,
}

impl Device {
    /// Prepares the kernel `K` from the first of `images` that holds it and that this device can run,
    /// so list the most demanding first. The CPU needs no image. Asking again is cheap.
    ///
    /// # Errors
    /// [`Error::Unsupported`](crate::Error::Unsupported), naming what the device lacks, if no image will do.
    /// [`Error::Invalid`](crate::Error::Invalid) if the image was built from a kernel of this name that takes other arguments.
    pub fn load<K: Definition>(&self, images: &Images) -> Result<Loaded<K>> {
        self.check_shared(&K::ENTRY, 0)?;
        Ok(Loaded {
            // SAFETY: `kernel!` made the entry, and the images are vouched for.
            kernel: unsafe { self.kernel(images, K::ENTRY)? },
            definition: PhantomData,
        })
    }
}

impl<K> Loaded<K> {
    /// Runs the kernel over `grid`, waits for it, and returns the time by the device's own clock.
    /// `arguments` is a tuple with an [`Argument`](crate::Argument) for each that the kernel declares.
    ///
    /// Keep a launch well under two seconds. Windows then resets the GPU, and the device is
    /// [lost](Device::is_lost).
    pub fn run<Declared>(
        &self,
        grid: impl Into<Grid>,
        arguments: impl Arguments<Declared>,
    ) -> Result<Duration>
    where
        K: Takes<Declared>,
    {
        let grid = grid.into().of(&self.kernel)?;
        let given = arguments.given()?;
        // SAFETY: see the table at the top.
        unsafe { self.kernel.launch_and_wait(grid, &given) }
    }

    /// The same kernel, for its limits and for the `unsafe` launches.
    pub fn untyped(&self) -> &Kernel {
        &self.kernel
    }
}

impl Stream {
    /// Enqueues what [`Loaded::run`] does. It comes after the work that any stream has been given on
    /// its buffers, and before their later work, unless both only read one as `&Buffer`.
    /// The kernel and the buffers may be used or dropped as
    /// soon as this returns.
    pub fn run<K: Takes<Declared>, Declared>(
        &self,
        kernel: &Loaded<K>,
        grid: impl Into<Grid>,
        arguments: impl Arguments<Declared>,
    ) -> Result<()> {
        let kernel = &kernel.kernel;
        let grid = grid.into().of(kernel)?;
        let given = arguments.given()?;
        // SAFETY: see the table at the top.
        unsafe { self.enqueue_launch(kernel, grid, &given, OrderedBy::Ledger) }
    }
}

impl<K> Clone for Loaded<K> {
    fn clone(&self) -> Self {
        Self {
            kernel: self.kernel.clone(),
            definition: PhantomData,
        }
    }
}

impl<K> fmt::Debug for Loaded<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kernel.fmt(f)
    }
}
