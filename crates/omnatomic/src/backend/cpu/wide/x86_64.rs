//! `cmpxchg16b`, and `movdqa` where that is atomic: Intel (SDM volume 3, "Guaranteed Atomic
//! Operations") and AMD (APM volume 2, "Access Atomicity") promise it of their chips that have AVX.

use core::arch::asm;
use core::arch::x86_64::{__cpuid, __m128i, cmpxchg16b};
use core::mem::transmute;
use core::sync::atomic::Ordering::{self, Relaxed, SeqCst};
use core::sync::atomic::{AtomicU8, fence};

use super::Cell;

const UNKNOWN: u8 = 0;
const SPLIT: u8 = 1;
const ATOMIC: u8 = 2;
static MOVES: AtomicU8 = AtomicU8::new(UNKNOWN);

#[inline(always)]
fn moves_are_atomic() -> bool {
    #[cold]
    fn ask_the_chip() -> bool {
        #[allow(unused_unsafe, reason = "it is safe in later versions of Rust")]
        // SAFETY: every x86-64 chip has these two leaves.
        let (vendor, features) = unsafe { (__cpuid(0), __cpuid(1)) };
        let vendor = [vendor.ebx, vendor.edx, vendor.ecx].map(u32::to_le_bytes);
        let promises = matches!(vendor.as_flattened(), b"GenuineIntel" | b"AuthenticAMD");
        let atomic = promises && features.ecx >> 28 & 1 == 1;
        MOVES.store(if atomic { ATOMIC } else { SPLIT }, Relaxed);
        atomic
    }
    let known = MOVES.load(Relaxed);
    known == ATOMIC || known == UNKNOWN && !cfg!(any(miri, target_env = "sgx")) && ask_the_chip()
}

/// Returns what it saw. The instruction is a full fence, whatever is asked.
#[inline(always)]
pub(super) fn compare_exchange(cell: &Cell, current: u128, new: u128, _order: Ordering) -> u128 {
    // SAFETY: the cell is aligned to 16 bytes, and the build has the instruction.
    unsafe { cmpxchg16b(cell.0.get(), current, new, SeqCst, SeqCst) }
}

/// Two halves reach the registers of `cmpxchg16b` sooner than one vector does.
#[inline(always)]
pub(super) fn guess(cell: &Cell) -> u128 {
    let (low, high): (u64, u64);
    // SAFETY: two aligned loads, each atomic. Rust's own may not differ in width from the writes.
    unsafe {
        asm!("mov {}, [{at}]", "mov {}, [{at} + 8]", out(reg) low, out(reg) high, at = in(reg) cell.0.get(),
            options(nostack, preserves_flags, readonly));
    }
    u128::from(high) << 64 | u128::from(low)
}

#[inline(always)]
pub(super) fn load(cell: &Cell, order: Ordering) -> u128 {
    #[cfg(target_feature = "sse2")]
    if moves_are_atomic() {
        let value: __m128i;
        // SAFETY: an aligned, atomic load, which on x86 has every ordering.
        return unsafe {
            asm!("movdqa {}, [{}]", out(xmm_reg) value, in(reg) cell.0.get(), options(nostack, preserves_flags));
            transmute::<__m128i, u128>(value)
        };
    }
    compare_exchange(cell, 0, 0, order)
}

#[inline(always)]
pub(super) fn store(cell: &Cell, value: u128, order: Ordering) {
    #[cfg(target_feature = "sse2")]
    if moves_are_atomic() {
        // SAFETY: an aligned, atomic store, which on x86 releases.
        unsafe {
            let value = transmute::<u128, __m128i>(value);
            asm!("movdqa [{}], {}", in(reg) cell.0.get(), in(xmm_reg) value, options(nostack, preserves_flags));
        }
        if order == SeqCst {
            fence(SeqCst);
        }
        return;
    }
    super::swap(cell, value, order);
}
