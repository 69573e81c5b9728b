//! Switching the checks on and off.

use crate::checks::{Site, Trial};
use crate::{Checks, Device, Limits};
use std::sync::Arc;

/// With the checks on, a launch has no more workgroups than every GPU takes.
pub(super) fn most_groups(trial: Option<&Trial>) -> u32 {
    trial.map_or(i32::MAX as u32, |_| Limits::default().groups)
}

/// Changes the limits from those of one mode to another's. What the user has lowered stays low.
pub(super) fn adjust(limits: &mut Limits, from: Option<&Trial>, to: Option<&Trial>) {
    limits.subgroup_size = to.map_or(1, Trial::subgroup_size);
    if limits.groups == most_groups(from) || limits.groups > most_groups(to) {
        limits.groups = most_groups(to);
    }
}

impl Device {
    /// Switches the CPU device's checks on or off, for the kernels that are then loaded from it. Other
    /// devices have none, and stay as they are.
    ///
    /// ```
    /// use omnatomic_launch::{Checks, Device};
    ///
    /// let device = Device::open("cpu")?.with_checks(Checks::Seeded(7));
    /// assert_eq!(device.info().limits.subgroup_size, 64);
    /// # Ok::<(), omnatomic_launch::Error>(())
    /// ```
    #[must_use]
    pub fn with_checks(self, checks: Checks) -> Self {
        self.with_trial(Trial::new(checks))
    }

    /// The barriers that checked kernels have passed, in the order of the source.
    #[doc(hidden)]
    pub fn barriers_passed(&self) -> Vec<Site> {
        let passed = |trial: &Arc<Trial>| trial.passed().iter().copied().collect();
        self.trial.as_ref().map(passed).unwrap_or_default()
    }

    /// Checks kernels as if one of their barriers had been deleted, to see whether a test notices.
    ///
    /// # Safety
    /// No kernel needs that barrier to be sound.
    #[doc(hidden)]
    #[must_use]
    pub unsafe fn without_barrier(self, site: Site, seed: u64) -> Self {
        let mut trial = Trial::new(Checks::Seeded(seed));
        if let Some(trial) = &mut trial {
            trial.skipped = Some(site);
        }
        self.with_trial(trial)
    }

    fn with_trial(mut self, trial: Option<Trial>) -> Self {
        if self.is_cpu() {
            let limits = &mut Arc::make_mut(&mut self.info).limits;
            adjust(limits, self.trial.as_deref(), trial.as_ref());
            self.trial = trial.map(Arc::new);
        }
        self
    }
}
