//! Whether the CPU device checks its kernels, and with which seed.

use crate::{Error, Result};
use std::cell::Cell;
use std::collections::BTreeSet;
use std::env;
use std::hash::{BuildHasher, RandomState};
use std::panic::Location;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

const VARIABLE: &str = "OMNATOMIC_CPU_CHECKS";

/// How the CPU device runs kernels: to find their bugs, or for speed.
///
/// A debug build starts with `On`, and a release build with `Off`. In the environment,
/// `OMNATOMIC_CPU_CHECKS` may say `on`, `off` or `seed=NUMBER` instead.
/// [`Device::with_checks`](crate::Device::with_checks) overrides both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Checks {
    /// Kernels run on every core, in subgroups of one lane.
    Off,
    /// As `Seeded`, with the environment's seed, or else a new one in each run of the program. That
    /// is printed to standard error, which `cargo test` shows for a test that fails.
    On,
    /// Invocations take turns on one thread, in an order that follows from the seed and changes with
    /// each launch. Subgroups have 32 lanes if the seed is even, and 64 if it is odd.
    Seeded(u64),
}

impl Checks {
    /// What a device starts with.
    pub(crate) fn from_environment() -> Result<Self> {
        Self::parse(&env::var_os(VARIABLE).unwrap_or_default().to_string_lossy())
    }

    fn parse(text: &str) -> Result<Self> {
        match text {
            "" if cfg!(debug_assertions) => Ok(Self::On),
            "" | "off" => Ok(Self::Off),
            "on" => Ok(Self::On),
            // Whoever sets 0 or 1 may mean a switch, and would get the checks with either.
            _ => match text.strip_prefix("seed=").map(str::parse) {
                Some(Ok(seed)) => Ok(Self::Seeded(seed)),
                _ => Err(Error::Invalid(format!(
                    "{VARIABLE} is {text:?}: expected on, off or seed=NUMBER"
                ))),
            },
        }
    }
}

/// A call of `barrier` in the source.
pub(crate) type Site = &'static Location<'static>;

/// The checked launches of one device.
#[derive(Debug)]
pub(crate) struct Trial {
    seed: u64,
    /// Whether the seed was drawn here, so that nobody knows it yet.
    is_drawn: bool,
    launches: AtomicU64,
    /// A barrier that kernels run without.
    pub(crate) skipped: Option<Site>,
    passed: Mutex<BTreeSet<Site>>,
}

impl Trial {
    pub(crate) fn new(checks: Checks) -> Option<Self> {
        // One for the process, so that one variable replays a test that opens several devices.
        static DRAWN: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(()) >> 40);
        let given = match (checks, Checks::from_environment()) {
            (Checks::Off, _) => return None,
            (Checks::Seeded(seed), _) | (_, Ok(Checks::Seeded(seed))) => Some(seed),
            _ => None,
        };
        Some(Self {
            seed: given.unwrap_or(*DRAWN),
            is_drawn: given.is_none(),
            launches: AtomicU64::new(0),
            skipped: None,
            passed: Mutex::default(),
        })
    }

    pub(crate) fn subgroup_size(&self) -> u32 {
        32 << (self.seed % 2)
    }

    /// The seed of the next launch's order.
    ///
    /// A test may fail long after the launch, when the device is gone. So a drawn seed is printed now,
    /// once on each thread, since each test has a thread and an output of its own.
    pub(crate) fn next_launch(&self) -> u64 {
        thread_local!(static IS_TOLD: Cell<bool> = const { Cell::new(false) });
        if self.is_drawn && !IS_TOLD.replace(true) {
            eprintln!(
                "note: the cpu device is checking kernels; {}",
                self.replay()
            );
        }
        self.seed ^ self.launches.fetch_add(1, Relaxed).rotate_left(32)
    }

    pub(crate) fn replay(&self) -> String {
        format!("{VARIABLE}=seed={} replays this run", self.seed)
    }

    /// The barriers that a workgroup has passed.
    pub(crate) fn passed(&self) -> MutexGuard<'_, BTreeSet<Site>> {
        self.passed.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
