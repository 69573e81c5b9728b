//! The lanes of a subgroup that have come with the same key.

use crate::Value;
use crate::backend::Active;
use crate::backend::emulate::subgroup;
use crate::backend::subgroup::{Lanes, Mask};
use crate::backend::together::together;
use crate::value::{Bits, Encoded};

/// The caller and its peers.
pub struct Group {
    lanes: Active,
    peers: <Active as Lanes>::Mask,
}

impl Group {
    #[inline(always)]
    pub(super) fn with_key(key: impl Bits) -> Self {
        let lanes = Active::here();
        Self {
            lanes,
            peers: lanes.matching(key),
        }
    }

    /// Those that hold the same cell, the one at `index` of its slice.
    #[inline(always)]
    pub(super) fn at<C>(cell: &C, index: usize) -> Self {
        let key = Active::identify(cell, index);
        together!(Self::with_key(key))
    }

    #[inline(always)]
    pub(super) fn size(&self) -> u32 {
        self.peers.count()
    }

    /// The caller's place in the group. The leader's is 0.
    #[inline(always)]
    pub(super) fn rank(&self) -> u32 {
        subgroup::rank::<Active>(self.peers)
    }

    /// The leader's `value`.
    #[inline(always)]
    pub(super) fn broadcast<T: Value>(&self, value: T) -> T {
        // SAFETY: the bits are those of the leader's valid `T`.
        unsafe {
            T::decode(subgroup::shuffle(
                self.lanes,
                value.encode(),
                self.peers.first(),
            ))
        }
    }

    /// Gives the leader the total of everyone's `value`.
    #[inline(always)]
    pub(super) fn fold<T: Value>(&self, value: T, combine: impl Fn(T, T) -> T) -> T {
        // SAFETY: all the bits are those of some lane's valid `T`.
        let decode = |bits| unsafe { T::decode(bits) };
        decode(subgroup::fold(
            self.lanes,
            self.peers,
            value.encode(),
            |a, b| combine(decode(a), decode(b)).encode(),
        ))
    }
}
