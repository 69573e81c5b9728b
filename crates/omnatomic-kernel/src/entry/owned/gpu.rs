//! Every cell names its scope and space in a `PhantomData`, which an auto trait sees through.

use super::{Otherwise, Owned};
use omnatomic::scope::{Cluster, Subgroup, Thread, Workgroup};
use omnatomic::space::{Global, Shared};

pub auto trait Movable {}

impl !Movable for Thread {}
impl !Movable for Subgroup {}
impl !Movable for Workgroup {}
impl !Movable for Cluster {}
impl !Movable for Global {}
impl !Movable for Shared {}

// Moving a pointer leaves the cell where it is.
impl<T: ?Sized> Movable for &T {}
impl<T: ?Sized> Movable for *const T {}
impl<T: ?Sized> Movable for *mut T {}

impl<T: Movable> Owned<T> {
    pub const ALLOWED: bool = true;
}

impl<T> Otherwise for Owned<T> {
    const ALLOWED: bool = false;
}
