//! The caches: their sizes, and a way past them.

use super::isa::Level;
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use std::marker::PhantomData;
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

/// Leave to use streaming stores, which neither read a line first nor evict another. They are not
/// ordered like other stores, so dropping this waits for them.
#[derive(Default)]
pub(crate) struct Streaming(PhantomData<*const ()>);

impl Streaming {
    /// The alignment that a store needs, and its size a multiple of: a cache line.
    pub(crate) const ALIGN: usize = 64;

    /// # Safety
    /// The CPU has `level`. `to` is aligned, and nothing touches it again until this has been fenced or
    /// dropped.
    #[inline(always)]
    pub(crate) unsafe fn store<T: Pod>(&self, level: Level, from: &[T], to: &mut [T]) {
        let (from, to) = (cast_slice::<_, u8>(from), cast_slice_mut::<_, u8>(to));
        debug_assert!((to.as_ptr().addr() | to.len()).is_multiple_of(Self::ALIGN));
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::x86_64::{_mm_stream_si128, _mm256_stream_si256, _mm512_stream_si512};
            macro_rules! by {
                ($bytes:literal, $store:ident) => {
                    for (to, from) in (to.as_chunks_mut::<$bytes>().0.iter_mut())
                        .zip(from.as_chunks::<$bytes>().0)
                    {
                        // SAFETY: the caller's promise.
                        unsafe { $store(to.as_mut_ptr().cast(), std::mem::transmute_copy(from)) };
                    }
                };
            }
            match level {
                Level::Avx512 => by!(64, _mm512_stream_si512),
                Level::Avx2 => by!(32, _mm256_stream_si256),
                Level::Baseline => by!(16, _mm_stream_si128),
            }
        }
        #[cfg(not(target_arch = "x86_64"))]
        {
            let _ = level;
            to.copy_from_slice(from);
        }
    }

    /// Completes the stores so far.
    pub(crate) fn fence(&self) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: SSE is part of x86-64.
        unsafe {
            std::arch::x86_64::_mm_sfence()
        };
    }
}

impl Drop for Streaming {
    fn drop(&mut self) {
        self.fence();
    }
}
