//! `casp` with LSE, and otherwise `ldxp` and `stxp`.

use core::arch::asm;
use core::sync::atomic::Ordering;

use super::Cell;

/// Returns what it saw.
#[inline(always)]
pub(super) fn compare_exchange(cell: &Cell, current: u128, new: u128, order: Ordering) -> u128 {
    let halves = |value: u128| (value as u64, (value >> 64) as u64);
    let (current, new, at) = (halves(current), halves(new), cell.0.get());
    let (low, high): (u64, u64);

    #[cfg(target_feature = "lse")]
    macro_rules! exchange {
        ($acquire:literal, $release:literal) => {
            // Each pair must start at an even register.
            asm!(
                concat!("casp", $acquire, $release, " x4, x5, x6, x7, [{}]"),
                in(reg) at,
                inout("x4") current.0 => low, inout("x5") current.1 => high,
                in("x6") new.0, in("x7") new.1,
                options(nostack, preserves_flags),
            )
        };
    }
    // The pair was read atomically only if a store then succeeds, so a mismatch is written back.
    #[cfg(not(target_feature = "lse"))]
    macro_rules! exchange {
        ($acquire:literal, $release:literal) => {
            asm!(
                "2:",
                concat!("ld", $acquire, "xp {low}, {high}, [{at}]"),
                "cmp {low}, {current_low}",
                "ccmp {high}, {current_high}, #0, eq",
                "csel {next_low}, {new_low}, {low}, eq",
                "csel {next_high}, {new_high}, {high}, eq",
                concat!("st", $release, "xp {lost:w}, {next_low}, {next_high}, [{at}]"),
                "cbnz {lost:w}, 2b",
                at = in(reg) at,
                current_low = in(reg) current.0, current_high = in(reg) current.1,
                new_low = in(reg) new.0, new_high = in(reg) new.1,
                low = out(reg) low, high = out(reg) high,
                next_low = out(reg) _, next_high = out(reg) _, lost = out(reg) _,
                options(nostack),
            )
        };
    }
    // SAFETY: the cell is aligned to 16 bytes, and the build has the instructions.
    unsafe {
        match order {
            Ordering::Relaxed => exchange!("", ""),
            Ordering::Acquire => exchange!("a", ""),
            Ordering::Release => exchange!("", "l"),
            _ => exchange!("a", "l"),
        }
    }
    u128::from(high) << 64 | u128::from(low)
}

#[inline(always)]
pub(super) fn guess(cell: &Cell) -> u128 {
    load(cell, Ordering::Relaxed)
}

#[inline(always)]
pub(super) fn load(cell: &Cell, order: Ordering) -> u128 {
    compare_exchange(cell, 0, 0, order)
}

#[inline(always)]
pub(super) fn store(cell: &Cell, value: u128, order: Ordering) {
    super::swap(cell, value, order);
}
