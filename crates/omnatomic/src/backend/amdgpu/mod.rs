//! AMD, through LLVM's own scoped atomics: `atomicrmw`, `cmpxchg`, `load atomic`, `store atomic`
//! and `fence`, each with a `syncscope`. See "Memory Model" in LLVM's AMDGPU user guide.
//!
//! Rust can spell neither a scope nor `asm!` here, so the instructions live in a shim of
//! always-inline bitcode, generated from [`table`]. LLVM then picks what clang's builtins get.

mod chip;
mod shim;
mod table;

use core::sync::atomic::Ordering;

pub(crate) use super::gpu::Primitive;
use super::subgroup::Lanes;
use super::{Address, Code, Codes, Instruction, Place, Vectors};
use crate::order::{FenceOrder, LoadOrder, Order};
use crate::scope::{Scope, Workgroup};
use crate::space::{Generic, Space};
use crate::value::Repr;

/// Calls `f` with the selector as a constant, even when the ordering is known only at run time.
#[inline(always)]
fn select<S: Scope, M: Space, T>(code: Code, order: Ordering, f: impl Fn(u32) -> T) -> T {
    let selector = |order| table::selector(code, order, S::LEVEL as usize, M::REGION as usize);
    match order {
        Ordering::Relaxed => f(selector(0)),
        Ordering::Acquire => f(selector(1)),
        Ordering::Release => f(selector(2)),
        Ordering::AcqRel => f(selector(3)),
        _ => f(selector(4)),
    }
}

impl<R: Repr, S: Scope, M: Space> Address<R, S, M> {
    #[inline(always)]
    fn rmw(self, code: Code, operand: R, order: Ordering) -> R {
        // SAFETY: the address is valid by `Address::new`, and the table has the code at this width.
        select::<S, M, _>(
            code,
            order,
            #[inline(always)]
            |selector| unsafe { shim::rmw(selector, self.ptr, operand) },
        )
    }
}

/// The codes that the table has at a width.
const fn listed(bits: usize) -> Codes {
    let mut codes = Codes::of(&[]);
    let mut rows = table::RMW.as_slice();
    while let [(code, _, widths, _), rest @ ..] = rows {
        let fits = widths.len() > 1 || widths[0] == bits;
        codes = codes.or(Codes::of(&[*code]).when(fits && !matches!(*code, table::SWAP)));
        rows = rest;
    }
    codes
}

impl<R: Repr, S: Scope, M: Space> Place for Address<R, S, M> {
    type Bits = R;

    const DIRECT: Codes = listed(8 * size_of::<R>());
    const NATIVE: Codes = Self::DIRECT.and(chip::native(size_of::<R>(), S::LEVEL, M::REGION));

    #[inline(always)]
    fn load(self, order: impl LoadOrder) -> R {
        // SAFETY: the address is valid by `Address::new`, and the ordering suits a load.
        select::<S, M, _>(
            Code::None,
            order.get(),
            #[inline(always)]
            |selector| unsafe { shim::load(selector, self.ptr) },
        )
    }

    #[inline(always)]
    fn store(self, value: R, order: impl Order) {
        // SAFETY: the address is valid by `Address::new`, and the ordering suits a store.
        select::<S, M, _>(
            Code::None,
            order.get(),
            #[inline(always)]
            |selector| unsafe { shim::store(selector, self.ptr, value) },
        );
    }

    #[inline(always)]
    fn swap(self, value: R, order: impl Order) -> R {
        self.rmw(table::SWAP, value, order.get())
    }

    #[inline(always)]
    fn compare_exchange(
        self,
        current: R,
        new: R,
        success: impl Order,
        failure: impl LoadOrder,
    ) -> Result<R, R> {
        let order = crate::order::join(success.get(), failure.get());
        // SAFETY: the address is valid by `Address::new`.
        let seen = select::<S, M, _>(
            Code::None,
            order,
            #[inline(always)]
            |selector| unsafe { shim::compare_exchange(selector, self.ptr, current, new) },
        );
        super::place::outcome(seen, current)
    }

