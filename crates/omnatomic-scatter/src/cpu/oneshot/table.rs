//! Where cells go: the output itself, or a table in scratch that is then finished into it.

use super::job::Job;
use super::shape::Storage;
use crate::cpu::kernel::{Block, Keeper, Layout};
use crate::error::Checked;
use crate::runtime::filler::Filler;
use crate::runtime::scratch::Room;

/// Finishes the rows that start at the given one into the output's bytes.
pub(super) type Close<'a, A> = &'a (dyn Fn(usize, &[A], &mut [u8]) + Sync);

/// Rows of the output whose cells are kept elsewhere.
pub(super) struct Output<'a, A> {
    pub(super) first_row: usize,
    pub(super) bytes: &'a mut [u8],
    pub(super) row_bytes: usize,
    pub(super) close: Close<'a, A>,
}

impl<A> Output<'_, A> {
    fn split(&mut self, rows: usize) -> Self {
        let bytes = take(&mut self.bytes, rows * self.row_bytes);
        let first_row = self.first_row;
        self.first_row += rows;
        Self {
            first_row,
            bytes,
            ..*self
        }
    }
}

fn take<'a, T>(slice: &mut &'a mut [T], len: usize) -> &'a mut [T] {
    slice.split_off_mut(..len).expect("a planned size")
}

/// Rows that no thread has begun on. The thread that opens them pays for, and caches, the fill.
pub(super) enum Destination<'a, A> {
    /// The cells are the output. They are first set to `start`, if there is one.
    InPlace {
        cells: &'a mut [A],
        start: Option<Filler<A>>,
    },
    Scratch(Output<'a, A>),
}

impl<'a, A: Copy> Destination<'a, A> {
    /// Takes `rows` off the front.
    pub(super) fn split(&mut self, rows: usize, lanes: usize) -> Self {
        match self {
            Self::InPlace { cells, start } => Self::InPlace {
                cells: take(cells, rows * lanes),
                start: *start,
            },
            Self::Scratch(output) => Self::Scratch(output.split(rows)),
        }
    }

    pub(super) fn storage(&self) -> Storage {
        match self {
            Self::InPlace { start, .. } => Storage::in_place(start.is_some()),
            Self::Scratch(_) => Storage::Scratch,
        }
    }

    /// What further copies of the table may start from, in place of the identity.
    pub(super) fn start(&self) -> Option<Filler<A>> {
        match self {
            Self::InPlace { start, .. } => *start,
            Self::Scratch(_) => None,
        }
    }

    /// Makes the cells, out of `room` unless they are in place.
    pub(super) fn open<'b>(self, mut room: Room<'b>, job: &Job<A>) -> Table<'b, A>
    where
        'a: 'b,
    {
        match self {
            Self::InPlace { cells, start } => {
                if let Some(start) = start {
                    start.fill(cells);
                }
                Table::bare(cells, job)
            }
            Self::Scratch(output) => {
                let rows = output.bytes.len() / output.row_bytes;
                Table {
                    output: Some(output),
                    ..Table::bare(room.filled(rows * job.lanes(), job.blank()), job)
                }
            }
        }
    }
}

/// Rows that are being accumulated.
pub(super) struct Table<'a, A> {
    pub(super) cells: &'a mut [A],
    keeper: Option<Box<dyn Keeper<A>>>,
    output: Option<Output<'a, A>>,
}

impl<'a, A: Copy> Table<'a, A> {
    /// Cells that need no finishing.
    pub(super) fn bare(cells: &'a mut [A], job: &Job<A>) -> Self {
        let lanes = job.lanes();
        Self {
            keeper: job
                .keeper
                .map(|new| new(cells.len() / lanes, lanes, job.items())),
            cells,
            output: None,
        }
    }

    /// What applies a job's blocks to it.
    pub(super) fn applier(&mut self, job: &Job<A>) -> impl FnMut(Block<A>) -> Checked {
        let lanes = job.lanes();
        let layout = Layout::of(self.cells);
        move |block| match &mut self.keeper {
            Some(keeper) => keeper.apply(self.cells, layout, block),
            None => job.kernels.scatter(self.cells, lanes, layout, block),
        }
    }

    /// Takes over what another copy's keeper holds. By itself, that might not fit a cell.
    pub(super) fn adopt(&mut self, other: &mut Self, lanes: usize) {
        if let (Some(keeper), Some(other)) = (&mut self.keeper, &mut other.keeper) {
            keeper.rest().adopt(other.rest(), lanes);
        }
    }

    /// After the last block, puts all of the result in the cells.
    pub(super) fn settle(&mut self) {
        if let Some(mut keeper) = self.keeper.take() {
            keeper.settle(self.cells);
        }
    }

    /// Takes `rows` off the front of a settled table.
    pub(super) fn split(&mut self, rows: usize, lanes: usize) -> Self {
        Self {
            keeper: None,
            cells: take(&mut self.cells, rows * lanes),
            output: self.output.as_mut().map(|output| output.split(rows)),
        }
    }

    pub(super) fn close(mut self) {
        self.settle();
        if let Some(output) = self.output {
            (output.close)(output.first_row, self.cells, output.bytes);
        }
    }
}
