//! An accumulator's tables.

use super::batch::{Apply, Batch, SharedPart};
use super::codec::Codec;
use crate::cpu::kernel::{Block, Kernels, Layout};
use crate::reduce::Add;
use crate::runtime::memory::filled_vec;
use crate::runtime::parallel::{self, Queue, pieces};
use crate::{Error, Options};
use std::ops::Range;
use std::sync::Mutex;

const ONE_TABLE: &str = "there is always one table";

/// [`Tables`], with the codec erased.
pub(super) trait Store<T, O>: Send + Sync {
    fn table_bytes(&self) -> usize;
    /// The size of all tables.
    fn bytes(&self) -> usize;
    fn any_value(&self) -> T;
    /// Makes sure that there are `copies` tables.
    fn grow(&mut self, copies: usize) -> Result<(), Error>;
    /// Each of the first `copies` tables, in parts of `1 << shift` rows.
    fn parts(&mut self, copies: usize, shift: u32) -> Vec<SharedPart<'_, T>>;
    fn greatest_count(&self) -> u64;
    /// Whether every result would fit `out`.
    fn fits(&self, out: &[O]) -> bool;
    fn clear(&mut self);
    /// Merges the tables into `out`, and empties them.
    fn finish(&mut self, out: &mut [O]);
}

pub(super) struct Tables<C: Codec> {
    codec: C,
    options: Options,
    bins: usize,
    /// The cells of a row.
    lanes: usize,
    counted: bool,
    tables: Vec<Table<C::Cell>>,
}

struct Table<A> {
    cells: Vec<A>,
    /// Empty unless they are needed.
    counts: Vec<u64>,
}

impl<C: Codec> Tables<C> {
    pub(super) fn new(codec: C, bins: usize, options: &Options) -> Self {
        Self {
            options: *options,
            bins,
            lanes: options.width.saturating_mul(codec.lanes()),
            counted: options.exact || codec.needs_counts(options.initial),
            tables: Vec::new(),
            codec,
        }
    }

    /// For each table, its parts of `rows` rows.
    fn split(
        &mut self,
        rows: usize,
    ) -> impl Iterator<Item = impl Iterator<Item = Part<'_, C>> + Send> {
        let Self {
            codec,
            options,
            lanes,
            ..
        } = self;
        let (codec, options, lanes) = (&*codec, &*options, *lanes);
        self.tables.iter_mut().map(move |Table { cells, counts }| {
            let (layout, mut counts) = (Layout::of(cells), counts.chunks_mut(rows));
            cells
                .chunks_mut(rows.saturating_mul(lanes))
                .enumerate()
                .map(move |(nth, cells)| Part {
                    first_bin: nth * rows,
                    codec,
                    options,
                    cells,
                    counts: counts.next(),
                    layout,
                    buffer: Vec::new(),
                })
        })
    }
}

impl<C: Codec> Store<C::In, C::Out> for Tables<C> {
    fn table_bytes(&self) -> usize {
        let cells = self.lanes.saturating_mul(size_of::<C::Cell>());
        self.bins
            .saturating_mul(cells.saturating_add(8 * usize::from(self.counted)))
    }

    fn bytes(&self) -> usize {
        self.tables.len() * self.table_bytes()
    }

    fn any_value(&self) -> C::In {
        self.codec.any_value()
    }

    fn grow(&mut self, copies: usize) -> Result<(), Error> {
        while self.tables.len() < copies {
            let cells = filled_vec(
                self.bins.saturating_mul(self.lanes),
                self.codec.kernels().blank().value,
            )?;
            let counts = filled_vec(if self.counted { self.bins } else { 0 }, 0)?;
            self.tables.push(Table { cells, counts });
        }
        Ok(())
    }

