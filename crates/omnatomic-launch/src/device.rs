//! An open device.

use crate::backend::Backend;
use crate::checks::Trial;
use crate::connection::{Connection, DEFAULT_TIMEOUT};
use crate::driver::{Driver, Handle};
use crate::immediate::Immediate;
use crate::ledger::Ledger;
use crate::modules::Modules;
use crate::{Error, Info, Limits, Result, Target};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// A device, from [`open`](Self::open). Clones share it, and calls from several threads take turns.
#[derive(Clone)]
pub struct Device {
    pub(crate) info: Arc<Info>,
    pub(crate) timeout: Duration,
    /// On the CPU, if its checks are on.
    pub(crate) trial: Option<Arc<Trial>>,
    pub(crate) own_stream: Handle,
    pub(crate) addresses: Addresses,
    state: Arc<Mutex<State>>,
}

/// Who else can make sense of a device's addresses.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Addresses {
    Private,
    /// They are this program's own pointers.
    Host,
    /// Other libraries of CUDA or HIP can use them, and its streams too.
    Runtime,
    /// They are made up, but can stand for the buffers of the Vulkan device's owner.
    BorrowedVulkan,
}

pub(crate) struct State {
    pub(crate) ledger: Ledger,
    pub(crate) modules: Modules,
}

impl Device {
    /// Wraps a driver from outside this crate.
    #[doc(hidden)]
    pub fn from_driver(info: Info, driver: impl Driver + 'static) -> Self {
        Self::from_backend(info, Immediate::new(driver), Addresses::Private)
    }

    pub(crate) fn from_backend(
        info: Info,
        backend: impl Backend + 'static,
        addresses: Addresses,
    ) -> Self {
        let own_stream = backend.own_stream();
        let state = State {
            ledger: Ledger::new(Connection::new(backend), own_stream),
            modules: Modules::default(),
        };
        Self {
            info: Arc::new(info),
            timeout: DEFAULT_TIMEOUT,
            trial: None,
            own_stream,
            addresses,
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
    /// [`Error::TimedOut`]. The default is a minute. With [the CPU's checks](crate::Checks) on, it
    /// starts again whenever invocations return.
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
        if let Target::SpirV { features } = &mut Arc::make_mut(&mut self.info).target {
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
        Arc::make_mut(&mut self.info).drops_orderings = None;
        self
    }

    /// Whether both are clones of one opened device, and so can share buffers.
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.state, &other.state)
    }

    /// Whether it is the host's CPU, which [`open`](Self::open) calls `cpu`.
    pub fn is_cpu(&self) -> bool {
        self.addresses == Addresses::Host
    }

    pub(crate) fn require_own(&self, owner: &Self, what: &str) -> Result<()> {
        if self.is_same(owner) {
            return Ok(());
        }
        Err(Error::Invalid(format!("{what} is on another device")))
    }

    pub(crate) fn require_borrowing(&self) -> Result<()> {
        if self.addresses == Addresses::Runtime {
            return Ok(());
        }
        let id = &self.info.id;
        Err(Error::Unsupported(format!(
            "{id} cannot borrow a stream or a pointer: only CUDA and HIP can. On Vulkan, use \
             `borrow_vulkan` and `borrow_vulkan_buffer`"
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
