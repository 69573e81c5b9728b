//! CPUs, through `core::sync::atomic`. Scopes and spaces mean nothing here, and a subgroup is
//! one thread, except while the CPU device checks a kernel.

#[cfg(cpu_device)]
pub(crate) mod checker;
mod native;
#[cfg(feature = "std")]
mod sleep;
#[cfg(has_128)]
mod wide;
pub(crate) mod workgroup;

use core::sync::atomic::{self, Ordering};

#[cfg(cpu_device)]
pub(crate) use self::checker::Active;
use self::workgroup::Touch;
pub(crate) use self::workgroup::{barrier, with_workgroup_memory};
#[cfg(not(cpu_device))]
pub(crate) use super::subgroup::Alone as Active;
use super::{Address, Code, Codes, Instruction, Place, Vectors};
use crate::order::{FenceOrder, LoadOrder, Order};
use crate::scope::Scope;
use crate::space::Space;
use crate::value::{Bits, Repr};

/// A type that the CPU has atomics for.
pub trait Primitive: Copy {
    type Bits: Bits;
    type Cell;
    /// What `fetch_min` and `fetch_max` are on the cell.
    const EXTREMA: [Code; 2];

    fn load(cell: &Self::Cell, order: Ordering) -> Self;
    fn store(cell: &Self::Cell, value: Self, order: Ordering);
    fn swap(cell: &Self::Cell, value: Self, order: Ordering) -> Self;
    fn exchange<const WEAK: bool>(
        cell: &Self::Cell,
        current: Self,
        new: Self,
        orders: [Ordering; 2],
    ) -> Result<Self, Self>;
    fn fetch(cell: &Self::Cell, code: Code, operand: Self, order: Ordering) -> Self;
}

