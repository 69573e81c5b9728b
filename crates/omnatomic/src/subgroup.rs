//! What the lanes of a subgroup, a warp or a wavefront, compute together without memory.
//!
//! ```
//! use omnatomic::{Atomic, op, order::Relaxed, subgroup};
//!
//! /// Adds every lane's `value` to `total`, with one atomic.
//! fn add_all(total: &Atomic<f32>, value: f32) {
//!     let sum = subgroup::reduce(op::Add, value);
//!     if subgroup::ballot(true).first() == Some(subgroup::lane()) {
//!         total.add(sum, Relaxed);
//!     }
//! }
//! # let total = Atomic::new(1.0);
//! # add_all(&total, 2.0);
//! # assert_eq!(total.into_inner(), 3.0);
//! ```
//!
//! **Every lane that has not returned from the kernel must make the same calls, in the same order.**
//! Otherwise the results are unspecified, and NVIDIA's chips from sm_70 may hang. The functions of
//! [`aggregate`](crate::aggregate) have no such rule.
//!
//! | Target | [`size`] |
//! |---|---|
//! | The CPU device of `omnatomic-launch`, with its checks on | 32 or 64 |
//! | any other CPU thread | 1 |
//! | NVPTX | 32 |
//! | AMDGPU | 64, or from gfx10 32 |
//! | SPIR-V with the `GroupNonUniformBallot` and `GroupNonUniformShuffle` capabilities | the driver's choice, up to 128 |
//! | other SPIR-V | 1 |
//!
//! Except on Vulkan, thread `i` of a workgroup is lane `i % size()`. Vulkan promises neither that
//! nor that lanes meet again after an `if`. `omnatomic check` tests both.

use core::fmt;

use crate::backend::subgroup::{Lanes, Mask, among};
use crate::backend::together::together;
use crate::backend::{Active, whole};
use crate::op::Associative;
use crate::value::Numbers;

/// The caller's place in its subgroup, below [`size`].
#[inline(always)]
pub fn lane() -> u32 {
    Active::lane()
}

/// The lanes in a full subgroup: a power of two.
#[inline(always)]
pub fn size() -> u32 {
    Active::size()
}

/// The lanes whose `vote` is true.
#[cfg_attr(cpu_device, track_caller)]
#[inline(always)]
pub fn ballot(vote: bool) -> Ballot {
    Ballot(among!(whole, alone: vote.into(), together!(whole::ballot(vote))))
}

/// The `value` of lane `from`. It is some unspecified number if that lane has returned, or does
/// not exist.
#[cfg_attr(cpu_device, track_caller)]
#[inline(always)]
pub fn shuffle<T: Numbers>(value: T, from: u32) -> T {
    among!(whole, alone: value, together!(whole::shuffle(value, from)))
}

/// Combines the `value`s of all lanes. Each gets the same bits.
#[cfg_attr(cpu_device, track_caller)]
#[inline(always)]
pub fn reduce<O: Associative<T>, T: Numbers>(_operation: O, value: T) -> T {
    among!(whole, alone: value, together!(whole::reduce::<O, T>(value)))
}

/// Combines the `value`s of the caller and of the lanes below it: an inclusive scan.
///
/// Floats are added pairwise, in an order that depends only on which lanes take part.
#[cfg_attr(cpu_device, track_caller)]
#[inline(always)]
pub fn scan<O: Associative<T>, T: Numbers>(_operation: O, value: T) -> T {
    among!(whole, alone: value, together!(whole::scan::<O, T>(value)))
}

/// A set of lanes, from [`ballot`].
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Ballot(<Active as Lanes>::Mask);

impl Ballot {
    /// Whether no lane is in it.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    /// How many lanes are in it.
    #[inline(always)]
    pub fn count(self) -> u32 {
        self.0.count()
    }

    /// How many of its lanes lie below `lane`.
    #[inline(always)]
    pub fn count_below(self, lane: u32) -> u32 {
        if lane < size() {
            self.0.and(Mask::below(lane)).count()
        } else {
            self.count()
        }
    }

    /// Whether `lane` is in it.
    #[inline(always)]
    pub fn contains(self, lane: u32) -> bool {
        lane < size() && self.0.and(Mask::up_to(lane)).last() == lane
    }

    /// Its lowest lane.
    #[inline(always)]
    pub fn first(self) -> Option<u32> {
        if self.is_empty() {
            None
        } else {
            Some(self.0.first())
        }
    }

    /// Its highest lane.
    #[inline(always)]
    pub fn last(self) -> Option<u32> {
        if self.is_empty() {
            None
        } else {
            Some(self.0.last())
        }
    }
}

impl fmt::Debug for Ballot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lanes = (0..size()).filter(|&lane| self.contains(lane));
        f.debug_set().entries(lanes).finish()
    }
}
