//! The CPU can follow the host's references, so here only the usual shapes get the error early.

use super::{Otherwise, Reference};

pub trait Borrowed {}

impl<T: ?Sized> Borrowed for &T {}
impl<T: ?Sized> Borrowed for &mut T {}
impl<T: Borrowed> Borrowed for Option<T> {}
impl<T: Borrowed, const N: usize> Borrowed for [T; N] {}

impl<T: Borrowed> Reference<T> {
    pub const FOUND: bool = true;
}

impl<T> Otherwise for Reference<T> {
    const FOUND: bool = false;
}