macro_rules! primitives {
    ($extrema:expr, $fetch:tt: $($(#[$cfg:meta])? $ty:ty = $cell:ty),*) => {$(
        $(#[$cfg])?
        impl Primitive for $ty {
            type Bits = Self;
            type Cell = $cell;
            const EXTREMA: [Code; 2] = $extrema;

            #[inline(always)]
            fn load(cell: &$cell, order: Ordering) -> Self { cell.load(order) }
            #[inline(always)]
            fn store(cell: &$cell, value: Self, order: Ordering) { cell.store(value, order) }
            #[inline(always)]
            fn swap(cell: &$cell, value: Self, order: Ordering) -> Self { cell.swap(value, order) }
            #[inline(always)]
            fn exchange<const WEAK: bool>(cell: &$cell, current: Self, new: Self, [success, failure]: [Ordering; 2]) -> Result<Self, Self> {
                if WEAK {
                    cell.compare_exchange_weak(current, new, success, failure)
                } else {
                    cell.compare_exchange(current, new, success, failure)
                }
            }
            primitives!(@$fetch);
        }
    )*};
    (@integer) => {
        #[inline(always)]
        fn fetch(cell: &Self::Cell, code: Code, operand: Self, order: Ordering) -> Self {
            match code {
                Code::Add => cell.fetch_add(operand, order),
                Code::Sub => cell.fetch_sub(operand, order),
                Code::And => cell.fetch_and(operand, order),
                Code::Or => cell.fetch_or(operand, order),
                Code::Xor => cell.fetch_xor(operand, order),
                Code::Nand => cell.fetch_nand(operand, order),
                Code::SignedMin | Code::UnsignedMin => cell.fetch_min(operand, order),
                Code::SignedMax | Code::UnsignedMax => cell.fetch_max(operand, order),
                _ => unreachable!("not in `Place::DIRECT`"),
            }
        }
    };
    (@pointer) => {
        // `AtomicPtr::fetch_byte_add` is newer than the oldest Rust that this crate supports.
        #[inline(always)]
        fn fetch(cell: &Self::Cell, code: Code, bytes: Self, order: Ordering) -> Self {
            // SAFETY: the same size and alignment, and the same width of access.
            let address = unsafe { atomic::AtomicUsize::from_ptr(cell.as_ptr().cast()) };
            core::ptr::with_exposed_provenance_mut(usize::fetch(address, code, bytes.addr(), order))
        }
    };
}

primitives! { [Code::UnsignedMin, Code::UnsignedMax], integer:
    u8 = atomic::AtomicU8, u16 = atomic::AtomicU16, u32 = atomic::AtomicU32,
    #[cfg(target_has_atomic = "64")] u64 = atomic::AtomicU64, usize = atomic::AtomicUsize
}
primitives! { [Code::SignedMin, Code::SignedMax], integer:
    i8 = atomic::AtomicI8, i16 = atomic::AtomicI16, i32 = atomic::AtomicI32,
    #[cfg(target_has_atomic = "64")] i64 = atomic::AtomicI64, isize = atomic::AtomicIsize
}
primitives! { [Code::UnsignedMin, Code::UnsignedMax], pointer: *mut () = atomic::AtomicPtr<()> }

impl<R: Repr, S, M: Space> Address<R, S, M> {
    #[inline(always)]
    fn cell(&self, _touch: Touch) -> &R::Cell {
        // Ordinary threads come here too, so a release build must have no trace of this.
        #[cfg(all(cpu_device, debug_assertions))]
        checker::access(self.ptr.addr(), M::REGION, _touch);
        // SAFETY: `Address::new` asks all that `core`'s `from_ptr` does.
        unsafe { &*self.ptr.cast() }
    }
}

/// A contended thread first pauses for two to this power of spin hints. A longer pause gains on a
/// cell that is hammered, and loses where threads do other work between updates.
const MIN_BACK_OFF: u32 = 3;
/// The pause doubles with each loss, up to two to this power.
const MAX_BACK_OFF: u32 = 6;

impl<R: Repr, S: Scope, M: Space> Place for Address<R, S, M> {
    type Bits = R;

    const DIRECT: Codes = native::direct(R::EXTREMA);
    const NATIVE: Codes = native::native(size_of::<R>(), R::EXTREMA);

    #[inline(always)]
    fn load(self, order: impl LoadOrder) -> R {
        R::load(self.cell(Touch::Load), order.get())
    }

    #[inline(always)]
    fn store(self, value: R, order: impl Order) {
        R::store(self.cell(Touch::Store), value, order.get());
    }

    #[inline(always)]
    fn swap(self, value: R, order: impl Order) -> R {
        R::swap(self.cell(Touch::Update), value, order.get())
    }

    #[inline(always)]
    fn compare_exchange(
        self,
        current: R,
        new: R,
        success: impl Order,
        failure: impl LoadOrder,
    ) -> Result<R, R> {
        R::exchange::<false>(
            self.cell(Touch::Update),
            current,
            new,
            [success.get(), failure.get()],
        )
    }

    #[inline(always)]
    fn compare_exchange_weak(
        self,
        current: R,
        new: R,
        success: impl Order,
        failure: impl LoadOrder,
    ) -> Result<R, R> {
        R::exchange::<true>(
            self.cell(Touch::Update),
            current,
            new,
            [success.get(), failure.get()],
        )
    }

    #[inline(always)]
    fn fetch<I: Instruction>(self, operand: R, order: impl Order) -> R {
        R::fetch(self.cell(Touch::Update), I::CODE, operand, order.get())
    }

    // The winner keeps the cache line for a run of updates, instead of passing it back each time.
    #[inline(always)]
    fn back_off(self, _seen: R, losses: u32, order: impl LoadOrder) -> R {
        mark_cold();
        for _ in 0..1_u32 << losses.saturating_add(MIN_BACK_OFF).min(MAX_BACK_OFF) {
            core::hint::spin_loop();
        }
        self.load(order)
    }

    #[cfg(feature = "std")]
    #[inline(always)]
    fn wait_until(self, done: impl FnMut() -> bool) {
        sleep::wait_until(self.ptr.addr(), done);
    }

    #[cfg(feature = "std")]
    #[inline(always)]
    fn notify(self, wake: super::Wake) {
        sleep::notify(self.ptr.addr(), wake);
    }
}

impl<S: Scope, M: Space> Vectors for Address<u32, S, M> {}

#[cold]
#[inline(always)]
fn mark_cold() {}

#[inline(always)]
#[expect(
    clippy::extra_unused_type_parameters,
    reason = "every back end's signature"
)]
pub(crate) fn fence<S: Scope>(order: impl FenceOrder) {
    atomic::fence(order.get());
}

#[inline]
pub(crate) fn backoff() {
    if !workgroup::yield_to_group() {
        core::hint::spin_loop();
    }
}
