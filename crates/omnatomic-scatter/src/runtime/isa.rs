//! Instructions that not every CPU has.
//!
//! A loop is written once, over slices or arrays of lanes, and compiled for each level by being
//! inlined into one of the functions below. So its closure, and all that it calls, must be
//! `#[inline(always)]`. NEON is part of AArch64's baseline.

use std::sync::OnceLock;

/// A set of vector instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Baseline,
    Avx2,
    Avx512,
}

impl Level {
    /// The best that this CPU has and `OMNATOMIC_SIMD` allows.
    #[inline]
    pub(crate) fn get() -> Self {
        static LEVEL: OnceLock<Level> = OnceLock::new();
        *LEVEL.get_or_init(|| {
            let allowed = match std::env::var("OMNATOMIC_SIMD").as_deref() {
                Ok("baseline") => Self::Baseline,
                Ok("avx2") => Self::Avx2,
                _ => Self::Avx512,
            };
            Self::detect().min(allowed)
        })
    }

    fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            macro_rules! has {
                ($($feature:tt)*) => { $(is_x86_feature_detected!($feature))&&* };
            }
            if has!("avx2" "fma" "bmi1" "bmi2" "lzcnt" "popcnt") {
                return match has!("avx512f" "avx512bw" "avx512dq" "avx512vl") {
                    true => Self::Avx512,
                    false => Self::Avx2,
                };
            }
        }
        Self::Baseline
    }

    /// Whether `mul_add` is one instruction.
    #[inline(always)]
    pub(crate) const fn has_fma(self) -> bool {
        !matches!(self, Self::Baseline) || cfg!(target_arch = "aarch64")
    }

    /// The bytes of accumulators that a loop can keep in registers: half of them.
    #[inline(always)]
    pub(crate) const fn accumulator_bytes(self) -> usize {
        match self {
            Self::Avx512 => 1024,
            Self::Avx2 => 256,
            Self::Baseline if cfg!(target_arch = "aarch64") => 256,
            Self::Baseline => 128,
        }
    }
}

/// The vector instructions that CPU scatter uses here: `avx512`, `avx2`, `neon` or `baseline`.
///
/// They are detected at run time. The environment variable `OMNATOMIC_SIMD`, set to `avx2` or
/// `baseline`, rules out wider ones.
pub fn simd() -> &'static str {
    match Level::get() {
        Level::Avx512 => "avx512",
        Level::Avx2 => "avx2",
        Level::Baseline if cfg!(target_arch = "aarch64") => "neon",
        Level::Baseline => "baseline",
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
fn with_avx2<R>(body: impl FnOnce() -> R) -> R {
    body()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt,avx512f,avx512bw,avx512dq,avx512vl")]
fn with_avx512<R>(body: impl FnOnce() -> R) -> R {
    body()
}

/// Runs `body`, compiled for the best level, which it is told as a constant.
#[inline(always)]
pub(crate) fn widest<R>(body: impl FnOnce(Level) -> R) -> R {
    match Level::get() {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the features were detected.
        Level::Avx512 => unsafe {
            with_avx512(
                #[inline(always)]
                || body(Level::Avx512),
            )
        },
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the features were detected.
        Level::Avx2 => unsafe {
            with_avx2(
                #[inline(always)]
                || body(Level::Avx2),
            )
        },
        _ => body(Level::Baseline),
    }
}

/// Like [`widest`], for a loop that gains too little from AVX-512 to be compiled a third time.
#[inline(always)]
pub(crate) fn vectorized<R>(body: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if Level::get() >= Level::Avx2 {
        // SAFETY: the features were detected.
        return unsafe { with_avx2(body) };
    }
    body()
}

/// Like [`vectorized`], for a shortcut that x86-64 without AVX2 is better off without.
#[inline(always)]
pub(crate) fn if_vectorized<R>(body: impl FnOnce() -> R) -> Option<R> {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the features were detected.
    return (Level::get() >= Level::Avx2).then(|| unsafe { with_avx2(body) });
    #[cfg(not(target_arch = "x86_64"))]
    Some(body())
}

/// Keeps the compiler from making vectors across the turns of a loop, and not of the lanes in each.
#[inline(always)]
pub(crate) fn whole_vectors() {
    std::hint::black_box(());
}

/// Hides vectors from the compiler, by passing them through the stack. Their place there is aligned,
/// since a store that straddles two pages is many times slower.
#[inline(always)]
pub(crate) fn opaque<T>(vectors: T) -> T {
    #[repr(align(64))]
    struct Aligned<T>(T);
    let mut place = Aligned(vectors);
    std::hint::black_box(&mut place);
    place.0
}

/// A mask of the `bins` that are not `bin`. Compilers do not find the instruction that does this.
#[inline(always)]
pub(crate) fn differing(bins: &[u32; 32], bin: u32) -> u32 {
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

/// For each mask, the places of its set bits, a byte each.
pub(crate) static PLACES: [u64; 256] = {
    let mut places = [0; 256];
    let mut mask = 1usize;
    while mask < 256 {
        places[mask] = places[mask & (mask - 1)] << 8 | mask.trailing_zeros() as u64;
        mask += 1;
    }
    places
};