    fn parts(&mut self, copies: usize, shift: u32) -> Vec<SharedPart<'_, C::In>> {
        let parts = self.split(1 << shift).take(copies).flatten();
        parts
            .map(|part| SharedPart(Mutex::new(Box::new(part))))
            .collect()
    }

    fn greatest_count(&self) -> u64 {
        let count = |bin: usize| self.tables.iter().map(|table| table.counts[bin]).sum();
        (0..self.bins).map(count).max().unwrap_or(0)
    }

    fn fits(&self, out: &[C::Out]) -> bool {
        let (main, others) = self.tables.split_first().expect(ONE_TABLE);
        let fit = |some: Range<usize>| {
            let mut cells = main.cells[some.clone()].to_vec();
            for other in others {
                let other = &other.cells[some.clone()];
                self.codec.kernels().merge(&mut cells, other);
            }
            let mut results = cells.into_iter().zip(&out[some]);
            results.all(|(cell, old)| self.codec.fits(self.options.initial, cell, old))
        };
        !C::MAY_OVERFLOW || pieces(0..out.len(), 4096).all(fit)
    }

    fn clear(&mut self) {
        self.split(usize::MAX)
            .flatten()
            .for_each(|mut part| part.clear());
        self.codec.clear();
    }

    fn finish(&mut self, out: &mut [C::Out]) {
        let row_bytes = self.lanes.saturating_mul(size_of::<C::Cell>());
        let rows = ((64 << 10) / row_bytes.max(1)).max(1);
        let threads = parallel::threads_for(self.bytes(), 1 << 19);
        let outs = out.chunks_mut(rows.saturating_mul(self.options.width));
        let mut tables: Vec<_> = self.split(rows).collect();
        let queue = Queue::new(outs.map(|out| {
            let parts: Vec<_> = tables.iter_mut().filter_map(Iterator::next).collect();
            (out, parts)
        }));
        parallel::fork(threads, &|_| {
            for (out, mut parts) in &queue {
                let (main, others) = parts.split_first_mut().expect(ONE_TABLE);
                others.iter().for_each(|other| main.merge(other));
                main.codec.finish(
                    main.options,
                    main.first_bin,
                    main.cells,
                    main.counts.as_deref(),
                    out,
                );
                parts.iter_mut().for_each(Part::clear);
            }
        });
        drop(tables);
        self.codec.clear();
    }
}

/// Some rows of one table.
struct Part<'a, C: Codec> {
    codec: &'a C,
    options: &'a Options,
    first_bin: usize,
    cells: &'a mut [C::Cell],
    counts: Option<&'a mut [u64]>,
    /// That of the whole table, all of which is in use.
    layout: Layout,
    buffer: Vec<C::Cell>,
}

impl<C: Codec> Part<'_, C> {
    fn merge(&mut self, other: &Self) {
        self.codec.kernels().merge(self.cells, other.cells);
        if let (Some(counts), Some(other)) = (&mut self.counts, &other.counts) {
            Add::<u64>::default().merge(counts, other);
        }
    }

    fn clear(&mut self) {
        self.cells.fill(self.codec.kernels().blank().value);
        self.counts.iter_mut().for_each(|counts| counts.fill(0));
    }
}

impl<C: Codec> Apply<C::In> for Part<'_, C> {
    fn apply(&mut self, batch: Batch<C::In>) {
        let width = self.options.width;
        let (lanes, layout) = (width * self.codec.lanes(), self.layout);
        let at_once = ((16 << 10) / (lanes * size_of::<C::Cell>()).max(1)).max(1);
        for some in pieces(0..batch.rows.len(), at_once) {
            let some = Batch {
                rows: &batch.rows[some.clone()],
                values: &batch.values[some.start * width..some.end * width],
                items: &batch.items[some],
            };
            let cells = self.codec.cells(some, self.first_bin, &mut self.buffer);
            let block = Block::new(some.rows, cells);
            let checked = self
                .codec
                .kernels()
                .scatter(self.cells, lanes, layout, block);
            checked.expect("the sink checks each bin");
        }
        if let Some(counts) = &mut self.counts {
            batch.rows.iter().for_each(|&row| counts[row as usize] += 1);
        }
    }
}
