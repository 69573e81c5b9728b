//! The macros that make a kernel, and its description for the host, from a row of the table.
//!
//! A shape says where the cells lie. With no arguments, it gives the places that it serves.

/// Rows of `kernel: shape Cell<T> "name" family operations`. After `=>`, a row may name the fewer
/// operations that GPU images hold.
macro_rules! subjects {
    (reach: $reach:ident; $(
        $kernel:ident: $shape:ident $cell:ident<$T:ty> $name:literal
        $family:ident $ops:expr $(=> $gpu:expr)?;
    )*) => {
        $($shape!($kernel, $cell, $T, $family, if ON_GPU { last!($ops $(, $gpu)?) } else { $ops });)*

        on_host! {
            pub(super) const SUBJECTS: &[Subject] = &[$(Subject {
                name: $name,
                entry: $kernel(),
                places: $shape!(),
                format: <$T>::FORMAT,
                stride: size_of::<$cell<$T>>() / <$cell<$T>>::LANES,
                offset: <$cell<$T>>::OFFSET,
                lane_by_lane: <$cell<$T>>::LANE_BY_LANE,
                reach: Reach::$reach,
                ops: $ops,
                gpu_ops: last!($ops $(, $gpu)?),
            }),*];
        }
    };
}

macro_rules! last {
    ($only:expr) => {
        $only
    };
    ($first:expr, $second:expr) => {
        $second
    };
}

macro_rules! global {
    () => {
        &[Place::Global]
    };
    ($kernel:ident, $cell:ident, $T:ty, $family:ident, $ops:expr) => {
        kernel! {
            #[cfg(not(without = "global"))]
            pub fn $kernel<128>(
                at: Invocation, _place: u32,
                commands: &[Command], cells: &[$cell<$T, Device, Global>], outcome: &mut Outcome
            ) {
                let command = commands[at.index() as usize];
                let (cell, lane) = <$cell<$T>>::locate(command.cell);
                let mut run = Run::new(command, lane);
                family::$family::<$T, { $ops }>(&cells[cell], &mut run);
                *outcome = run.outcome();
            }
        }
    };
}

/// Each invocation brings one cell into workgroup memory, and takes it back afterwards. A CPU
/// ignores spaces, so there the body is left out.
macro_rules! shared {
    () => {
        &[Place::Shared]
    };
    ($kernel:ident, $cell:ident, $T:ty, $family:ident, $ops:expr) => {
        kernel! {
            #[cfg(not(without = "shared"))]
            pub fn $kernel<128>(
                at: Invocation, _place: u32,
                commands: &[Command], cells: &[$cell<$T, Device, Global>], outcome: &mut Outcome
            ) shared(tile: [$cell<$T, Workgroup, Shared>; GROUP as usize / <$cell<$T>>::LANES]) {
                if const { ON_GPU } {
                    let command = commands[at.index() as usize];
                    let (home, lane) = <$cell<$T>>::locate(at.index());
                    let (own, _) = <$cell<$T>>::locate(at.local);
                    let (target, target_lane) = <$cell<$T>>::locate(command.cell % GROUP);
                    let mut run = Run::new(command, target_lane);
                    // SAFETY: nobody else has this lane before the barrier. Every invocation has an
                    // outcome, and no command here panics, so all reach both barriers.
                    unsafe {
                        tile[own].initialise(lane, cells[home].get(lane));
                        workgroup::barrier();
                        family::$family::<$T, { $ops }>(&tile[target], &mut run);
                        workgroup::barrier();
                    }
                    cells[home].set(lane, tile[own].get(lane));
                    *outcome = run.outcome();
                }
            }
        }
    };
}

/// One body for three places, so the address's space is unknown until it runs.
#[cfg(not(target_arch = "spirv"))]
macro_rules! generic {
    () => {
        &[Place::GenericGlobal, Place::GenericShared, Place::Stack]
    };
    ($kernel:ident, $cell:ident, $T:ty, $family:ident, $ops:expr) => {
        kernel! {
            pub fn $kernel<128>(
                at: Invocation, place: u32,
                commands: &[Command], cells: &[$cell<$T>], outcome: &mut Outcome
            ) shared(tile: [$cell<$T>; GROUP as usize]) {
                if const { ON_GPU } {
                    let command = commands[at.index() as usize];
                    let mut run = Run::new(command, 0);
                    let local = <$cell<$T>>::new(run.operand);
                    let (own, target) = if place == Place::Stack as u32 {
                        (Some(&local), &local)
                    } else if place == Place::GenericShared as u32 {
                        (Some(&tile[at.local as usize]), &tile[(command.cell % GROUP) as usize])
                    } else {
                        (None, &cells[command.cell as usize])
                    };
                    let home = cells[at.index() as usize].as_ptr();
                    // SAFETY: the plain accesses are to the invocation's own cells, outside the
                    // barriers, which all reach. With the cells left in the buffer there are none.
                    unsafe {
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
    () => {
        &[Place::Subgroup]
    };
    ($kernel:ident, $cell:ident, $T:ty, $family:ident, $ops:expr) => {
        kernel! {
            #[cfg(not(without = "global"))]
            pub fn $kernel<128>(
                at: Invocation, _place: u32,
                commands: &[Command], cells: &[$cell<$T, Device, Global>], outcome: &mut Outcome
            ) {
                let command = commands[at.index() as usize];
                if command.op == Command::IDLE {
                    return;
                }
                let mut run = Run::new(command, 0);
                family::$family::<$T, { $ops }>(cells, command.cell as usize, &mut run);
                *outcome = run.outcome();
            }
        }
    };
}

/// In place of a family, the row names the tile's one operation.
macro_rules! tile {
    () => {
        &[Place::Tile]
    };
    ($kernel:ident, $cell:ident, $T:ty, $op:ident, $ops:expr) => {
        kernel! {
            #[cfg(not(without = "tile"))]
            pub fn $kernel<128>(
                at: Invocation, _place: u32,
                commands: &[Command], cells: &[$cell<$T, Device, Global>], outcome: &mut Outcome
            ) shared(tile: [$cell<$T, Workgroup, Shared>; GROUP as usize]) {
                let command = commands[at.index() as usize];
                let run = Run::<$T>::new(command, 0);
                // SAFETY: every invocation has an outcome, so all come here.
                unsafe {
                    let tile = Tile::open(op::$op, tile, at.local as usize, at.group_size as usize);
                    if command.op != Command::IDLE {
                        tile.update((command.cell % GROUP) as usize, run.operand);
                    }
                    tile.flush(cells, (at.index() / GROUP * GROUP) as usize);
                }
                *outcome = run.outcome();
            }
        }
    };
}
