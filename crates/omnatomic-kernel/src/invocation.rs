//! Where an invocation stands in its launch.

/// The position of one invocation in a one-dimensional launch.
///
/// On the CPU a workgroup is a single invocation, and there are correspondingly more of them, so
/// [`index`](Self::index) and [`count`](Self::count) are the same on every device.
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
}

impl Invocation {
    /// The `local`th of `group_size` invocations, in the `group`th of `groups` workgroups.
    #[inline(always)]
    pub const fn new(local: u32, group_size: u32, group: u32, groups: u32) -> Self {
        Self {
            local,
            group,
            group_size,
            groups,
        }
    }

    /// Its position in the whole launch.
    #[inline(always)]
    pub const fn index(self) -> u32 {
        self.group * self.group_size + self.local
    }

    /// Invocations in the whole launch: the step of a grid-stride loop.
    #[inline(always)]
    pub const fn count(self) -> u32 {
        self.groups * self.group_size
    }
}
