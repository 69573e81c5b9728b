//! A round of sorted chunks, whose items are stored with their cells or with their positions.

use super::buckets::{Buckets, MOST_CARRIED};
use super::sort::{Payloads, Sorted};
use crate::cpu::kernel::{Block, with_narrow_lanes};
use crate::cpu::oneshot::feed::{Apply, BLOCK, Cells, rows_of};
use crate::cpu::oneshot::job::Job;
use crate::error::Checked;
use crate::runtime::memory::at_least;
use crate::runtime::parallel::{self, pieces};
use crate::runtime::prefetch::Stream;
use crate::runtime::scratch::Room;
use std::ops::Range;

/// Applies one bucket's items, with one thread's buffers.
pub(super) type Round<'a, A> = Box<dyn Fn(usize, &mut Cells<A>, Apply<A>) -> Checked + Sync + 'a>;

/// Sorts `items`, of which there are fewer than 2^32.
pub(super) fn sort<'a, A: Copy + Send + Sync>(
    job: Job<'a, A>,
    threads: usize,
    layout: &Buckets,
    items: Range<usize>,
    mut room: Room<'a>,
) -> Checked<Round<'a, A>> {
    let (first, bytes) = (
        items.start,
        layout.chunk_bytes(job.lanes() * size_of::<A>()),
    );
    let chunks = pieces(items, layout.chunk_items).map(|items| (items, room.split(bytes)));
    let chunks = Chunks {
        threads,
        chunks: chunks.collect(),
    };
    if layout.carry {
        const NARROW: &str = "only narrow rows are carried";
        return with_narrow_lanes!(
            job.lanes(),
            N => if const { N * size_of::<A>() <= MOST_CARRIED } { with_cells::<A, N>(job, layout, chunks) } else { unreachable!("{NARROW}") },
            unreachable!("{NARROW}")
        );
    }
    let sorted = chunks.sort(&|items, room| {
        let payloads = &mut Offsets {
            first,
            buffer: [0; BLOCK],
        };
        Sorted::new(job.window, layout, items, payloads, room)
    })?;
    Ok(Box::new(move |bucket, cells, apply| {
        blocks(&sorted, bucket, &mut [0; BLOCK], &mut |rows, offsets| {
            cells.scattered(first, rows, offsets, apply)
        })
    }))
}

fn with_cells<'a, A: Copy + Send + Sync, const N: usize>(
    job: Job<'a, A>,
    layout: &Buckets,
    chunks: Chunks<'a>,
) -> Checked<Round<'a, A>> {
    let sorted = chunks.sort(&|items, room| {
        let payloads = &mut Carried {
            job,
            buffer: Vec::new(),
        };
        Sorted::<[A; N]>::new(job.window, layout, items, payloads, room)
    })?;
    Ok(Box::new(move |bucket, cells, apply| {
        let buffer = at_least(&mut cells.gathered, BLOCK * N, job.identity());
        blocks(
            &sorted,
            bucket,
            buffer.as_chunks_mut().0,
            &mut |rows, cells| apply(Block::new(rows, cells.as_flattened())),
        )
    }))
}

struct Chunks<'a> {
    threads: usize,
    chunks: Vec<(Range<usize>, Room<'a>)>,
}

impl<'a> Chunks<'a> {
    fn sort<S: Send>(
        self,
        sort: &(dyn Fn(Range<usize>, Room<'a>) -> Checked<S> + Sync),
    ) -> Checked<Vec<S>> {
        parallel::map(self.threads, self.chunks.into_iter(), |(items, room)| {
            sort(items, room)
        })
    }
}

/// Joins one bucket's slices, which are short, into blocks.
fn blocks<P: Copy>(
    chunks: &[Sorted<P>],
    bucket: usize,
    payloads: &mut [P],
    apply: &mut dyn FnMut(&[u32], &[P]) -> Checked,
) -> Checked {
    let (mut rows, mut len) = ([0; BLOCK], 0);
    for (nth, chunk) in chunks.iter().enumerate() {
        if let Some(later) = chunks.get(nth + 2) {
            later.prefetch(bucket);
        }
        let mut slice = chunk.slice(bucket);
        while !slice.is_empty() {
            let count = slice.len().min(BLOCK - len);
            chunk.unpack(
                slice.start..slice.start + count,
                &mut rows[len..],
                &mut payloads[len..],
            );
            (slice.start, len) = (slice.start + count, len + count);
            if len == BLOCK {
                apply(&rows, payloads)?;
                len = 0;
            }
        }
    }
    apply(&rows[..len], &payloads[..len])
}

struct Carried<'a, A> {
    job: Job<'a, A>,
    buffer: Vec<A>,
}

impl<A: Copy, const N: usize> Payloads<[A; N]> for Carried<'_, A> {
    fn of(&mut self, block: Range<usize>) -> &[[A; N]] {
        rows_of(&self.job, block, &mut self.buffer).as_chunks().0
    }

    fn stream(&self) -> Stream {
        self.job.source.stream()
    }
}

struct Offsets {
    first: usize,
    buffer: [u32; BLOCK],
}

impl Payloads<u32> for Offsets {
    fn of(&mut self, block: Range<usize>) -> &[u32] {
        let start = (block.start - self.first) as u32;
        self.buffer = std::array::from_fn(|nth| start.wrapping_add(nth as u32));
        &self.buffer
    }

    fn stream(&self) -> Stream {
        Stream::NONE
    }
}
