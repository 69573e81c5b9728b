//! An open device.

use crate::backend::Backend;
use crate::connection::{Connection, DEFAULT_TIMEOUT};
use crate::driver::{Driver, Handle};
use crate::immediate::Immediate;
use crate::kernel::Prepared;
use crate::ledger::Ledger;
use crate::{Error, Info, Limits, Result, image::Manifest};
use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// An open device. Clones share it, and calls from several threads take turns.
#[derive(Clone)]
pub struct Device {
    pub(crate) info: Arc<Info>,
    pub(crate) timeout: Duration,
    pub(crate) own_stream: Handle,
    /// Whether its streams and addresses mean anything to other libraries.
    pub(crate) can_borrow: bool,
    state: Arc<Mutex<State>>,
}

pub(crate) struct State {
    pub(crate) ledger: Ledger,
    /// By the address and length of the image.
    pub(crate) modules: HashMap<(usize, usize), Module>,
}

/// An image that the device has been offered.
pub(crate) struct Module {
    pub(crate) manifest: Manifest,
    pub(crate) loaded: Option<Handle>,
    pub(crate) kernels: HashMap<&'static str, Prepared>,
}

impl Device {
    /// Opens `cpu`, `vulkan[:N]`, `cuda[:N]` or `hip[:N]`. Without a number it is the first that
    /// [`find`](crate::find) lists.
    pub fn open(name: &str) -> Result<Self> {
        crate::find::open(name)
    }

    /// Wraps a driver from outside this crate.
    #[doc(hidden)]
    pub fn from_driver(info: Info, driver: impl Driver + 'static) -> Self {
        Self::from_backend(info, Immediate::new(driver))
    }

    pub(crate) fn from_backend(info: Info, backend: impl Backend + 'static) -> Self {
        let own_stream = backend.own_stream();
        let state = State {
            ledger: Ledger::new(Connection::new(backend), own_stream),
            modules: HashMap::new(),
        };
        Self {
            info: Arc::new(info),
            timeout: DEFAULT_TIMEOUT,
            own_stream,
            can_borrow: false,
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
        self.state().ledger.connection.is_lost()
    }

    /// Sets how long the host waits for a launch, a stream or an event before it gives
    /// [`Error::TimedOut`]. The default is a minute.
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

    /// Runs kernels on a driver that is known to give wrong results, for the suite that finds them.
    #[doc(hidden)]
    #[must_use]
    pub fn despite_known_fault(mut self) -> Self {
        Arc::make_mut(&mut self.info).under_test = true;
        self
    }

    /// Runs kernels whose orderings the driver drops, for the rows of that suite that judge only values.
    #[doc(hidden)]
    #[must_use]
    pub fn despite_dropped_orderings(mut self) -> Self {
        Arc::make_mut(&mut self.info).drops_orderings = false;
        self
    }

    /// Whether both are clones of one opened device, and so can share buffers.
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.state, &other.state)
    }

    pub(crate) fn require_own(&self, owner: &Self, what: &str) -> Result<()> {
        if self.is(owner) {
            return Ok(());
        }
        Err(Error::Invalid(format!("{what} is on another device")))
    }

    pub(crate) fn require_borrowing(&self) -> Result<()> {
        if self.can_borrow {
            return Ok(());
        }
        let id = &self.info.id;
        Err(Error::Unsupported(format!(
            "{id} cannot borrow streams or memory: only CUDA and HIP can"
        )))
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    pub(crate) fn call<R>(&mut self, f: impl FnOnce(&mut dyn Backend) -> Result<R>) -> Result<R> {
        self.ledger.connection.call(f)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.info.id).finish()
    }
}
