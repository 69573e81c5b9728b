//! What a back end supplies: a few primitives on one location.

use core::marker::PhantomData;

use super::{Code, Codes, emulate};
use crate::order::{LoadOrder, Order};
use crate::value::Bits;

/// A [`Code`] as a type, so that a back end picks the instruction at compile time.
pub(crate) trait Instruction {
    const CODE: Code;
}

/// How many waiters to wake, at least.
#[derive(Clone, Copy)]
#[allow(dead_code, reason = "only threads that sleep are woken")]
pub(crate) struct Wake(pub(crate) u32);

impl Wake {
    pub(crate) const ONE: Self = Self(1);
    pub(crate) const ALL: Self = Self(u32::MAX);
}

/// A location that can be accessed atomically. Its orderings have been checked.
pub(crate) trait Place: Copy {
    type Bits: Bits;

    /// The codes that [`fetch`](Self::fetch) takes.
    const DIRECT: Codes;
    /// Those of them that end up as one instruction.
    const NATIVE: Codes = Self::DIRECT;
    /// Whether [`is_private`](Self::is_private) can hold.
    const MAY_BE_PRIVATE: bool = false;

    fn load(self, order: impl LoadOrder) -> Self::Bits;
    fn store(self, value: Self::Bits, order: impl Order);
    fn swap(self, value: Self::Bits, order: impl Order) -> Self::Bits;

    fn compare_exchange(
        self,
        current: Self::Bits,
        new: Self::Bits,
        success: impl Order,
        failure: impl LoadOrder,
    ) -> Result<Self::Bits, Self::Bits>;

    /// Runs an instruction of [`DIRECT`](Self::DIRECT) on a place that is not private, and returns
    /// the old bits.
    fn fetch<I: Instruction>(self, operand: Self::Bits, order: impl Order) -> Self::Bits;

    /// [`fetch`](Self::fetch) without the result.
    #[inline(always)]
    fn reduce<I: Instruction>(self, operand: Self::Bits, order: impl Order) {
        self.fetch::<I>(operand, order);
    }

    /// Whether the place is on a stack that atomic instructions cannot reach.
    #[inline(always)]
    fn is_private(self) -> bool {
        false
    }

    #[inline(always)]
    fn compare_exchange_weak(
        self,
        current: Self::Bits,
        new: Self::Bits,
        success: impl Order,
        failure: impl LoadOrder,
    ) -> Result<Self::Bits, Self::Bits> {
        self.compare_exchange(current, new, success, failure)
    }

    /// The bits to try again from, after the retry loop has lost for the `losses`-th time.
    #[inline(always)]
    fn back_off(self, seen: Self::Bits, _losses: u32, _order: impl LoadOrder) -> Self::Bits {
        seen
    }

    /// Returns once `done`, which reads this place, holds. It may look again only when notified.
    #[inline(always)]
    fn wait_until(self, mut done: impl FnMut() -> bool) {
        while !done() {
            super::backoff();
        }
    }

    /// Makes waiters look again.
    #[inline(always)]
    fn notify(self, _wake: Wake) {}

    #[inline(always)]
    fn try_update(
        self,
        set: impl Order,
        fetch: impl LoadOrder,
        f: impl FnMut(Self::Bits) -> Option<Self::Bits>,
    ) -> Result<Self::Bits, Self::Bits> {
        emulate::retry(self, set, fetch, f)
    }

    #[inline(always)]
    fn update(
        self,
        set: impl Order,
        fetch: impl LoadOrder,
        mut f: impl FnMut(Self::Bits) -> Self::Bits,
    ) -> Self::Bits {
        let (Ok(old) | Err(old)) = self.try_update(set, fetch, |old| Some(f(old)));
        old
    }
}

/// Adds that cover several float lanes at once, each atomically, starting at this word.
#[cfg(not(target_arch = "spirv"))]
pub(crate) trait Vectors: Copy {
    /// The lanes that can be added 1, 2 and 4 words at a time.
    const PACKED: [Codes; 3] = [Codes::of(&[]); 3];

    /// Whether an add of `words` words can reach this address.
    #[inline(always)]
    fn reaches(self, _words: usize) -> bool {
        true
    }

    /// Runs an add of [`PACKED`](Self::PACKED) on an address aligned to its size. The result is
    /// the old words if `FETCH`, and otherwise meaningless.
    fn add_packed<I: Instruction, const WORDS: usize, const FETCH: bool>(
        self,
        _operand: [u32; WORDS],
        _order: impl Order,
    ) -> [u32; WORDS] {
        unreachable!("not in `Vectors::PACKED`")
    }
}

/// A whole cell that stores an `R`. Each back end makes it a [`Place`].
#[derive(Clone, Copy)]
pub(crate) struct Address<R, S, M> {
    pub(super) ptr: *mut R,
    marker: PhantomData<(S, M)>,
}

impl<R, S, M> Address<R, S, M> {
    /// # Safety
    /// While the address is used, `ptr` meets the terms of `Atomic::from_ptr_in`.
    #[inline(always)]
    pub(crate) unsafe fn new(ptr: *mut R) -> Self {
        Self {
            ptr,
            marker: PhantomData,
        }
    }
}

/// The result of a compare-exchange instruction that returns only what it saw.
#[cfg(any(gpu, has_128))]
#[inline(always)]
pub(super) fn outcome<B: Bits>(seen: B, current: B) -> Result<B, B> {
    if seen == current { Ok(seen) } else { Err(seen) }
}
