//! Device memory that is kept between calls.

use super::budget::Budget;
use super::operand::VECTOR_ALIGN;
use crate::Error;
use omnatomic_kernels::scatter::header;
use omnatomic_launch::{Binding, Buffer, Stream};
use std::fmt;
use std::panic::AssertUnwindSafe;

#[derive(Debug)]
pub(super) struct Workspace {
    header: Buffer<u32>,
    memory: Memory,
}

#[derive(Debug)]
enum Memory {
    /// Grown as calls need.
    Own {
        cells: Buffer<u32>,
        tally: Buffer<u32>,
    },
    /// The cells, and after them the tally.
    Supplied(Buffer<u32>),
    /// The same, asked for anew by each call that needs some.
    Asked(Allocator, Option<Buffer<u32>>),
}

type Allocate = dyn FnMut(usize) -> Result<Buffer<u32>, Error> + Send + Sync;

/// A panic in it leaves the workspace empty, which is a state like any other.
struct Allocator(AssertUnwindSafe<Box<Allocate>>);

impl fmt::Debug for Allocator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Allocator")
    }
}

/// One call's scratch.
#[derive(Clone, Copy)]
pub(super) struct Scratch<'a> {
    pub(super) header: Binding<'a>,
    pub(super) cells: Binding<'a>,
    /// Counts or positions.
    pub(super) tally: Binding<'a>,
}

impl Workspace {
    pub(super) fn new(stream: &Stream) -> Result<Self, Error> {
        Ok(Self {
            header: stream.zeroed(header::WORDS)?,
            memory: Memory::Own {
                cells: stream.zeroed(0)?,
                tally: stream.zeroed(0)?,
            },
        })
    }

    pub(super) fn supply(&mut self, words: Buffer<u32>) -> Result<(), Error> {
        self.memory = Memory::Supplied(aligned(words)?);
        Ok(())
    }

    pub(super) fn ask(&mut self, allocate: Box<Allocate>) {
        self.memory = Memory::Asked(Allocator(AssertUnwindSafe(allocate)), None);
    }

    /// Makes a budget within `limit` bytes and within this memory, and finds room for it.
    pub(super) fn reserve(
        &mut self,
        stream: &Stream,
        limit: usize,
        budget_within: impl FnOnce(usize) -> Result<Budget, Error>,
    ) -> Result<(Budget, Scratch<'_>), Error> {
        let (budget, cells, tally) = match &mut self.memory {
            Memory::Supplied(words) => {
                // The tally starts on a boundary, which may waste this much.
                let (all, gap) = (words.bind(), Binding::ALIGN);
                let budget = match budget_within(limit.min(all.bytes().saturating_sub(gap))) {
                    Err(Error::ScratchLimit { needed }) => Err(Error::ScratchLimit {
                        needed: needed + gap,
                    }),
                    other => other,
                }?;
                let start = budget.cells_bytes.next_multiple_of(gap);
                (budget, all, all.slice(start, all.bytes() - start)?)
            }
            Memory::Asked(Allocator(allocate), words) => {
                let budget = budget_within(limit)?;
                let start = budget.cells_bytes.next_multiple_of(Binding::ALIGN);
                *words = None;
                let all = match start + budget.tally_bytes {
                    0 => self.header.bind(),
                    bytes => words.insert(aligned(allocate(bytes / 4)?)?).bind(),
                };
                (budget, all, all.slice(start, budget.tally_bytes)?)
            }
            Memory::Own { cells, tally } => {
                let budget = budget_within(limit)?;
                // Larger buffers are kept for as long as they fit in the limit.
                let kept = budget.cells_bytes.max(4 * cells.len())
                    + budget.tally_bytes.max(4 * tally.len());
                let mut remade = [
                    (&mut *cells, budget.cells_bytes),
                    (&mut *tally, budget.tally_bytes),
                ]
                .map(|(buffer, bytes)| {
                    (kept > limit || 4 * buffer.len() < bytes).then_some((buffer, bytes))
                });
                // The old go before the new come, so that the two never add up.
                for (buffer, _) in remade.iter_mut().flatten() {
                    **buffer = stream.zeroed(0)?;
                }
                for (buffer, bytes) in remade.into_iter().flatten() {
                    *buffer = stream.zeroed(bytes / 4)?;
                }
                (budget, cells.bind(), tally.bind())
            }
        };
        let scratch = Scratch {
            header: self.header.bind(),
            cells: cells.slice(0, budget.cells_bytes)?,
            tally: tally.slice(0, budget.tally_bytes)?,
        };
        Ok((budget, scratch))
    }
}

fn aligned(words: Buffer<u32>) -> Result<Buffer<u32>, Error> {
    match words.is_empty() || words.bind().alignment() >= VECTOR_ALIGN {
        true => Ok(words),
        false => Err(Error::Unsupported(
            "a workspace must be aligned to 16 bytes",
        )),
    }
}
