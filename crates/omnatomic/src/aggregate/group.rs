//! The lanes of a subgroup that have come with the same key.

use crate::backend::Active;
use crate::backend::emulate::subgroup;
use crate::backend::subgroup::{Lanes, Mask};
use crate::backend::together::together;
use crate::value::{Bits, Numbers};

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
    pub(super) fn broadcast<T: Numbers>(&self, value: T) -> T {
        subgroup::shuffle(self.lanes, value, self.peers.first())
    }

    /// Whether the caller is the highest lane.
    #[inline(always)]
    pub(super) fn is_last(&self) -> bool {
        self.peers.last() == Active::lane()
    }

    /// The highest lane's `value`.
    #[inline(always)]
    pub(super) fn broadcast_last<T: Numbers>(&self, value: T) -> T {
        subgroup::shuffle(self.lanes, value, self.peers.last())
    }

    /// Gives the leader the total of everyone's `value`.
    #[inline(always)]
    pub(super) fn fold<T: Numbers>(&self, value: T, combine: impl Fn(T, T) -> T) -> T {
        subgroup::fold(self.lanes, self.peers, value, combine)
    }

    /// The total of the caller's `value` and of those of the lanes below it.
    #[inline(always)]
    pub(super) fn scan<T: Numbers>(&self, value: T, combine: impl Fn(T, T) -> T) -> T {
        subgroup::scan(self.lanes, self.peers, value, combine)
    }
}