    #[inline(always)]
    fn fetch<I: Instruction>(self, operand: R, order: impl Order) -> R {
        self.rmw(I::CODE, operand, order.get())
    }
}

impl<S: Scope, M: Space> Vectors for Address<u32, S, M> {
    // Where a chip lacks the packed add, LLVM's one loop for the pair still beats two.
    const PACKED: [Codes; 3] = [
        Codes::of(&[Code::AddF16, Code::AddBf16]),
        Codes::of(&[]),
        Codes::of(&[]),
    ];

    #[inline(always)]
    fn add_packed<I: Instruction, const WORDS: usize, const FETCH: bool>(
        self,
        operand: [u32; WORDS],
        order: impl Order,
    ) -> [u32; WORDS] {
        [self.rmw(I::CODE, operand[0], order.get()); WORDS]
    }
}

#[inline(always)]
pub(crate) fn fence<S: Scope>(order: impl FenceOrder) {
    // SAFETY: the ordering suits a fence.
    select::<S, Generic, _>(
        Code::None,
        order.get(),
        #[inline(always)]
        |selector| unsafe { shim::omnatomic_fence(selector) },
    );
}

#[inline(always)]
pub(crate) fn backoff() {
    // About 64 cycles.
    core::arch::amdgpu::s_sleep::<1>();
}

/// # Safety
/// See [`crate::workgroup::barrier`].
#[rustc_no_mir_inline]
#[inline(always)]
pub(crate) unsafe fn barrier() {
    // `s_barrier` alone orders no memory.
    fence::<Workgroup>(crate::order::Release);
    core::arch::amdgpu::s_barrier();
    fence::<Workgroup>(crate::order::Acquire);
}

/// # Safety
/// See [`crate::workgroup::with_memory`].
#[rustc_no_mir_inline]
#[inline(always)]
pub(crate) unsafe fn with_workgroup_memory<T, R>(f: impl FnOnce(&T) -> R) -> R {
    let steps = const {
        assert!(
            size_of::<T>() <= table::LDS_LIMIT,
            "a workgroup has at most 64 KiB of memory"
        );
        assert!(
            align_of::<T>() <= table::LDS_STEP,
            "workgroup memory is aligned to at most 512 bytes"
        );
        size_of::<T>().div_ceil(table::LDS_STEP) as u32
    };
    // SAFETY: sized and aligned for `T`, and the caller promises that any bytes are a `T`.
    f(unsafe { &*shim::omnatomic_lds(steps).cast() })
}

/// A wavefront runs in lock step, so the hardware's own mask says which lanes take part.
#[derive(Clone, Copy)]
pub(crate) struct Active;

impl Lanes for Active {
    type Mask = u64;

    #[inline(always)]
    fn here() -> Self {
        Self
    }

    #[inline(always)]
    fn size() -> u32 {
        core::arch::amdgpu::wavefrontsize()
    }

    #[inline(always)]
    fn lane() -> u32 {
        use core::arch::amdgpu::{mbcnt_hi, mbcnt_lo, wavefrontsize};
        let low = mbcnt_lo(u32::MAX, 0);
        if wavefrontsize() == 32 {
            low
        } else {
            mbcnt_hi(u32::MAX, low)
        }
    }

    #[inline(always)]
    fn identify<C>(cell: &C, _index: usize) -> usize {
        unsafe extern "unadjusted" {
            #[link_name = "llvm.amdgcn.is.private"]
            safe fn is_private(ptr: *const u8) -> bool;
        }
        super::gpu::identify(cell, is_private((&raw const *cell).cast()), Self::lane())
    }

    #[inline(always)]
    fn ballot(self, vote: bool) -> u64 {
        core::arch::amdgpu::ballot(vote)
    }

    #[inline(always)]
    fn shuffle(self, value: u32, from: u32) -> u32 {
        // SAFETY: the instruction addresses lanes in bytes, wraps round, and reads an idle one as zero.
        unsafe { core::arch::amdgpu::ds_bpermute(from.wrapping_mul(4), value) }
    }
}
