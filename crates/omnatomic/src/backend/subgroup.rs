//! What a back end supplies of subgroups.

use super::{Codes, Instruction};
use crate::value::Bits;

/// Evaluates a subgroup algorithm. The CPU device's lanes must first be gathered: the `whole`
/// subgroup, or those `here`. `$alone` is what the algorithm comes to in a subgroup of one.
#[cfg(cpu_device)]
macro_rules! among {
    (whole, $($rest:tt)*) => { among!(true, $($rest)*) };
    (here, $($rest:tt)*) => { among!(false, $($rest)*) };
    ($is_whole:literal, alone: $alone:expr, $algorithm:expr) => {
        match $crate::backend::checker::Checker::installed() {
            Some(checker) => checker.run($is_whole, move || $algorithm),
            None => $alone,
        }
    };
}

#[cfg(not(cpu_device))]
macro_rules! among {
    ($lanes:ident, alone: $alone:expr, $algorithm:expr) => {
        $algorithm
    };
}

pub(crate) use among;

/// A set of lanes.
pub(crate) trait Mask: Copy {
    /// `lane` and all below it.
    fn up_to(lane: u32) -> Self;
    fn below(lane: u32) -> Self;
    fn and(self, other: Self) -> Self;
    fn without(self, other: Self) -> Self;
    fn count(self) -> u32;
    fn is_empty(self) -> bool;
    /// The lowest lane of a set that is not empty.
    fn first(self) -> u32;
    /// The highest lane, or `u32::MAX` if there is none.
    fn last(self) -> u32;
}

macro_rules! masks {
    ($($ty:ty)*) => {$(
        impl Mask for $ty {
            #[inline(always)]
            fn up_to(lane: u32) -> Self { Self::MAX >> (Self::BITS - 1 - lane) }
            #[inline(always)]
            fn below(lane: u32) -> Self { !(Self::MAX << lane) }
            #[inline(always)]
            fn last(self) -> u32 { (Self::BITS - 1).wrapping_sub(self.leading_zeros()) }
            #[inline(always)]
            fn and(self, other: Self) -> Self { self & other }
            #[inline(always)]
            fn without(self, other: Self) -> Self { self & !other }
            #[inline(always)]
            fn count(self) -> u32 { self.count_ones() }
            #[inline(always)]
            fn is_empty(self) -> bool { self == 0 }
            #[inline(always)]
            fn first(self) -> u32 { self.trailing_zeros() }
        }
    )*};
}

masks!(u32 u64);

/// The lanes that were running together when [`here`](Self::here) was called. All of them must
/// make the same calls on it, in the same order.
pub(crate) trait Lanes: Copy {
    type Mask: Mask;

    /// What [`reduce`](Self::reduce) takes.
    const REDUCES: Codes = Codes::of(&[]);

    fn here() -> Self;
    /// All lanes that have not returned, each of which makes this call.
    #[inline(always)]
    fn whole() -> Self {
        Self::here()
    }
    /// The lanes in a full subgroup.
    fn size() -> u32;
    /// The caller's lane.
    fn lane() -> u32;
    /// The lanes whose `vote` is true.
    fn ballot(self, vote: bool) -> Self::Mask;
    /// The `value` of lane `from`, or any bits if that is not one of these.
    fn shuffle(self, value: u32, from: u32) -> u32;

    /// Combines everyone's `value` by an instruction of [`REDUCES`](Self::REDUCES).
    fn reduce<I: Instruction>(self, _value: u32) -> u32 {
        unreachable!("not in `Lanes::REDUCES`")
    }

    /// A key that is equal among lanes that hold the same cell, the one at `index` of its slice.
    /// SPIR-V has no addresses, but cannot choose a slice at run time, so there the index is enough.
    #[inline(always)]
    fn identify<C>(_cell: &C, index: usize) -> usize {
        index
    }

    /// The lanes whose `key` equals the caller's.
    #[inline(always)]
    fn matching<K: Bits>(self, key: K) -> Self::Mask {
        super::emulate::subgroup::matching(self, key)
    }
}

/// A subgroup of one, for targets that have no other.
#[cfg(any(not(gpu), target_arch = "spirv"))]
#[derive(Clone, Copy)]
#[allow(
    dead_code,
    reason = "SPIR-V uses it only without the subgroup capabilities"
)]
pub(crate) struct Alone;

#[cfg(any(not(gpu), target_arch = "spirv"))]
impl Lanes for Alone {
    type Mask = u32;

    #[inline(always)]
    fn here() -> Self {
        Self
    }

    #[inline(always)]
    fn size() -> u32 {
        1
    }

    #[inline(always)]
    fn lane() -> u32 {
        0
    }

    #[inline(always)]
    fn ballot(self, vote: bool) -> u32 {
        if vote { 1 } else { 0 }
    }

    #[inline(always)]
    fn shuffle(self, value: u32, _from: u32) -> u32 {
        value
    }

    #[inline(always)]
    fn matching<K: Bits>(self, _key: K) -> u32 {
        1
    }
}
