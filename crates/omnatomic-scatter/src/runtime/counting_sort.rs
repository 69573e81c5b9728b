//! The three steps of a stable counting sort, for plans, partitions and accumulators.
//!
//! Keys may come from an index that another process is changing, so the last step can meet other
//! keys than the first did. It then gives a wrong order or an error, and stays within its slices.

use crate::error::{BadIndex, Checked};

/// The keys of one turn of an unrolled loop.
pub(crate) const GROUP: usize = 8;

/// Calls `group(position)` before each [`GROUP`] of keys, so that the caller can prefetch, and
/// `each(position, key)` for every key.
#[inline(always)]
fn unrolled(
    keys: &[u32],
    mut group: impl FnMut(usize),
    mut each: impl FnMut(usize, usize) -> Option<()>,
) -> Checked {
    let (groups, rest) = keys.as_chunks::<GROUP>();
    for (nth, keys) in groups.iter().enumerate() {
        group(nth * GROUP);
        for (place, &key) in keys.iter().enumerate() {
            each(nth * GROUP + place, key as usize).ok_or(BadIndex)?;
        }
    }
    let mut rest = (groups.len() * GROUP..).zip(rest);
    rest.try_for_each(|(position, &key)| each(position, key as usize).ok_or(BadIndex))
}

/// Counts each key.
#[inline(always)]
pub(crate) fn count(keys: &[u32], counts: &mut [u32], group: impl FnMut(usize)) -> Checked {
    unrolled(keys, group, |_, key| counts.get_mut(key).map(|n| *n += 1))
}

/// Turns counts, in the order of the result, into the first slot of each. Returns their total.
#[inline]
pub(crate) fn into_cursors<'a>(counts: impl IntoIterator<Item = &'a mut u32>, first: u32) -> u32 {
    let next = |slot, count: &mut u32| slot + std::mem::replace(count, slot);
    counts.into_iter().fold(first, next)
}

/// Calls `put(position, slot)` for each key, which fails if there is no such slot. Each cursor ends
/// up after its key's last slot.
#[inline(always)]
pub(crate) fn place(
    keys: &[u32],
    cursors: &mut [u32],
    group: impl FnMut(usize),
    mut put: impl FnMut(usize, usize) -> Option<()>,
) -> Checked {
    unrolled(keys, group, |position, key| {
        let cursor = cursors.get_mut(key)?;
        put(position, std::mem::replace(cursor, *cursor + 1) as usize)
    })
}
