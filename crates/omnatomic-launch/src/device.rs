//! An open device.

use crate::driver::{Driver, Handle};
use crate::{Error, Info, Limits, Result, image::Manifest};
use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// An open device. Clones share it, and calls from several threads take turns.
#[derive(Clone)]
pub struct Device {
    info: Arc<Info>,
    pub(crate) timeout: Duration,
    state: Arc<Mutex<State>>,
}

pub(crate) struct State {
    /// `None` after a time-out.
    driver: Option<Box<dyn Driver>>,
    lost: bool,
    /// By the address and length of the image.
    pub(crate) modules: HashMap<(usize, usize), Module>,
}

/// An image that the device has been offered.
pub(crate) struct Module {
    pub(crate) manifest: Manifest,
    pub(crate) loaded: Option<Handle>,
    pub(crate) kernels: HashMap<&'static str, Handle>,
}

impl Device {
    /// Opens `cpu`, `vulkan[:N]` or `cuda[:N]`. Without a number it is the first that [`find`](crate::find) lists.
    pub fn open(name: &str) -> Result<Self> {
        crate::find::open(name)
    }

    /// Wraps a driver from outside this crate.
    #[doc(hidden)]
    pub fn from_driver(info: Info, driver: impl Driver + 'static) -> Self {
        let state = State {
            driver: Some(Box::new(driver)),
            lost: false,
            modules: HashMap::new(),
        };
        Self {
            info: Arc::new(info),
            timeout: Duration::from_secs(60),
            state: Arc::new(Mutex::new(state)),
        }
    }

    /// What the device is and what it can do.
    pub fn info(&self) -> &Info {
        &self.info
    }

    /// Whether a time-out, a trap or a reset has ended it. The call that met the fault reported the
    /// cause, and every later one gives [`Error::Lost`].
    pub fn is_lost(&self) -> bool {
        self.state().lost
    }

    /// Sets how long a launch may take before it ends in [`Error::TimedOut`]. The default is a minute.
    #[must_use]
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Lowers the limits, to share the device or to see how a smaller one would fare. None is raised.
    #[must_use]
    pub fn with_limits(mut self, limits: Limits) -> Self {
        Arc::make_mut(&mut self.info).limits = self.info.limits.min(limits);
        self
    }

    /// Hides an optional Vulkan feature, so that kernels are chosen as if the device lacked it.
    #[must_use]
    pub fn without_feature(mut self, feature: &str) -> Self {
        if let crate::Target::SpirV { features } = &mut Arc::make_mut(&mut self.info).target {
            features.remove(feature);
        }
        self
    }

    /// Whether both are clones of one opened device, and so can share buffers.
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.state, &other.state)
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    pub(crate) fn call<R>(&mut self, f: impl FnOnce(&mut dyn Driver) -> Result<R>) -> Result<R> {
        let driver = self.driver.as_deref_mut().filter(|_| !self.lost);
        let driver = driver.ok_or(Error::Lost)?;
        let result = f(driver);
        match result {
            Ok(_) => {}
            Err(Error::TimedOut(_)) => {
                self.lost = true;
                // The kernel still uses its buffers, and tearing a driver down waits for it to end.
                std::mem::forget(self.driver.take());
            }
            Err(_) => self.lost = driver.is_lost(),
        }
        result
    }

    /// After a time-out the memory is left to the kernel that still runs.
    pub(crate) fn free(&mut self, buffer: Handle) {
        if let Some(driver) = &mut self.driver {
            driver.free(buffer);
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.info.id).finish()
    }
}
