//! Device memory that is kept between calls.

use super::budget::Budget;
use super::operand::VECTOR_ALIGN;
use crate::Error;
use omnatomic_launch::{Binding, Buffer, Stream};
use omnatomic_scatter_kernels::header;
use std::fmt;
use std::panic::AssertUnwindSafe;

#[derive(Debug)]
pub(crate) struct Workspace {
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
    /// The header, the cells and the tally, asked for anew for each call.
    Asked(Allocator, Option<Buffer<u32>>),
}

type Allocate = dyn Fn(usize) -> Result<Buffer<u32>, Error> + Send + Sync;

/// A panic in it leaves the workspace empty, which is a state like any other.
struct Allocator(AssertUnwindSafe<Box<Allocate>>);

impl Allocator {
    fn words(&self, len: usize) -> Result<Buffer<u32>, Error> {
        let words = aligned(self.0(len)?)?;
        match words.len() == len {
            true => Ok(words),
            false => Err(Error::shape(
                "the allocator's buffer",
                &[words.len()],
                format_args!("{len} words"),
            )),
        }
    }
}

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

impl Scratch<'_> {
    /// The part that one result takes.
    pub(super) fn within(self, budget: Budget) -> Result<Self, Error> {
        Ok(Self {
            header: self.header,
            cells: self.cells.slice(0, budget.cells_bytes)?,
            tally: self.tally.slice(0, budget.tally_bytes)?,
        })
    }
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

    pub(crate) fn supply(&mut self, words: Buffer<u32>) -> Result<(), Error> {
        self.memory = Memory::Supplied(aligned(words)?);
        Ok(())
    }

    pub(crate) fn ask(&mut self, allocate: Box<Allocate>) {
        self.memory = Memory::Asked(Allocator(AssertUnwindSafe(allocate)), None);
    }

    /// Zeros that outlast a call, for a plan.
    pub(super) fn zeroed(&self, stream: &Stream, len: usize) -> Result<Buffer<u32>, Error> {
        let Memory::Asked(allocator, _) = &self.memory else {
            return Ok(stream.zeroed(len)?);
        };
        let words = allocator.words(len)?;
        stream.fill(words.bind(), 0)?;
        Ok(words)
    }

    /// The budgets of a call's results, which share their scratch within this memory and any limit that was
    /// `asked` for. `each_within` makes them, with at most so many bytes for each.
    pub(super) fn budgets(
        &self,
        asked: Option<usize>,
        each_within: impl Fn(usize) -> Result<Vec<Budget>, Error>,
    ) -> Result<Vec<Budget>, Error> {
        let mut cap = asked.unwrap_or(usize::MAX);
        let mut gap = 0;
        if let Memory::Supplied(words) = &self.memory {
            // The tally starts on a boundary, which may waste this much.
            gap = Binding::ALIGN;
            cap = cap.min(words.bind().bytes().saturating_sub(gap));
        }
        let with_share = |shares: usize| {
            each_within(cap / shares).map_err(|error| match error {
                Error::ScratchLimit { needed } => Error::ScratchLimit {
                    needed: shares * needed + gap,
                },
                other => other,
            })
        };
        let budgets = with_share(1)?;
        // One result may have the most cells, and another the longest tally.
        match Budget::covering(&budgets).bytes() <= cap {
            true => Ok(budgets),
            false => with_share(2),
        }
    }

    /// Finds room for a call's [`budgets`](Self::budgets). Its own buffers are kept while within `limit`.
    pub(super) fn reserve(
        &mut self,
        stream: &Stream,
        limit: usize,
        budget: Budget,
    ) -> Result<Scratch<'_>, Error> {
        let (mut header, start) = (
            self.header.bind(),
            budget.cells_bytes.next_multiple_of(Binding::ALIGN),
        );
        let (cells, tally) = match &mut self.memory {
            Memory::Supplied(words) => {
                (words.bind(), words.bind().slice(start, budget.tally_bytes)?)
            }
            Memory::Asked(allocator, words) => {
                let first = header.bytes().next_multiple_of(Binding::ALIGN);
                *words = None;
                let all = words
                    .insert(allocator.words((first + start + budget.tally_bytes) / 4)?)
                    .bind();
                header = all.slice(0, header.bytes())?;
                (
                    all.slice(first, start)?,
                    all.slice(first + start, budget.tally_bytes)?,
                )
            }
            Memory::Own { cells, tally } => {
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
                (cells.bind(), tally.bind())
            }
        };
        Scratch {
            header,
            cells,
            tally,
        }
        .within(budget)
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
