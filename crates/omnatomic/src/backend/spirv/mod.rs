//! Vulkan, through rust-gpu's `asm!`: the `OpAtomic*` instructions and the barriers, under the
//! Vulkan memory model. See "Atomic Instructions" and "Memory Semantics" in the SPIR-V
//! specification.
//!
//! An instruction that the build has no capability for fails validation even in dead code, so every
//! choice here is an `if const`.

mod operand;
mod subgroup;
mod table;

use core::arch::asm;
use core::mem::MaybeUninit;

use super::{Address, Codes, Instruction, Place};
use crate::order::{AcqRel, FenceOrder, LoadOrder, Order};
use crate::scope::{Scope, Workgroup};
use crate::space::Space;
use operand::{exchange_semantics, scope, semantics};
pub(crate) use subgroup::Active;
pub(crate) use table::Primitive;

/// An atomic instruction: its operands after the scope and semantics are loaded from the named
/// variables, and its result is stored to `$out`.
macro_rules! atomic {
    ($out:ident = $op:literal $ptr:expr, $order:ty $(, $value:ident)?) => {
        // SAFETY: the address is valid by `Address::new`, and the variables are the caller's own.
        unsafe {
            asm!(
                "%u32 = OpTypeInt 32 0",
                "%scope = OpConstant %u32 {scope}",
                "%semantics = OpConstant %u32 {semantics}",
                $(concat!("%", stringify!($value), " = OpLoad _ {}"),)?
                concat!("%old = ", $op, " _ {ptr} %scope %semantics" $(, " %", stringify!($value))?),
                "OpStore {out} %old",
                $(in(reg) &$value,)?
                scope = const scope::<S>(),
                semantics = const semantics::<$order>(),
                ptr = in(reg) $ptr,
                out = in(reg) &mut $out,
            )
        }
    };
}
use atomic;

impl<R: Primitive, S: Scope, M: Space> Address<R, S, M> {
    #[inline(always)]
    fn load_as<O: Order>(self, _: O) -> R {
        let mut old = R::default();
        atomic!(old = "OpAtomicLoad" self.ptr, O);
        old
    }

    #[inline(always)]
    fn store_as<O: Order>(self, value: R, _: O) {
        // SAFETY: the address is valid by `Address::new`.
        unsafe {
            asm!(
                "%u32 = OpTypeInt 32 0",
                "%scope = OpConstant %u32 {scope}",
                "%semantics = OpConstant %u32 {semantics}",
                "%value = OpLoad _ {value}",
                "OpAtomicStore {ptr} %scope %semantics %value",
                scope = const scope::<S>(),
                semantics = const semantics::<O>(),
                ptr = in(reg) self.ptr,
                value = in(reg) &value,
            );
        }
    }

    #[inline(always)]
    fn swap_as<O: Order>(self, value: R, _: O) -> R {
        let mut old = R::default();
        atomic!(old = "OpAtomicExchange" self.ptr, O, value);
        old
    }

    #[inline(always)]
    fn exchange_as<O: Order, F: Order>(self, current: R, new: R, _: O, _: F) -> R {
        let mut seen = R::default();
        // SAFETY: the address is valid by `Address::new`.
        unsafe {
            asm!(
                "%u32 = OpTypeInt 32 0",
                "%scope = OpConstant %u32 {scope}",
                "%success = OpConstant %u32 {success}",
                "%failure = OpConstant %u32 {failure}",
                "%new = OpLoad _ {new}",
                "%current = OpLoad _ {current}",
                "%seen = OpAtomicCompareExchange _ {ptr} %scope %success %failure %new %current",
                "OpStore {seen} %seen",
                scope = const scope::<S>(),
                success = const exchange_semantics::<O, F>(),
                failure = const semantics::<F>(),
                ptr = in(reg) self.ptr,
                new = in(reg) &new,
                current = in(reg) &current,
                seen = in(reg) &mut seen,
            );
        }
        seen
    }
}

impl<R: Primitive, S: Scope, M: Space> Place for Address<R, S, M> {
    type Bits = R::Bits;

    const DIRECT: Codes = table::codes::<R>();

    #[inline(always)]
    fn load(self, order: impl LoadOrder) -> R::Bits {
        self.load_as(order).bits()
    }

    #[inline(always)]
    fn store(self, value: R::Bits, order: impl Order) {
        self.store_as(R::of_bits(value), order);
    }

    #[inline(always)]
    fn swap(self, value: R::Bits, order: impl Order) -> R::Bits {
        self.swap_as(R::of_bits(value), order).bits()
    }

    #[inline(always)]
    fn compare_exchange(
        self,
        current: R::Bits,
        new: R::Bits,
        success: impl Order,
        failure: impl LoadOrder,
    ) -> Result<R::Bits, R::Bits> {
        let seen = self.exchange_as(R::of_bits(current), R::of_bits(new), success, failure);
        super::place::outcome(seen.bits(), current)
    }

    #[inline(always)]
    fn fetch<I: Instruction>(self, operand: R::Bits, order: impl Order) -> R::Bits {
        table::fetch::<I, R, S, _>(self.ptr, R::of_bits(operand), order).bits()
    }
}

#[inline(always)]
pub(crate) fn fence<S: Scope>(order: impl FenceOrder) {
    #[inline(always)]
    fn emit<S: Scope, O: Order>(_: O) {
        // SAFETY: a fence only orders.
        unsafe {
            asm!(
                "%u32 = OpTypeInt 32 0",
                "%scope = OpConstant %u32 {scope}",
                "%semantics = OpConstant %u32 {semantics}",
                "OpMemoryBarrier %scope %semantics",
                scope = const scope::<S>(),
                semantics = const semantics::<O>(),
            );
        }
    }
    emit::<S, _>(order);
}

/// SPIR-V has no way to pause.
#[inline(always)]
pub(crate) fn backoff() {}

/// # Safety
/// See [`crate::workgroup::barrier`].
#[inline(always)]
pub(crate) unsafe fn barrier() {
    // SAFETY: the caller promises that the whole workgroup gets here.
    unsafe {
        asm!(
            "%u32 = OpTypeInt 32 0",
            "%scope = OpConstant %u32 {scope}",
            "%semantics = OpConstant %u32 {semantics}",
            "OpControlBarrier %scope %scope %semantics",
            scope = const scope::<Workgroup>(),
            semantics = const semantics::<AcqRel>(),
        );
    }
}

/// Lends `f` a copy of the data that a lock guards, and writes it back. Orderings cover only
/// accesses marked `NonPrivatePointer`, which rust-gpu's own are not.
///
/// # Safety
/// The caller holds the lock.
#[inline(always)]
pub(crate) unsafe fn with_guarded<T: Copy, R>(data: *mut T, f: impl FnOnce(&mut T) -> R) -> R {
    // SAFETY: the lock makes the access exclusive, and the load initialises the copy.
    unsafe {
        let mut copy = MaybeUninit::<T>::uninit();
        asm!("%value = OpLoad _ {} NonPrivatePointer", "OpStore {} %value", in(reg) data, in(reg) copy.as_mut_ptr());
        let mut copy = copy.assume_init();
        let result = f(&mut copy);
        write_guarded(data, copy);
        result
    }
}

/// Writes the data that a lock guards.
///
/// # Safety
/// The caller has it to itself.
#[inline(always)]
pub(crate) unsafe fn write_guarded<T>(data: *mut T, value: T) {
    // SAFETY: the caller's promise.
    unsafe {
        asm!("%value = OpLoad _ {}", "OpStore {} %value NonPrivatePointer", in(reg) &value, in(reg) data)
    };
}
