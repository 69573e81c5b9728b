//! The size of a launch.

use crate::{Error, Kernel, Result};

/// How many invocations to run. It is usually made from their number: a `usize`, or two or three
/// `u32`s for a kernel of more dimensions.
///
/// Those are rounded up to whole workgroups along each axis, so a kernel checks its position against
/// its buffers. More than one launch can have is an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid(Size);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Size {
    Invocations([usize; 3]),
    Strided(usize),
    Groups([u32; 3]),
}

impl Grid {
    /// An invocation for each of `items`, or as many as one launch can have if that is fewer: for a
    /// kernel with a grid-stride loop.
    pub const fn strided(items: usize) -> Self {
        Self(Size::Strided(items))
    }

    /// Exactly this many workgroups.
    pub const fn groups(groups: u32) -> Self {
        Self::groups_xyz([groups, 1, 1])
    }

    /// Exactly this many workgroups along x, y and z.
    pub const fn groups_xyz(groups: [u32; 3]) -> Self {
        Self(Size::Groups(groups))
    }

    /// The workgroups along each axis.
    pub(crate) fn of(self, kernel: &Kernel) -> Result<[u32; 3]> {
        match self.0 {
            Size::Groups(groups) => Ok(groups),
            Size::Strided(items) => Ok([kernel.groups_for(items), 1, 1]),
            Size::Invocations(items) => {
                // So many are past every limit.
                let narrow = |items| u32::try_from(items).unwrap_or(u32::MAX);
                let groups = kernel.grid_for(items.map(narrow));
                if groups[0] <= kernel.max_groups() {
                    return Ok(groups);
                }
                let entry = kernel.entry();
                // A kernel that takes `&mut T` cannot stride.
                let cure = match entry.owned_bytes.iter().any(|&bytes| bytes > 0) {
                    true => "Take `&mut [T]` in place of `&mut T`, loop over it",
                    false => "Give it a grid-stride loop",
                };
                Err(Error::Unsupported(format!(
                    "{} invocations of {} are past {}. {cure}, and launch it with `Grid::strided`",
                    items[0],
                    entry.name,
                    kernel.describe_limit()
                )))
            }
        }
    }
}

impl From<usize> for Grid {
    fn from(invocations: usize) -> Self {
        Self(Size::Invocations([invocations, 1, 1]))
    }
}

impl From<[u32; 2]> for Grid {
    fn from([x, y]: [u32; 2]) -> Self {
        [x, y, 1].into()
    }
}

impl From<[u32; 3]> for Grid {
    fn from(invocations: [u32; 3]) -> Self {
        Self(Size::Invocations(invocations.map(|along| along as usize)))
    }
}
