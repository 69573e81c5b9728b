//! Subgroup algorithms, from ballots and shuffles. Every loop ends on a value that all lanes share,
//! so none leaves while another still reads from it.

use crate::backend::subgroup::{Lanes, Mask};
use crate::backend::together::together;
use crate::value::Bits;

/// The `value` of lane `from`, at any width.
#[inline(always)]
pub(crate) fn shuffle<L: Lanes, B: Bits>(lanes: L, value: B, from: u32) -> B {
    let low = lanes.shuffle(value.to_word(), from);
    if const { size_of::<B>() <= 4 } {
        B::from_word(low)
    } else {
        let high = lanes.shuffle((value.widen() >> 32) as u32, from);
        B::narrow(u64::from(high) << 32 | u64::from(low))
    }
}

/// The lanes whose `key` equals the caller's: one round for each distinct key.
#[inline(always)]
pub(crate) fn matching<L: Lanes, K: Bits>(lanes: L, key: K) -> L::Mask {
    let mut left = lanes.ballot(true);
    let mut peers = left;
    while !left.is_empty() {
        let same = together!(shuffle(lanes, key, left.first())) == key;
        let group = lanes.ballot(same);
        if same {
            peers = group;
        }
        left = left.without(group);
    }
    peers
}

/// How many of `peers`, which hold the caller, lie below it.
#[inline(always)]
pub(crate) fn rank<L: Lanes>(peers: L::Mask) -> u32 {
    peers.and(Mask::up_to(L::lane())).count() - 1
}

/// Folds each set of peers as a tree, all sets at once. The lowest peer gets the total.
#[inline(always)]
pub(crate) fn fold<L: Lanes, B: Bits>(
    lanes: L,
    peers: L::Mask,
    mut value: B,
    combine: impl Fn(B, B) -> B,
) -> B {
    let me = L::lane();
    let mut place = rank::<L>(peers);
    let mut above = peers.without(Mask::up_to(me));
    while !together!(lanes.ballot(!above.is_empty())).is_empty() {
        let from = if above.is_empty() { me } else { above.first() };
        let next = together!(shuffle(lanes, value, from));
        if !above.is_empty() {
            value = combine(value, next);
        }
        // A peer at an odd place has just been taken in by the one before it.
        above = above.without(together!(lanes.ballot(place & 1 != 0)));
        place >>= 1;
    }
    value
}
