//! What the host knows of each kind of cell.

/// Where a kernel finds its cells, and how it reaches them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Place {
    /// A buffer, as `space::Global`.
    Global,
    /// Workgroup memory, as `space::Shared`.
    Shared,
    /// A buffer, as `space::Generic`.
    GenericGlobal,
    /// Workgroup memory, as `space::Generic`.
    GenericShared,
    /// A local variable.
    Stack,
    /// A buffer, through the subgroup functions of `aggregate`. `Inc` takes a ticket, and an `Add` that returns reserves.
    Subgroup,
    /// A buffer, through `aggregate::Tile`.
    Tile,
}

on_host! {
    /// Which GPU images hold a kernel. The CPU has all that it can run.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum Reach {
        /// PTX and SPIR-V.
        Everywhere,
        /// SPIR-V has no such cell.
        Ptx,
        /// In PTX it would repeat another kernel's code.
        SpirV,
        /// A 128-bit cell: PTX from `sm_90`, and the CPU if [`WIDE_ON_CPU`].
        Wide,
    }

    /// Whether this build has 128-bit cells.
    pub const WIDE_ON_CPU: bool = super::wide::ON_THIS_CPU;

    /// A kind of cell, and the kernel that carries out commands on it.
    ///
    /// The kernel takes the [`Place`], then the commands, the cells and the outcomes. The three
    /// buffers have one element for each invocation.
    #[derive(Debug)]
    #[non_exhaustive]
    pub struct Subject {
        /// The value's type, inside the cell's unless that is `Atomic`.
        pub name: &'static str,
        /// The kernel.
        pub entry: omnatomic_kernel::Entry,
        /// The places that it serves.
        pub places: &'static [Place],
        /// The value's type.
        pub format: super::Format,
        /// The bytes from one value to the next.
        pub stride: usize,
        /// The bytes before the first.
        pub offset: usize,
        /// Whether only each lane of the value is atomic, and not the whole.
        pub lane_by_lane: bool,
        /// The GPU images that hold it.
        pub reach: Reach,
        pub(super) ops: u32,
        pub(super) gpu_ops: u32,
    }

    impl Subject {
        /// Whether the kernel holds `op` in a GPU build, or on the CPU if that is `None`.
        pub fn has(&self, op: super::Op, build: Option<super::Build>) -> bool {
            super::sets::holds(build.map_or(self.ops, |build| self.gpu_ops & build.ops), op)
        }

        /// Whether GPU images hold `op` only in the form that returns the new value.
        pub fn is_brief(&self, op: super::Op) -> bool {
            super::sets::is_brief(self.gpu_ops, op)
        }
    }
}
