//! Instructions that not every CPU has.

/// Whether the CPU has what [`vectorized`] compiles for.
#[cfg(target_arch = "x86_64")]
#[inline]
pub(super) fn has_avx2() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("lzcnt")
        && is_x86_feature_detected!("popcnt")
}

/// Runs `body`, compiled for AVX2 where the CPU has it. The closure, and all that it calls, must
/// be `#[inline(always)]` to take part.
#[inline(always)]
pub(crate) fn vectorized<R>(body: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,bmi2,lzcnt,popcnt")]
        fn with_avx2<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        if has_avx2() {
            // SAFETY: the features were just detected.
            return unsafe { with_avx2(body) };
        }
    }
    body()
}

/// Starts to load the cache line of `address`, which need not be valid.
#[inline(always)]
pub(super) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults, and changes no register or memory.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}

/// Prefetches the start of a row. The hardware follows a longer one by itself.
#[inline(always)]
pub(super) fn prefetch_row<T>(start: *const T, len: usize) {
    let bytes = (len * size_of::<T>()).min(512);
    let mut offset = 0;
    while offset < bytes {
        prefetch(start.wrapping_byte_add(offset));
        offset += 64;
    }
    prefetch(start.wrapping_byte_add(bytes.wrapping_sub(1)));
}
