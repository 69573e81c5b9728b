//! NVIDIA, through inline PTX: `ld`, `st`, `atom`, `red` and `fence`. LLVM's own atomics drop the
//! ordering and scope. See the PTX ISA's chapters "Memory Consistency Model" and "Parallel
//! Synchronization and Communication Instructions".
//!
//! [`table`] lists the instructions, and [`qualify`] gives them their ordering, scope and space.

mod chip;
#[macro_use]
mod qualify;
mod space;
mod subgroup;
mod table;
#[cfg(has_128)]
mod wide;
mod word;

use core::arch::asm;

use super::emulate::{self, Subword};
pub(crate) use super::gpu::Primitive;
use super::{Address, Codes, Instruction, Place, Vectors};
use crate::order::{LoadOrder, Order};
use crate::scope::Scope;
use crate::space::Space;
use crate::value::Repr;
pub(crate) use qualify::fence;
pub(crate) use subgroup::Active;

impl<R: Repr, S: Scope, M: Space> Address<R, S, M> {
    /// `atom` has no bytes. Its 16-bit compare-exchange is itself a loop on the word, so retry loops
    /// do without it.
    const NARROW: bool = size_of::<R>() < 4;

    #[inline(always)]
    fn subword(self) -> Subword<Address<u32, S, M>, R> {
        let (word, offset) = space::word_of::<_, M>(self.ptr);
        // SAFETY: whoever made the cell vouched for its word, and only instructions that keep the
        // other bytes as they are touch it.
        let word = unsafe { Address::new(word) };
        Subword::new(word, 8 * offset)
    }

    /// Plain access to a cell on the stack.
    #[inline(always)]
    fn replace_private(self, f: impl FnOnce(R) -> Option<R>) -> Result<R, R> {
        // SAFETY: no other thread can reach this thread's stack.
        unsafe {
            let old = self.ptr.read();
            self.ptr.write(f(old).ok_or(old)?);
            Ok(old)
        }
    }
}

impl<R: Repr, S: Scope, M: Space> Place for Address<R, S, M> {
    type Bits = R;

    const DIRECT: Codes =
        Self::NATIVE.or(Subword::<Address<u32, S, M>, R>::LOOPS.when(Self::NARROW));
    const NATIVE: Codes =
        table::codes(size_of::<R>()).or(emulate::SUBWORD_CODES.when(Self::NARROW));
    const MAY_BE_PRIVATE: bool = space::is_generic::<M>();

    #[inline(always)]
    fn is_private(self) -> bool {
        Self::MAY_BE_PRIVATE && space::on_stack(self.ptr)
    }

    #[inline(always)]
    fn load(self, order: impl LoadOrder) -> R {
        if self.is_private() {
            // SAFETY: no other thread can reach this thread's stack.
            return unsafe { self.ptr.read() };
        }
        word::load(self, order.get())
    }

    #[inline(always)]
    fn store(self, value: R, order: impl Order) {
        if self.is_private() {
            let _ = self.replace_private(|_| Some(value));
        } else {
            word::store(self, value, order.get());
        }
    }

    #[inline(always)]
    fn swap(self, value: R, order: impl Order) -> R {
        if self.is_private() {
            let (Ok(old) | Err(old)) = self.replace_private(|_| Some(value));
            old
        } else if const { Self::NARROW } {
            self.subword().swap(value, order)
        } else {
            word::swap(self, value, order.get())
        }
    }

    #[inline(always)]
    fn compare_exchange(
        self,
        current: R,
        new: R,
        success: impl Order,
        failure: impl LoadOrder,
    ) -> Result<R, R> {
        if self.is_private() {
            self.replace_private(|old| (old == current).then_some(new))
        } else if const { Self::NARROW && !(size_of::<R>() == 2 && table::CAS_16) } {
            self.subword()
                .compare_exchange(current, new, success, failure)
        } else {
            let order = crate::order::join(success.get(), failure.get());
            super::place::outcome(word::compare_exchange(self, current, new, order), current)
        }
    }

    #[inline(always)]
    fn try_update(
        self,
        set: impl Order,
        fetch: impl LoadOrder,
        f: impl FnMut(R) -> Option<R>,
    ) -> Result<R, R> {
        if const { Self::NARROW } && !self.is_private() {
            self.subword().try_update(set, fetch, f)
        } else {
            emulate::retry(self, set, fetch, f)
        }
    }

