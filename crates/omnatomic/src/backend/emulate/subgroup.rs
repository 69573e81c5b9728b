//! Subgroup algorithms, from ballots and shuffles. Every loop ends on a value that all lanes share,
//! so none leaves while another still reads from it.

use crate::backend::subgroup::{Lanes, Mask};
use crate::backend::together::together;
use crate::value::{Bits, Numbers};

/// The `value` of lane `from`, a word at a time.
#[inline(always)]
pub(crate) fn shuffle<L: Lanes, T: Numbers>(lanes: L, value: T, from: u32) -> T {
    T::map_words(
        value,
        #[inline(always)]
        move |word| lanes.shuffle(word, from),
    )
}

/// The lanes whose `key` equals the caller's: one round for each distinct key.
#[inline(always)]
pub(crate) fn matching<L: Lanes, K: Bits>(lanes: L, key: K) -> L::Mask {
    let mut left = lanes.ballot(true);
    let mut peers = left;
    while !left.is_empty() {
        let from = left.first();
        let same = together!(key.map_words(move |word| lanes.shuffle(word, from))) == key;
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
pub(crate) fn fold<L: Lanes, T: Numbers>(
    lanes: L,
    peers: L::Mask,
    mut value: T,
    combine: impl Fn(T, T) -> T,
) -> T {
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

/// Gives each lane the total of its `peers` up to itself, all sets of peers at once.
///
/// It is Sklansky's scan, which doubles the blocks of lanes that are done: the upper half of each
/// takes in the total of the lower. That lies with the lower half's last peer, so gaps do no harm.
#[inline(always)]
pub(crate) fn scan<L: Lanes, T: Numbers>(
    lanes: L,
    peers: L::Mask,
    mut value: T,
    combine: impl Fn(T, T) -> T,
) -> T {
    let (me, mut half) = (L::lane(), 1);
    while half < L::size() {
        let before = peers.and(Mask::below(me & !(half - 1))).last();
        let in_my_block = before ^ me < 2 * half;
        let from = if in_my_block { before } else { me };
        let total = together!(shuffle(lanes, value, from));
        if in_my_block {
            value = combine(total, value);
        }
        half *= 2;
    }
    value
}
