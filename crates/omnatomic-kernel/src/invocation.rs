//! Where an invocation stands in its launch.

use core::ops::Range;

/// The position of one invocation in a launch.
///
/// The fields count straight through, with x varying fastest, whatever the kernel's shape. The
/// methods that return `[x, y, z]` are for grids of two and three dimensions.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Invocation {
    /// Its position in the workgroup.
    pub local: u32,
    /// The workgroup's position in the launch.
    pub group: u32,
    /// Invocations in a workgroup.
    pub group_size: u32,
    /// Workgroups in the launch.
    pub groups: u32,
    /// A constant in every entry point, so a kernel of one dimension pays nothing for the rest.
    is_line: bool,
    shape: Xyz,
    group_position: Xyz,
    grid: Xyz,
}

/// Not an array, which rust-gpu would keep in memory.
#[derive(Clone, Copy)]
struct Xyz {
    x: u32,
    y: u32,
    z: u32,
}

impl Xyz {
    #[inline(always)]
    const fn new([x, y, z]: [u32; 3]) -> Self {
        Self { x, y, z }
    }
}

impl Invocation {
    /// The `local`th of `group_size` invocations, in the `group`th of a line of `groups` workgroups.
    #[inline(always)]
    pub const fn new(local: u32, group_size: u32, group: u32, groups: u32) -> Self {
        Self {
            local,
            group,
            group_size,
            groups,
            is_line: true,
            shape: Xyz {
                x: group_size,
                y: 1,
                z: 1,
            },
            group_position: Xyz {
                x: group,
                y: 0,
                z: 0,
            },
            grid: Xyz {
                x: groups,
                y: 1,
                z: 1,
            },
        }
    }

    /// The `local`th invocation of a workgroup of that `shape`, which stands at `group` in `grid`.
    #[doc(hidden)]
    #[inline(always)]
    pub const fn in_grid(local: u32, shape: [u32; 3], group: [u32; 3], grid: [u32; 3]) -> Self {
        let (shape, group, grid) = (Xyz::new(shape), Xyz::new(group), Xyz::new(grid));
        Self {
            local,
            group: group.x + grid.x * (group.y + grid.y * group.z),
            group_size: shape.x * shape.y * shape.z,
            groups: grid.x * grid.y * grid.z,
            is_line: false,
            shape,
            group_position: group,
            grid,
        }
    }

    /// Its position in the whole launch. In a grid that is row by row: with a width and a height from
    /// [`extent`](Self::extent), `x + width * (y + height * z)`.
    #[inline(always)]
    pub const fn index(self) -> u32 {
        if self.is_line {
            return self.group * self.group_size + self.local;
        }
        let ([x, y, z], [width, height, _]) = (self.position(), self.extent());
        x + width * (y + height * z)
    }

    /// Invocations in the whole launch: the step of a grid-stride loop.
    #[inline(always)]
    pub const fn count(self) -> u32 {
        self.groups * self.group_size
    }

    /// Its part of `len` items that are dealt out in equal runs, in the order of
    /// [`index`](Self::index). The last runs are short or empty. A `&mut [T]` argument is this part of
    /// its buffer.
    ///
    /// ```
    /// # use omnatomic_kernel::Invocation;
    /// let parts = [0, 1, 2, 3].map(|local| Invocation::new(local, 4, 0, 1).part(5));
    /// assert_eq!(parts, [0..2, 2..4, 4..5, 5..5]);
    /// ```
    #[inline(always)]
    pub const fn part(self, len: usize) -> Range<usize> {
        let run = len.div_ceil(self.count() as usize);
        let start = self.index() as usize * run;
        if start >= len {
            len..len
        } else if run > len - start {
            start..len
        } else {
            start..start + run
        }
    }

    /// Its position in the whole launch, along each axis.
    #[inline(always)]
    pub const fn position(self) -> [u32; 3] {
        let ([x, y, z], group, shape) = (self.local_position(), self.group_position, self.shape);
        [
            group.x * shape.x + x,
            group.y * shape.y + y,
            group.z * shape.z + z,
        ]
    }

    /// Invocations in the whole launch, along each axis.
    #[inline(always)]
    pub const fn extent(self) -> [u32; 3] {
        let (grid, shape) = (self.grid, self.shape);
        [grid.x * shape.x, grid.y * shape.y, grid.z * shape.z]
    }

    /// Its position in the workgroup, along each axis.
    #[inline(always)]
    pub const fn local_position(self) -> [u32; 3] {
        if self.is_line {
            return [self.local, 0, 0];
        }
        let row = self.local / self.shape.x;
        [
            self.local % self.shape.x,
            row % self.shape.y,
            row / self.shape.y,
        ]
    }

    /// The workgroup's position in the launch, along each axis.
    #[inline(always)]
    pub const fn group_position(self) -> [u32; 3] {
        [
            self.group_position.x,
            self.group_position.y,
            self.group_position.z,
        ]
    }

    /// Workgroups in the launch, along each axis.
    #[inline(always)]
    pub const fn grid(self) -> [u32; 3] {
        [self.grid.x, self.grid.y, self.grid.z]
    }
}
