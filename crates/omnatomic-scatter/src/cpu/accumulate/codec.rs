//! How an accumulator's values become cells, and its cells results.

use super::batch::Batch;
use super::large::LargeValues;
use crate::cpu::cells::{Patch, Positions, encode, finish};
use crate::cpu::kernel::Kernels;
use crate::dtype::output_bytes;
use crate::reduce::{
    Cell, Combine, Custom, Filled, Monoid, Needs, Passes, Recipe, SplitMean, Work,
};
use crate::runtime::memory::at_least;
use crate::{Dtype, Element, Initial, Options};
use bytemuck::{cast_slice, cast_slice_mut};
use std::marker::PhantomData;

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
    /// The cells of a batch for the part that starts at `first_bin`.
    fn cells<'a>(
        &self,
        batch: Batch<'a, Self::In>,
        first_bin: usize,
        buffer: &'a mut Vec<Self::Cell>,
    ) -> &'a [Self::Cell];
    /// Whether a result may not [fit](Self::fits). If so, each has one cell.
    const MAY_OVERFLOW: bool = false;
    fn fits(&self, _initial: Initial, _cell: Self::Cell, _old: &Self::Out) -> bool {
        true
    }
    /// Makes the results of the bins from `first_bin` on.
    fn finish(
        &self,
        options: &Options,
        first_bin: usize,
        cells: &[Self::Cell],
        counts: Option<&[u64]>,
        out: &mut [Self::Out],
    );
    /// Drops any values that it has kept out of the cells.
    fn clear(&mut self) {}
}

/// A recipe, whose values and results are the real parts of `T` and `O`.
pub(super) struct Builtin<R: Recipe, T, O> {
    recipe: R,
    op: R::Op,
    fill: Option<Filled>,
    /// For a mean of `f64`.
    large: Option<LargeValues>,
    elements: PhantomData<(T, O)>,
}

impl<R: Recipe, T: Element, O: Element> Builtin<R, T, O> {
    const PARTS: usize = Dtype::of::<O>().parts();

    pub(super) fn new(recipe: R, work: Work) -> Self {
        let is_mean = work.passes == Passes::Values(Combine::Mean);
        Self {
            recipe,
            op: R::Op::default(),
            fill: work.fill,
            large: (is_mean && Dtype::of::<T>().real() == Dtype::F64).then(LargeValues::default),
            elements: PhantomData,
        }
    }
}

impl<R: Recipe, T: Element, O: Element> Codec for Builtin<R, T, O> {
    type In = T;
    type Out = O;
    type Cell = Cell<R>;
    const MAY_OVERFLOW: bool = R::MAY_OVERFLOW;

    fn fits(&self, initial: Initial, cell: Cell<R>, old: &O) -> bool {
        let own = (initial == Initial::Include).then(|| cast_slice(std::slice::from_ref(old))[0]);
        self.recipe.fits(&[cell], own)
    }

    fn any_value(&self) -> T {
        T::default()
    }

    fn kernels(&self) -> &dyn Kernels<Cell<R>> {
        &self.op
    }

    fn lanes(&self) -> usize {
        self.recipe.lanes() * Self::PARTS
    }

    fn needs_counts(&self, initial: Initial) -> bool {
        self.recipe.needs(initial) != Needs::Nothing
    }

    fn cells<'a>(
        &self,
        batch: Batch<'a, T>,
        first_bin: usize,
        buffer: &'a mut Vec<Cell<R>>,
    ) -> &'a [Cell<R>] {
        // Only a recipe that does not look at the values can have fewer parts than they do.
        let values = &cast_slice::<T, R::In>(batch.values)[..batch.values.len() * Self::PARTS];
        let len = values.len() * self.recipe.lanes();
        if let Some(large) = &self.large
            && LargeValues::are_among(cast_slice(values))
        {
            let cells = at_least(buffer, len, self.op.identity());
            large.take(
                cast_slice(values),
                batch.rows,
                first_bin,
                cast_slice_mut(cells),
            );
            return cells;
        }
        if let Some(cells) = self.recipe.as_cells(values) {
            return cells;
        }
        let cells = at_least(buffer, len, self.op.identity());
        if R::POSITIONAL {
            let width = values.len() / batch.items.len();
            let rows = values
                .chunks(width)
                .zip(cells.chunks_mut(width * self.recipe.lanes()));
            for ((row, cells), &item) in rows.zip(batch.items) {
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
        first_bin: usize,
        cells: &[Cell<R>],
        counts: Option<&[u64]>,
        out: &mut [O],
    ) {
        let rows = output_bytes(out);
        if let Some(fill) = self.fill {
            fill.write(rows);
        }
        let width = options.width * Self::PARTS;
        let out = Patch {
            rows,
            width,
            columns: 0..width,
        };
        let rejoin = |large: &LargeValues| large.rejoin(cast_slice(cells), first_bin * width);
        match self.large.as_ref().and_then(rejoin) {
            Some(cells) => finish(SplitMean, options.initial, &cells, counts, out.cast()),
            None => finish(self.recipe, options.initial, cells, counts, out.cast()),
        }
    }

    fn clear(&mut self) {
        self.large
            .iter_mut()
            .for_each(|large| *large = LargeValues::default());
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

    fn cells<'a>(&self, batch: Batch<'a, T>, _: usize, _: &'a mut Vec<T>) -> &'a [T] {
        batch.values
    }

    fn finish(
        &self,
        options: &Options,
        _: usize,
        cells: &[T],
        counts: Option<&[u64]>,
        out: &mut [T],
    ) {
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
