//! State spaces: testing a generic address, and converting it.

use core::arch::asm;

use crate::space::Space;
use crate::space::sealed::Region;

// Intrinsics, not `asm!`, so that LLVM folds them where it knows the space, as for a kernel's
// arguments.
unsafe extern "unadjusted" {
    #[link_name = "llvm.nvvm.isspacep.local"]
    safe fn is_local(ptr: *const u8) -> bool;
    #[link_name = "llvm.nvvm.isspacep.global"]
    safe fn is_global(ptr: *const u8) -> bool;
}

pub(super) const fn is_generic<M: Space>() -> bool {
    matches!(M::REGION, Region::Generic)
}

pub(super) const fn is_shared<M: Space>() -> bool {
    matches!(M::REGION, Region::Shared)
}

#[inline(always)]
pub(super) fn on_stack<T>(ptr: *mut T) -> bool {
    is_local(ptr.cast())
}

#[inline(always)]
pub(super) fn in_global<T, M: Space>(ptr: *mut T) -> bool {
    if const { is_generic::<M>() } {
        is_global(ptr.cast())
    } else {
        !is_shared::<M>()
    }
}

/// The address as an instruction that names `M` takes it.
#[inline(always)]
pub(super) fn within<T, M: Space>(ptr: *mut T) -> usize {
    let mut address = ptr.expose_provenance();
    // SAFETY: arithmetic on a register.
    unsafe {
        match M::REGION {
            Region::Generic => {}
            Region::Global => {
                asm!("cvta.to.global.u64 {}, {};", out(reg64) address, in(reg64) address, options(pure, nomem, nostack))
            }
            Region::Shared => {
                asm!("cvta.to.shared.u64 {}, {};", out(reg64) address, in(reg64) address, options(pure, nomem, nostack))
            }
        }
    }
    address
}
