//! An accumulator's tables.

use super::batch::{Apply, Batch, SharedPart};
use crate::cpu::cells::{Patch, Positions, encode, finish};
use crate::cpu::kernel::{Block, Kernels, Layout};
use crate::reduction::{Add, Cell, Custom, Filled, Monoid, Needs, Recipe};
use crate::runtime::memory::{at_least, filled_vec};
use crate::runtime::parallel::{self, Queue, pieces};
use crate::{Error, Initial, Options};
use std::ops::Range;
use std::sync::Mutex;

const ONE_TABLE: &str = "there is always one table";

/// What a built-in recipe and a user's operator have in common.
pub(super) trait Codec: Send + Sync + 'static {
    type In: Copy + Send + Sync;
    type Out: Send;
    type Cell: Copy + Send + Sync;

    /// Any value.
    fn any_value(&self) -> Self::In;
    fn kernels(&self) -> &dyn Kernels<Self::Cell>;
    /// The cells that one value becomes.
    fn lanes(&self) -> usize;
    fn needs_counts(&self, initial: Initial) -> bool;
    /// The cells of whole rows, which came from `items`.
    fn cells<'a>(
        &self,
        values: &'a [Self::In],
        items: &[usize],
        buffer: &'a mut Vec<Self::Cell>,
    ) -> &'a [Self::Cell];
    /// Whether a result may not [fit](Self::fits). If so, each has one cell.
    const MAY_OVERFLOW: bool = false;
    fn fits(&self, _initial: Initial, _cell: Self::Cell, _old: &Self::Out) -> bool {
        true
    }
    fn finish(
        &self,
        options: &Options,
        cells: &[Self::Cell],
        counts: Option<&[u64]>,
        out: &mut [Self::Out],
    );
}

pub(super) struct Builtin<R: Recipe> {
    recipe: R,
    op: R::Op,
    fill: Option<Filled>,
}

impl<R: Recipe> Builtin<R> {
    pub(super) fn new(recipe: R, fill: Option<Filled>) -> Self {
        Self {
            recipe,
            op: R::Op::default(),
            fill,
        }
    }
}

impl<R: Recipe> Codec for Builtin<R> {
    type In = R::In;
    type Out = R::Out;
    type Cell = Cell<R>;
    const MAY_OVERFLOW: bool = R::MAY_OVERFLOW;

    fn fits(&self, initial: Initial, cell: Cell<R>, old: &R::Out) -> bool {
        let own = (initial == Initial::Include).then_some(*old);
        self.recipe.fits(&[cell], own)
    }

    fn any_value(&self) -> R::In {
        bytemuck::Zeroable::zeroed()
    }

    fn kernels(&self) -> &dyn Kernels<Cell<R>> {
        &self.op
    }

    fn lanes(&self) -> usize {
        self.recipe.lanes()
    }

    fn needs_counts(&self, initial: Initial) -> bool {
        self.recipe.needs(initial) != Needs::Nothing
    }

    fn cells<'a>(
        &self,
        values: &'a [R::In],
        items: &[usize],
        buffer: &'a mut Vec<Cell<R>>,
    ) -> &'a [Cell<R>] {
        if let Some(cells) = self.recipe.as_cells(values) {
            return cells;
        }
        let cells = at_least(buffer, values.len() * self.lanes(), self.op.identity());
        if R::POSITIONAL {
            let width = values.len() / items.len();
            let rows = values
                .chunks(width)
                .zip(cells.chunks_mut(width * self.lanes()));
            for ((row, cells), &item) in rows.zip(items) {
                encode(self.recipe, row, Positions::All(item), cells);
            }
        } else {
            encode(self.recipe, values, Positions::From(0), cells);
        }
        cells
    }

    fn finish(
        &self,
        options: &Options,
        cells: &[Cell<R>],
        counts: Option<&[u64]>,
        out: &mut [R::Out],
    ) {
        if let Some(fill) = self.fill {
            fill.write(bytemuck::cast_slice_mut(out));
        }
        let out = Patch {
            rows: out,
            width: options.width,
            columns: 0..options.width,
        };
        finish(self.recipe, options.initial, cells, counts, out);
    }
}

impl<T, F> Codec for Custom<T, F>
where
    T: Copy + Send + Sync + 'static,
    F: Fn(T, T) -> T + Send + Sync + 'static,
{
    type In = T;
    type Out = T;
    type Cell = T;

    fn any_value(&self) -> T {
        self.identity
    }

    fn kernels(&self) -> &dyn Kernels<T> {
        self
    }

    fn lanes(&self) -> usize {
        1
    }

    fn needs_counts(&self, initial: Initial) -> bool {
        initial == Initial::Exclude
    }

    fn cells<'a>(&self, values: &'a [T], _: &[usize], _: &'a mut Vec<T>) -> &'a [T] {
        values
    }

    fn finish(&self, options: &Options, cells: &[T], counts: Option<&[u64]>, out: &mut [T]) {
        match (options.initial, counts) {
            (Initial::Include, _) => self.merge(out, cells),
            (_, None) => out.copy_from_slice(cells),
            (_, Some(counts)) => {
                let rows = out
                    .chunks_mut(options.width)
                    .zip(cells.chunks(options.width));
                for ((out, cells), _) in rows.zip(counts).filter(|(_, count)| **count > 0) {
                    out.copy_from_slice(cells);
                }
            }
        }
    }
}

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
                .map(move |cells| Part {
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
                main.codec
                    .finish(main.options, main.cells, main.counts.as_deref(), out);
                parts.iter_mut().for_each(Part::clear);
            }
        });
    }
}

/// Some rows of one table.
struct Part<'a, C: Codec> {
    codec: &'a C,
    options: &'a Options,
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
            let values = &batch.values[some.start * width..some.end * width];
            let items = &batch.items[some.clone()];
            let cells = self.codec.cells(values, items, &mut self.buffer);
            let block = Block::new(&batch.rows[some], cells);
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
