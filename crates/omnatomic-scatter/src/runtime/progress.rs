//! How far the CPU's engines have come, for a program that shows it.

use std::sync::OnceLock;

static OBSERVER: OnceLock<fn(usize)> = OnceLock::new();

/// Has each thread tell `observer` the number of items that it is about to read, for the rest of the
/// process. A call may read its items several times. Only the first observer counts.
#[doc(hidden)]
pub fn observe_progress(observer: fn(usize)) {
    OBSERVER.get_or_init(|| observer);
}

#[inline]
pub(crate) fn advance(items: usize) {
    if let Some(observer) = OBSERVER.get() {
        observer(items);
    }
}
