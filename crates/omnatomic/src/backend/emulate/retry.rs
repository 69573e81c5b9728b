//! The retry loop.

use crate::backend::Place;
use crate::order::{LoadOrder, Order};

/// Replaces the bits by `f` of them. Success is judged on bits, so NaN cannot hang it.
#[inline(always)]
pub(crate) fn retry<P: Place>(
    place: P,
    set: impl Order,
    fetch: impl LoadOrder,
    mut f: impl FnMut(P::Bits) -> Option<P::Bits>,
) -> Result<P::Bits, P::Bits> {
    let mut old = place.load(fetch);
    let mut losses = 0_u32;
    while let Some(new) = f(old) {
        match place.compare_exchange_weak(old, new, set, fetch) {
            Ok(old) => return Ok(old),
            Err(seen) => old = place.back_off(seen, losses, fetch),
        }
        losses = losses.wrapping_add(1);
    }
    Err(old)
}
