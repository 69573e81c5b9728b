//! The macro that makes a kernel, and its description for the host, from a row of the table.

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
    /// A buffer, through the subgroup functions of `aggregate`. `Inc` takes a ticket.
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
    }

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
        pub entry: crate::Entry,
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
    }

    impl Subject {
        /// Whether the kernel holds `op`.
        pub fn has(&self, op: super::Op) -> bool {
            self.ops >> op as u32 & 1 == 1
        }

        /// Whether GPU images hold `op` only in the form that returns the new value.
        pub fn is_brief(&self, op: super::Op) -> bool {
            super::family::is_brief(self.ops, op)
        }
    }
}

/// Rows of `kernel: shape Cell<T> "name" family operations;`. The shapes are below.
macro_rules! subjects {
    (reach: $reach:ident; $($kernel:ident: $shape:ident $cell:ident<$T:ty> $name:literal $family:ident $ops:expr;)*) => {
        $($shape!($kernel, $cell, $T, $family, $ops);)*

        on_host! {
            pub(super) const SUBJECTS: &[Subject] = &[$(Subject {
                name: $name,
                entry: $kernel(),
                places: $shape!(),
                format: <$T>::FORMAT,
                stride: size_of::<$cell<$T>>() / <$cell<$T> as Layout>::LANES,
                offset: <$cell<$T> as Layout>::OFFSET,
                lane_by_lane: <$cell<$T> as Layout>::LANE_BY_LANE,
                reach: Reach::$reach,
                ops: $ops,
            }),*];
        }
    };
}

macro_rules! global {
    () => { &[Place::Global] };
    ($kernel:ident, $cell:ident, $T:ty, $family:ident, $ops:expr) => {
        crate::kernel! {
            pub fn $kernel<128>(at: Invocation, _place: u32, commands: &[Command], cells: &[$cell<$T, Device, Global>], outcome: &mut Outcome) {
                const LANES: usize = <$cell<$T> as Layout>::LANES;
                let command = commands[at.index() as usize];
                let mut run = Run::new(command, command.cell as usize % LANES);
                family::$family::<$T, { $ops }>(&cells[command.cell as usize / LANES], &mut run);
                *outcome = run.outcome();
            }
        }
    };
}

/// Each invocation brings one cell into workgroup memory, and takes it back afterwards. A CPU ignores
/// spaces, so there the body is left out.
macro_rules! shared {
    () => { &[Place::Shared] };
    ($kernel:ident, $cell:ident, $T:ty, $family:ident, $ops:expr) => {
        crate::kernel! {
            pub fn $kernel<128>(at: Invocation, _place: u32, commands: &[Command], cells: &[$cell<$T, Device, Global>], outcome: &mut Outcome)
            shared(tile: [$cell<$T, Workgroup, Shared>; GROUP as usize / <$cell<$T> as Layout>::LANES]) {
                if const { ON_GPU } {
                    const LANES: usize = <$cell<$T> as Layout>::LANES;
                    let (index, local) = (at.index() as usize, at.local as usize);
                    let (home, own, lane) = (&cells[index / LANES], &tile[local / LANES], local % LANES);
                    let command = commands[index];
                    let target = (command.cell % GROUP) as usize;
                    let mut run = Run::new(command, target % LANES);
                    // SAFETY: nobody else has this cell before the barrier. Every invocation has an
                    // outcome, and no command here panics, so all reach both barriers.
                    unsafe {
                        own.initialise(lane, home.get(lane));
                        workgroup::barrier();
                        family::$family::<$T, { $ops }>(&tile[target / LANES], &mut run);
                        workgroup::barrier();
                    }
                    home.set(lane, own.get(lane));
                    *outcome = run.outcome();
                }
            }
        }
    };
}

/// One body for three places, so the address's space is unknown until it runs.
#[cfg(not(target_arch = "spirv"))]
macro_rules! generic {
    () => { &[Place::GenericGlobal, Place::GenericShared, Place::Stack] };
    ($kernel:ident, $cell:ident, $T:ty, $family:ident, $ops:expr) => {
        crate::kernel! {
            pub fn $kernel<128>(at: Invocation, place: u32, commands: &[Command], cells: &[$cell<$T>], outcome: &mut Outcome)
            shared(tile: [$cell<$T>; GROUP as usize]) {
                if const { ON_GPU } {
                    let command = commands[at.index() as usize];
                    let mut run = Run::new(command, 0);
                    let home = cells[at.index() as usize].as_ptr();
                    // SAFETY: the plain accesses are to the invocation's own cells, before or after
                    // the barriers, which all reach. With the cells left in the buffer there are none.
                    unsafe {
                        let local = $cell::<$T>::new(run.operand);
                        let (own, target) = if place == Place::Stack as u32 {
                            (Some(&local), &local)
                        } else if place == Place::GenericShared as u32 {
                            (Some(&tile[at.local as usize]), &tile[(command.cell % GROUP) as usize])
                        } else {
                            (None, &cells[command.cell as usize])
                        };
                        own.inspect(|own| own.as_ptr().write(home.read()));
                        workgroup::barrier();
                        family::$family::<$T, { $ops }>(target, &mut run);
                        workgroup::barrier();
                        own.inspect(|own| home.write(own.as_ptr().read()));
                    }
                    *outcome = run.outcome();
                }
            }
        }
    };
}

/// Lanes with no command have returned, and lanes with different ones have diverged.
macro_rules! subgroup {
    () => { &[Place::Subgroup] };
    ($kernel:ident, $cell:ident, $T:ty, $family:ident, $ops:expr) => {
        crate::kernel! {
            pub fn $kernel<128>(at: Invocation, _place: u32, commands: &[Command], cells: &[$cell<$T, Device, Global>], outcome: &mut Outcome) {
                let command = commands[at.index() as usize];
                if command.op == u32::MAX {
                    return;
                }
                let mut run = Run::new(command, 0);
                family::$family::<$T, { $ops }>(cells, command.cell as usize, &mut run);
                *outcome = run.outcome();
            }
        }
    };
}

/// The family is the tile's one operation.
macro_rules! tile {
    () => { &[Place::Tile] };
    ($kernel:ident, $cell:ident, $T:ty, $op:ident, $ops:expr) => {
        crate::kernel! {
            pub fn $kernel<128>(at: Invocation, _place: u32, commands: &[Command], cells: &[$cell<$T, Device, Global>], outcome: &mut Outcome)
            shared(tile: [$cell<$T, Workgroup, Shared>; GROUP as usize]) {
                let command = commands[at.index() as usize];
                let run = Run::<$T>::new(command, 0);
                // SAFETY: every invocation has an outcome, so all come here.
                unsafe {
                    let tile = Tile::open(op::$op, tile, at.local as usize, at.group_size as usize);
                    if command.op != u32::MAX {
                        tile.update((command.cell % GROUP) as usize, run.operand);
                    }
                    tile.flush(cells, (at.index() / GROUP * GROUP) as usize);
                }
                *outcome = run.outcome();
            }
        }
    };
}
