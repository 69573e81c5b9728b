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

/// The generic address at which shared memory starts. Adding and subtracting it in the open, in
/// place of a `cvta` each way, lets the two cancel.
#[inline(always)]
pub(super) fn shared_window() -> usize {
    let window;
    // SAFETY: arithmetic on a register.
    unsafe {
        asm!("cvta.shared.u64 {}, {};", out(reg64) window, in(reg64) 0_usize, options(pure, nomem, nostack))
    };
    window
}

/// The address as an instruction that names `M` takes it.
#[inline(always)]
pub(super) fn within<T, M: Space>(ptr: *mut T) -> usize {
    let mut address = ptr.expose_provenance();
    match M::REGION {
        Region::Generic => {}
        // SAFETY: arithmetic on a register.
        Region::Global => unsafe {
            asm!("cvta.to.global.u64 {}, {};", out(reg64) address, in(reg64) address, options(pure, nomem, nostack))
        },
        Region::Shared => address = address.wrapping_sub(shared_window()),
    }
    address
}

/// The aligned word that holds the byte at `ptr`, and that byte's offset in it.
#[inline(always)]
pub(super) fn word_of<T, M: Space>(ptr: *mut T) -> (*mut u32, u32) {
    if const { is_shared::<M>() } {
        // In the window's own terms, so that it still cancels.
        let address = within::<_, M>(ptr);
        let word = shared_window().wrapping_add(address & !3);
        (
            core::ptr::with_exposed_provenance_mut(word),
            address as u32 & 3,
        )
    } else {
        // An offset, not a mask, through which LLVM would lose track of the space.
        let offset = ptr.addr() & 3;
        (ptr.wrapping_byte_sub(offset).cast(), offset as u32)
    }
}
