//! The sizes that the planner works from.

use std::sync::OnceLock;

/// Data caches, in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Caches {
    pub(crate) l1: usize,
    pub(crate) l2: usize,
    pub(crate) l3: usize,
    /// The most threads that share one third cache.
    pub(crate) l3_threads: usize,
}

impl Caches {
    /// Assumed where the system does not say.
    pub(crate) const TYPICAL: Self = Self {
        l1: 32 << 10,
        l2: 1 << 20,
        l3: 16 << 20,
        l3_threads: 16,
    };

    pub(crate) fn get() -> Self {
        static CACHES: OnceLock<Caches> = OnceLock::new();
        *CACHES.get_or_init(|| Self::from_linux().unwrap_or(Self::TYPICAL))
    }

    /// `sysconf` will not do: on AMD it adds up the third caches of the whole package.
    fn from_linux() -> Option<Self> {
        let read = |cache: u8, fact: &str| {
            std::fs::read_to_string(format!(
                "/sys/devices/system/cpu/cpu0/cache/index{cache}/{fact}"
            ))
            .ok()
        };
        let size = |cache| {
            let kibibytes: usize = read(cache, "size")?
                .trim()
                .strip_suffix('K')?
                .parse()
                .ok()?;
            (kibibytes > 0).then_some(kibibytes << 10)
        };
        let sharers = read(3, "shared_cpu_map")?;
        let sharers = sharers.chars().filter_map(|digit| digit.to_digit(16));
        // Cache 1 holds instructions.
        Some(Self {
            l1: size(0)?,
            l2: size(2)?,
            l3: size(3)?,
            l3_threads: sharers.map(u32::count_ones).sum::<u32>().max(1) as usize,
        })
    }

    /// The cache that each of `threads` threads can fill for itself.
    pub(crate) fn share(&self, threads: usize) -> usize {
        (self.l3 / threads.min(self.l3_threads)).max(self.l2)
    }
}
