//! The names that a caller is given for the objects that it makes.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Never 0, and never used twice, even for another kind of object or on another card.
pub(crate) type Handle = usize;

pub(crate) fn new_handle() -> Handle {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    NEXT.fetch_add(1, Relaxed)
}
