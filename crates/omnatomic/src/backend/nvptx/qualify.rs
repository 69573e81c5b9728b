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
use crate::space::Space;
use crate::space::sealed::Region;

/// Whether instructions take an ordering.
const HAS_SEM: bool = SM >= 70;

/// The scope that PTX has for `S`.
const fn level<S: Scope>() -> Level {
    match S::LEVEL {
        Level::Thread | Level::Subgroup => Level::Workgroup,
        Level::Cluster if SM < 90 => Level::Device,
        level => level,
    }
}

/// The arms of `ptx!` that a cell takes. rustc evaluates every `const` block of a function for each
/// instance of it, so a block at each of the thousands of branches would take minutes.
pub(super) struct Arms<S, M>(S, M);

impl<S: Scope, M: Space> Arms<S, M> {
    pub(super) const SCOPE: u8 = match level::<S>() {
        Level::Thread | Level::Subgroup | Level::Workgroup => 0,
        Level::Cluster => 1,
        Level::Device => 2,
        Level::System => 3,
    };
    pub(super) const SPACE: u8 = match M::REGION {
        Region::Generic => 0,
        Region::Global => 1,
        Region::Shared => 2,
    };
}

/// Expands to the `asm!` for `$op`, then each qualifier, then `$tail`, whose `{at}` is `$at`.
/// `S` and `M` are the caller's. All but one arm fall away at compile time.
macro_rules! ptx {
    ($op:literal $old:ident $sems:tt $order:ident, $($rest:tt)*) => {
        match qualify::Arms::<S, M>::SCOPE {
            0 => ptx!(@spaced [$op $old $sems $order ".cta"] $($rest)*),
            1 => ptx!(@spaced [$op $old $sems $order ".cluster"] $($rest)*),
            2 => ptx!(@spaced [$op $old $sems $order ".gpu"] $($rest)*),
            _ => ptx!(@spaced [$op $old $sems $order ".sys"] $($rest)*),
        }
    };
    (@spaced [$($head:tt)*] global $($rest:tt)*) => { with_sem!($($head)* ".global", $($rest)*) };
    (@spaced [$($head:tt)*] any $($rest:tt)*) => {
        match qualify::Arms::<S, M>::SPACE {
            0 => with_sem!($($head)* "", $($rest)*),
            1 => with_sem!($($head)* ".global", $($rest)*),
            _ => with_sem!($($head)* ".shared", $($rest)*),
        }
    };
    (@asm [$($head:literal)*] $at:ident, $tail:expr, $($operands:tt)*) => {
        // SAFETY: the address is valid in this space and scope, by `Address::new`.
        unsafe { core::arch::asm!(concat!($($head,)* $tail), $($operands)*, at = in(reg64) $at, options(nostack)) }
    };
}

#[cfg(any(target_feature = "sm_70", target_feature = "compute_70"))]
macro_rules! with_sem {
    ($op:literal $old:ident [] $order:ident $scope:literal $space:literal, $($rest:tt)*) => {
        ptx!(@asm [$op ".relaxed" $scope $space] $($rest)*)
    };
    ($op:literal $old:ident [$sem:ident $text:literal $($more:tt)*] $order:ident $scope:literal $space:literal, $($rest:tt)*) => {
        match $order {
            Ordering::$sem => ptx!(@asm [$op $text $scope $space] $($rest)*),
            _ => with_sem!($op $old [$($more)*] $order $scope $space, $($rest)*),
        }
    };
}

/// Here `ld` and `st` have no scope either: `.volatile` keeps them out of the caches.
#[cfg(not(any(target_feature = "sm_70", target_feature = "compute_70")))]
macro_rules! with_sem {
    ($op:literal $old:ident $sems:tt $order:ident $scope:literal $space:literal, $($rest:tt)*) => {{
        let _ = $order;
        with_sem!(@$old $op $scope $space $($rest)*)
    }};
    (@volatile $op:literal $scope:literal $space:literal $($rest:tt)*) => { ptx!(@asm [$op ".volatile" $space] $($rest)*) };
    (@scoped $op:literal $scope:literal $space:literal $($rest:tt)*) => { ptx!(@asm [$op $scope $space] $($rest)*) };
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