    #[inline(always)]
    fn fetch<I: Instruction>(self, operand: R, order: impl Order) -> R {
        if const { table::codes(size_of::<R>()).has(I::CODE) } {
            table::scalar::<I, R, S, M, true>(self.ptr, operand, order.get())
        } else {
            self.subword().fetch::<I>(operand, order)
        }
    }

    #[inline(always)]
    fn reduce<I: Instruction>(self, operand: R, order: impl Order) {
        if const { table::codes(size_of::<R>()).has(I::CODE) } {
            table::scalar::<I, R, S, M, false>(self.ptr, operand, order.get());
        } else {
            self.subword().reduce::<I>(operand, order);
        }
    }
}

impl<S: Scope, M: Space> Vectors for Address<u32, S, M> {
    // Only pairs of halves work in shared memory.
    const PACKED: [Codes; 3] = [
        table::packed_codes(1),
        table::packed_codes(2).when(!space::is_shared::<M>()),
        table::packed_codes(4).when(!space::is_shared::<M>()),
    ];

    #[inline(always)]
    fn reaches(self, words: usize) -> bool {
        if words == 1 {
            !self.is_private()
        } else {
            space::in_global::<_, M>(self.ptr)
        }
    }

    #[inline(always)]
    fn add_packed<I: Instruction, const WORDS: usize, const FETCH: bool>(
        self,
        operand: [u32; WORDS],
        order: impl Order,
    ) -> [u32; WORDS] {
        table::packed::<I, S, M, WORDS, FETCH>(self.ptr, operand, order.get())
    }
}

#[inline(always)]
pub(crate) fn backoff() {
    if const { chip::SM >= 70 && chip::PTX >= 63 } {
        // SAFETY: it only suspends the thread, for a fraction of a trip to global memory.
        unsafe { asm!("nanosleep.u32 64;", options(nostack)) };
    }
}

/// Link-time optimisation splits call sites once more, when the loop of `together!` is gone, and
/// copies the few instructions before the call, convergent or not. LLVM counts each word of this
/// comment as an instruction.
#[inline(always)]
fn padding() {
    // SAFETY: a comment.
    unsafe { asm!("// ; too; long; to; be; copied", options(nomem, nostack)) };
}

/// # Safety
/// See [`crate::workgroup::barrier`].
#[rustc_no_mir_inline]
#[inline(always)]
pub(crate) unsafe fn barrier() {
    // Intrinsics, which are convergent, as in `subgroup`.
    unsafe extern "unadjusted" {
        #[link_name = "llvm.nvvm.barrier0"]
        fn bar_sync();
        #[link_name = "llvm.nvvm.barrier.sync"]
        fn barrier_sync(id: u32);
    }
    padding();
    // SAFETY: the caller promises that the whole workgroup gets here. It orders memory itself.
    unsafe {
        if const { chip::SM >= 70 } {
            // Unlike `bar.sync`, this allows a warp whose lanes arrive apart, as after a retry loop.
            barrier_sync(0);
        } else {
            bar_sync();
        }
    }
}

/// # Safety
/// See [`crate::workgroup::with_memory`].
#[rustc_no_mir_inline]
#[inline(always)]
pub(crate) unsafe fn with_workgroup_memory<T, R>(f: impl FnOnce(&T) -> R) -> R {
    // A copy of the declaration would be a second variable, and LLVM copies no block that holds
    // this convergent call. ptxas drops it.
    <Active as super::subgroup::Lanes>::here();
    padding();
    let offset: usize;
    // SAFETY: it declares a variable and takes its address. The braces keep the name local.
    unsafe {
        asm!(
            "{{ .shared .align {align} .b8 omnatomic_shared[{size}]; mov.u64 {offset}, omnatomic_shared; }}",
            align = const if align_of::<T>() > 16 { align_of::<T>() } else { 16 },
            size = const if size_of::<T>() > 0 { size_of::<T>() } else { 1 },
            offset = out(reg64) offset,
            options(nomem, nostack),
        );
    }
    let address = space::shared_window().wrapping_add(offset);
    // SAFETY: sized and aligned for `T`, and the caller promises that any bytes are a `T`.
    f(unsafe { &*core::ptr::with_exposed_provenance(address) })
}
