//! Instructions that not every CPU has.

/// Whether the CPU has what [`vectorized`] compiles for.
#[cfg(target_arch = "x86_64")]
#[inline]
pub(super) fn has_avx2() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("lzcnt")
        && is_x86_feature_detected!("popcnt")
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
fn with_avx2<R>(body: impl FnOnce() -> R) -> R {
    body()
}

/// Runs `body`, compiled for AVX2 where the CPU has it. The closure, and all that it calls, must
/// be `#[inline(always)]` to take part.
#[inline(always)]
pub(crate) fn vectorized<R>(body: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if has_avx2() {
        // SAFETY: the features were just detected.
        return unsafe { with_avx2(body) };
    }
    body()
}

/// Like [`vectorized`], for a shortcut that x86-64 without AVX2 is better off without.
#[inline(always)]
pub(super) fn if_vectorized<R>(body: impl FnOnce() -> R) -> Option<R> {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the features were just detected.
    return has_avx2().then(|| unsafe { with_avx2(body) });
    #[cfg(not(target_arch = "x86_64"))]
    Some(body())
}

/// A mask of the `bins` that are not `bin`. Compilers do not find the instruction that does this.
#[inline(always)]
pub(super) fn differing(bins: &[u32; 32], bin: u32) -> u32 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE2 is part of x86-64.
    unsafe {
        use std::arch::x86_64::*;
        let quads: [__m128i; 8] = bytemuck::cast(*bins);
        let same = |nth: usize| _mm_cmpeq_epi32(quads[nth], _mm_set1_epi32(bin as i32));
        let pair = |nth: usize| _mm_packs_epi32(same(nth), same(nth + 1));
        let half = |nth: usize| _mm_movemask_epi8(_mm_packs_epi16(pair(nth), pair(nth + 2))) as u32;
        !(half(0) | half(4) << 16)
    }
    #[cfg(not(target_arch = "x86_64"))]
    (0..32).fold(0, |mask, place| {
        mask | u32::from(bins[place] != bin) << place
    })
}

/// Starts to load the cache line of `address`, which need not be valid.
#[inline(always)]
pub(super) fn prefetch<T>(address: *const T) {
    prefetch_into::<1>(address.cast());
}

/// Like [`prefetch`], but only as far as the second cache, which takes more requests at once.
#[inline(always)]
pub(super) fn prefetch_far<T>(address: *const T) {
    prefetch_into::<2>(address.cast());
}

#[inline(always)]
fn prefetch_into<const LEVEL: u8>(address: *const i8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
        match LEVEL {
            1 => _mm_prefetch::<_MM_HINT_T0>(address),
            _ => _mm_prefetch::<_MM_HINT_T1>(address),
        }
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults, and changes no register or memory.
    unsafe {
        std::arch::asm!(
            "prfm pldl{level}keep, [{address}]",
            level = const LEVEL,
            address = in(reg) address,
            options(nostack, readonly, preserves_flags),
        );
    }
    let _ = address;
}

/// Prefetches the start of a row. The hardware follows a longer one by itself.
#[inline(always)]
pub(super) fn prefetch_row<T>(start: *const T, len: usize) {
    let bytes = (len * size_of::<T>()).min(512);
    let mut offset = 0;
    while offset < bytes {
        prefetch_far(start.wrapping_byte_add(offset));
        offset += 64;
    }
    if !(start.addr() | bytes).is_multiple_of(64) {
        prefetch_far(start.wrapping_byte_add(bytes.wrapping_sub(1)));
    }
}
