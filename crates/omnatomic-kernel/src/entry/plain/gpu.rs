//! GPU targets have auto traits, which look inside any type.

use super::{Otherwise, Reference};

pub auto trait Unborrowed {}

impl<T: ?Sized> !Unborrowed for &T {}
impl<T: ?Sized> !Unborrowed for &mut T {}
// Only unsafe code follows these.
impl<T: ?Sized> Unborrowed for *const T {}
impl<T: ?Sized> Unborrowed for *mut T {}

impl<T: Unborrowed> Reference<T> {
    pub const FOUND: bool = false;
}

impl<T> Otherwise for Reference<T> {
    const FOUND: bool = true;
}
