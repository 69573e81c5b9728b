//! Gives an instruction its `.sem`, `.scope` and `.space`, and the fences around it.
//!
//! | | sm_70 and later | sm_60 |
//! |---|---|---|
//! | `Release` | `.release` | `membar` before |
//! | `Acquire` | `.acquire` | `membar` after |
//! | `SeqCst` | `fence.sc`, then `.acquire` (a store: `.relaxed`) | `membar` before and after |

use core::arch::asm;
use core::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};

use super::chip::SM;
use crate::order::FenceOrder;
use crate::scope::Scope;
use crate::scope::sealed::Level;

/// Whether instructions take an ordering.
pub(super) const HAS_SEM: bool = SM >= 70;

/// The scope that PTX has for `S`.
pub(super) const fn level<S: Scope>() -> Level {
    match S::LEVEL {
        Level::Thread | Level::Subgroup => Level::Workgroup,
        Level::Cluster if SM < 90 => Level::Device,
        level => level,
    }
}

/// Expands to the `asm!` for `$head`, then each qualifier, then `$tail`, whose `{at}` is `$ptr`.
/// `S` and `M` are the caller's. All but one arm fall away at compile time.
macro_rules! ptx {
    // `ld` and `st` have no scope before sm_70: `.volatile` keeps them out of the caches.
    ($op:literal $old:ident [$($sem:ident $text:literal)*] $order:ident, $($rest:tt)*) => {
        if const { qualify::HAS_SEM } {
            ptx!(@ordered $op [$($sem $text)*] $order, $($rest)*)
        } else {
            ptx!(@$old $op, $($rest)*)
        }
    };
    (@ordered $op:literal [] $order:ident, $($rest:tt)*) => { ptx!(@scoped concat!($op, ".relaxed"), $($rest)*) };
    (@ordered $op:literal [$sem:ident $text:literal $($more:tt)*] $order:ident, $($rest:tt)*) => {
        if matches!($order, Ordering::$sem) {
            ptx!(@scoped concat!($op, $text), $($rest)*)
        } else {
            ptx!(@ordered $op [$($more)*] $order, $($rest)*)
        }
    };
    (@volatile $head:expr, $($rest:tt)*) => { ptx!(@spaced concat!($head, ".volatile"), $($rest)*) };
    (@scoped $head:expr, $($rest:tt)*) => {
        if const { matches!(qualify::level::<S>(), Level::Workgroup) } {
            ptx!(@spaced concat!($head, ".cta"), $($rest)*)
        } else if const { matches!(qualify::level::<S>(), Level::Cluster) } {
            ptx!(@spaced concat!($head, ".cluster"), $($rest)*)
        } else if const { matches!(qualify::level::<S>(), Level::Device) } {
            ptx!(@spaced concat!($head, ".gpu"), $($rest)*)
        } else {
            ptx!(@spaced concat!($head, ".sys"), $($rest)*)
        }
    };
    (@spaced $head:expr, global $($rest:tt)*) => { ptx!(@asm concat!($head, ".global"), $($rest)*) };
    (@spaced $head:expr, any $($rest:tt)*) => {
        if const { space::is_generic::<M>() } {
            ptx!(@asm $head, $($rest)*)
        } else if const { space::is_shared::<M>() } {
            ptx!(@asm concat!($head, ".shared"), $($rest)*)
        } else {
            ptx!(@asm concat!($head, ".global"), $($rest)*)
        }
    };
    (@asm $head:expr, $at:ident, $tail:expr, $($operands:tt)*) => {
        // SAFETY: the address is valid in this space and scope, by `Address::new`.
        unsafe { core::arch::asm!(concat!($head, $tail), $($operands)*, at = in(reg64) $at, options(nostack)) }
    };
}

/// Runs an instruction with the fences that `order` needs, passing it the `.sem` left for it to
/// carry. `READS` is false for a store, which has nothing to acquire.
#[inline(always)]
pub(super) fn ordered<S: Scope, const READS: bool, T>(
    order: Ordering,
    instruction: impl FnOnce(Ordering) -> T,
) -> T {
    if order == SeqCst || (!HAS_SEM && matches!(order, Release | AcqRel)) {
        fence::<S>(SeqCst);
    }
    let sem = match order {
        SeqCst if READS => Acquire,
        SeqCst => Relaxed,
        _ => order,
    };
    let result = instruction(sem);
    if !HAS_SEM && matches!(sem, Acquire | AcqRel) {
        fence::<S>(SeqCst);
    }
    result
}

#[inline(always)]
pub(crate) fn fence<S: Scope>(order: impl FenceOrder) {
    macro_rules! fences {
        ($($level:pat => $membar:literal $scope:literal,)*) => {
            // SAFETY: a fence only orders.
            unsafe {
                match const { level::<S>() } {
                    $($level if !HAS_SEM => asm!(concat!("membar.", $membar, ";"), options(nostack)),
                    $level if order.get() == SeqCst => asm!(concat!("fence.sc.", $scope, ";"), options(nostack)),
                    $level => asm!(concat!("fence.acq_rel.", $scope, ";"), options(nostack)),)*
                }
            }
        };
    }
    fences! {
        Level::Thread | Level::Subgroup | Level::Workgroup => "cta" "cta",
        Level::Cluster => "gl" "cluster",
        Level::Device => "gl" "gpu",
        Level::System => "sys" "sys",
    }
}
