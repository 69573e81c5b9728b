//! The sizes that the planner works from.

use std::sync::OnceLock;

/// Data caches, in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Caches {
    pub(crate) l1: usize,
    pub(crate) l2: usize,
    /// Shared by all threads.
    pub(crate) l3: usize,
}

impl Caches {
    /// Assumed where the system does not say.
    pub(crate) const TYPICAL: Self = Self {
        l1: 32 << 10,
        l2: 1 << 20,
        l3: 16 << 20,
    };

    pub(crate) fn get() -> Self {
        static CACHES: OnceLock<Caches> = OnceLock::new();
        *CACHES.get_or_init(Self::ask)
    }

    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    fn ask() -> Self {
        let size = |name, typical| {
            // SAFETY: `sysconf` has no preconditions.
            let bytes = unsafe { libc::sysconf(name) };
            if bytes > 0 { bytes as usize } else { typical }
        };
        Self {
            l1: size(libc::_SC_LEVEL1_DCACHE_SIZE, Self::TYPICAL.l1),
            l2: size(libc::_SC_LEVEL2_CACHE_SIZE, Self::TYPICAL.l2),
            l3: size(libc::_SC_LEVEL3_CACHE_SIZE, Self::TYPICAL.l3),
        }
    }

    #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
    fn ask() -> Self {
        Self::TYPICAL
    }
}
