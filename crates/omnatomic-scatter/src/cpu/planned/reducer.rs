//! How the blocks of a plan become one output, with its types erased.
//!
//! Any recipe can be run by copying a block's rows, encoding them, and applying the table kernels.
//! Floats have loops that do it where the rows lie.

use super::exp::Exp;
use super::fold::{Out, fold};
use super::gather::{Buffers, SegmentBlock};
use super::lanes::Best;
use super::{exact, exponential, skipping, sums, variance};
use crate::array::Rows;
use crate::cpu::cells::{Patch, encode_rows, finish};
use crate::cpu::flat::Output;
use crate::cpu::kernel::{self, Kernels, Layout};
use crate::dtype::{with_float, with_storage};
use crate::plan::SEGMENT;
use crate::reduce::{
    Cell, Combine, FractionalMean, Monoid, Needs, Normalizer, NumberCount, Passes, Position,
    Recipe, SaturatingSum, SplitMean, WithRecipe,
};
use crate::runtime::caches::Streaming;
use crate::runtime::memory::{Buffer, at_least};
use crate::value::Value;
use crate::{Dtype, Initial, Plan};
use bytemuck::{Pod, cast_slice, cast_slice_mut};

/// Writes a row of cells for each segment.
type ToCells = Box<dyn Fn(SegmentBlock, &mut [u8], &mut Buffers) + Sync>;
/// Writes the result of each segment, which is a whole bin.
type ToResults = Box<dyn Fn(SegmentBlock, Patch<u8>, Option<&Streaming>, &mut Buffers) + Sync>;

pub(super) struct Reducer<'a> {
    /// What it reads the values as.
    pub(super) dtype: Dtype,
    /// The elements of a row of its output.
    pub(super) width: usize,
    recipe: Box<dyn AnyRecipe>,
    initial: Initial,
    /// For positions, which are found as slots: the item in each slot.
    order: Option<&'a [u32]>,
    to_cells: Option<ToCells>,
    /// A way past the cells.
    to_results: Option<ToResults>,
}

impl<'a> Reducer<'a> {
    /// `None` for what needs no values.
    pub(super) fn new(
        output: &Output,
        width: usize,
        plan: &'a Plan,
        weights: Option<Rows>,
    ) -> Option<Self> {
        let passes = output.passes;
        let dtype = output.read();
        let initial = output.initial();
        let recipe = with_storage!(dtype, T => recipe::<T>(output, plan, weights))?;
        // Rounding a product could lose all of a small spread. All floats' moments are alike.
        let taken = match passes.is_variance() && weights.or(plan.weights()).is_some() {
            true => Dtype::F64,
            false => dtype,
        };
        let to_cells = with_float!(taken, T => float_cells::<T>(passes), else None);
        let to_results = match (dtype, initial) {
            (Dtype::F32, Initial::Ignore) => float_results::<f32>(passes),
            (Dtype::F64, Initial::Ignore) => float_results::<f64>(passes),
            _ => None,
        };
        let order = plan
            .csr()
            .order
            .as_deref()
            .filter(|_| passes.gives_positions());
        Some(Self {
            dtype: passes.products_in(taken),
            width,
            recipe,
            initial,
            order,
            to_cells,
            to_results,
        })
    }

    /// The size of one element's cells.
    pub(super) fn cell_bytes(&self) -> usize {
        self.recipe.cell_bytes()
    }

    /// The size of one row of the output.
    pub(super) fn row_bytes(&self) -> usize {
        self.width * self.recipe.out_bytes()
    }

    /// A row of elements that have received nothing.
    pub(super) fn clear(&self, row: &mut Buffer) {
        self.recipe
            .clear(row.resize(self.width * self.cell_bytes()));
    }

    pub(super) fn merge(&self, into: &mut [u8], from: &[u8]) {
        self.recipe.merge(into, from);
    }

    /// Writes a row of cells for each segment to `cells`.
    pub(super) fn cells<'b>(
        &self,
        block: SegmentBlock,
        cells: &'b mut Buffer,
        buffers: &mut Buffers,
    ) -> &'b [u8] {
        let cells = cells.resize(block.segments().len() * block.gather.width() * self.cell_bytes());
        match &self.to_cells {
            Some(to_cells) => to_cells(block, cells, buffers),
            None => self.recipe.scatter(block, cells, buffers),
        }
        cells
    }

    /// Writes the results of a block of whole bins.
    ///
    /// # Safety
    /// With `streaming`, nothing touches them again until that has been dropped.
    pub(super) unsafe fn results(
        &self,
        block: SegmentBlock,
        out: Patch<u8>,
        streaming: Option<&Streaming>,
        spare: &mut Spare,
        buffers: &mut Buffers,
    ) {
        let Some(to_results) = &self.to_results else {
            let cells = self.cells(block, &mut spare.cells, buffers);
            return self.finish(cells, block.bounds, out, &mut spare.counts);
        };
        to_results(block, out, streaming, buffers);
    }

    /// Finishes a row of cells for each bin. `bounds` are the bins' offsets.
    pub(super) fn finish(
        &self,
        cells: &[u8],
        bounds: &[u32],
        out: Patch<u8>,
        buffer: &mut Vec<u64>,
    ) {
        let counted = self.recipe.needs(self.initial) != Needs::Nothing;
        let counts = counted.then(|| {
            let counts = at_least(buffer, bounds.len() - 1, 0);
            for (count, ends) in counts.iter_mut().zip(bounds.windows(2)) {
                *count = (ends[1] - ends[0]).into();
            }
            &*counts
        });
        let Patch {
            rows,
            width,
            columns,
        } = out;
        let patch = Patch {
            rows,
            width,
            columns: columns.clone(),
        };
        self.recipe.finish(self.initial, cells, counts, patch);
        let Some(order) = self.order else { return };
        let bins = cast_slice_mut::<_, i64>(rows)
            .chunks_exact_mut(width)
            .zip(bounds.windows(2));
        for (row, _) in bins.filter(|(_, ends)| ends[0] < ends[1]) {
            row[columns.clone()]
                .iter_mut()
                .for_each(|slot| *slot = order[*slot as usize].into());
        }
    }
}

/// One thread's room for a block's cells and counts.
#[derive(Default)]
pub(super) struct Spare {
    pub(super) cells: Buffer,
    pub(super) counts: Vec<u64>,
}

fn recipe<T: Value>(
    output: &Output,
    plan: &Plan,
    weights: Option<Rows>,
) -> Option<Box<dyn AnyRecipe>> {
    struct Erase;
    impl<T> WithRecipe<T> for Erase {
        type Output = Box<dyn AnyRecipe>;
        fn with<R: Recipe>(self, recipe: R) -> Self::Output {
            Box::new(recipe)
        }
    }
    let dtype = output.read();
    let addends = plan.items() as u64;
    Some(match output.passes {
        _ if const { !Dtype::of::<T>().is_float() } && output.is_fractional_mean() => {
            Box::new(FractionalMean::<T>::new(dtype, addends))
        }
        Passes::Values(Combine::Mean) if dtype == Dtype::F64 => Box::new(SplitMean),
        Passes::Values(Combine::Sum) if may_wrap(output, plan, weights) => {
            Box::new(SaturatingSum::new(dtype))
        }
        Passes::Values(combine) => combine.with_recipe::<T, _>(dtype, addends, Erase),
        Passes::Numbers(combine) => combine.with_skipping_recipe::<T, _>(addends, Erase),
        Passes::CountNumbers if const { Dtype::of::<T>().is_float() } => {
            Box::new(NumberCount::<T>::default())
        }
        Passes::Positions(ranking) if const { T::BITS <= 32 } => {
            Box::new(Position::<T, u64>::new(ranking, dtype))
        }
        Passes::Positions(ranking) => Box::new(Position::<T, u128>::new(ranking, dtype)),
        Passes::Softmax if const { Dtype::of::<T>().is_float() } => {
            Box::new(Normalizer::<T::Wide>::default())
        }
        Passes::Softmax | Passes::Ends(_) | Passes::Count | Passes::CountNumbers => return None,
    })
}

/// Whether a weighted sum for an output of 32-bit integers could pass the 64 bits that it is made in.
fn may_wrap(output: &Output, plan: &Plan, weights: Option<Rows>) -> bool {
    let out = output.dtypes.out;
    // Products of narrower integers are too small.
    let is_wide = |weights: &Rows| weights.dtype() == out && out.is_integer() && out.size() == 4;
    let Some(weights) = weights.or(plan.weights()).filter(is_wide) else {
        return false;
    };
    // A negative weight's complement is its magnitude less one, and `|` bounds the greatest.
    let sign = -i32::from(out.is_signed_integer());
    let bound = |all: &[i32]| {
        all.iter()
            .fold(0, |bits, weight| bits | weight ^ (weight >> 31 & sign))
    };
    let bits = match weights.as_slice() {
        Some(all) => bound(all),
        None => (0..weights.len()).fold(0, |bits, item| bits | bound(weights.row(item))),
    };
    let csr = plan.csr();
    let length = |&bin: &u32| csr.slots(bin as usize..bin as usize + 1).len();
    let longest = csr.long_bins.iter().map(length).max().unwrap_or(SEGMENT);
    (u64::from(bits.cast_unsigned()) + 1) * longest as u64 > 1 << 30
}

/// The loop that makes a float recipe's cells, if it has one.
fn float_cells<T: Value<Wide: Exp + exact::Widening>>(passes: Passes) -> Option<ToCells> {
    fn boxed<C: Pod>(
        to_cells: impl Fn(SegmentBlock, &mut [C], &mut Buffers) + Sync + 'static,
    ) -> Option<ToCells> {
        Some(Box::new(move |block, cells, buffers| {
            to_cells(block, cast_slice_mut(cells), buffers)
        }))
    }
    let around = |skip: skipping::Around| {
        let plain = float_cells::<T>(passes.plain())?;
        boxed(move |block, cells, buffers| skip(&*plain, block, cells, buffers))
    };
    match passes {
        Passes::Values(Combine::Mean) if T::BITS == 64 => boxed(sums::split_cells),
        Passes::Values(Combine::Sum | Combine::Mean) => boxed(sums::cells::<T::Wide>),
        // The keys of halves are not those of `f32`.
        Passes::Values(Combine::Extreme(ranking)) if T::BITS >= 32 => {
            boxed(move |block, cells, buffers| {
                let out = Out::dense(cells, block.gather.width());
                fold(
                    Best::<T::Wide>::keys(ranking),
                    block,
                    out,
                    &mut buffers.by_item,
                );
            })
        }
        Passes::Values(Combine::Exact { .. }) => boxed(exact::cells::<T>),
        Passes::Values(Combine::Variance { .. }) => boxed(variance::cells::<T::Wide, false>),
        Passes::Numbers(Combine::Variance { .. }) => boxed(variance::cells::<T::Wide, true>),
        Passes::Numbers(Combine::Sum | Combine::Exact { mean: false }) => around(skipping::sums),
        Passes::Numbers(Combine::Mean) => around(skipping::means::<f64>),
        Passes::Numbers(Combine::Exact { mean: true }) => around(skipping::means::<u64>),
        Passes::Numbers(_) | Passes::CountNumbers => None,
        Passes::Values(Combine::LogSumExp) | Passes::Softmax => {
            boxed(exponential::cells::<T::Wide>)
        }
        Passes::Values(Combine::Product | Combine::Extreme(_) | Combine::AtEnd(_))
        | Passes::Positions(_)
        | Passes::Ends(_)
        | Passes::Count => None,
    }
}

/// The loop that overwrites short bins with no cells between, if there is one.
fn float_results<F: exact::Widening>(passes: Passes) -> Option<ToResults> {
    fn boxed<O: Pod>(
        to_results: impl Fn(SegmentBlock, Out<O>, &mut Buffers) + Sync + 'static,
    ) -> Option<ToResults> {
        Some(Box::new(move |block, out, streaming, buffers| {
            let Patch {
                rows,
                width,
                columns,
            } = out.cast();
            let out = Out {
                rows: &mut rows[columns.start..],
                stride: width,
                streaming,
            };
            to_results(block, out, buffers);
        }))
    }
    let Passes::Values(combine) = passes else {
        return None;
    };
    match combine {
        Combine::Exact { mean } => Some(Box::new(move |block, out, _, buffers| {
            exact::results::<F>(mean, block, out.cast(), buffers)
        })),
        Combine::Sum | Combine::Mean => boxed(move |block, out, buffers| {
            sums::results::<F>(combine == Combine::Mean, block, out, buffers);
        }),
        Combine::Extreme(ranking) => boxed(move |block, out, buffers| {
            fold(Best::<F>::values(ranking), block, out, &mut buffers.by_item);
        }),
        Combine::Product | Combine::Variance { .. } | Combine::LogSumExp | Combine::AtEnd(_) => {
            None
        }
    }
}

/// A [`Recipe`], on bytes.
trait AnyRecipe: Sync {
    fn cell_bytes(&self) -> usize;
    fn out_bytes(&self) -> usize;
    fn needs(&self, initial: Initial) -> Needs;
    fn clear(&self, cells: &mut [u8]);
    fn merge(&self, into: &mut [u8], from: &[u8]);
    /// Writes a row of cells for each segment. A position is a slot.
    fn scatter(&self, block: SegmentBlock, cells: &mut [u8], buffers: &mut Buffers);
    fn finish(&self, initial: Initial, cells: &[u8], counts: Option<&[u64]>, out: Patch<u8>);
}

impl<R: Recipe> AnyRecipe for R {
    fn cell_bytes(&self) -> usize {
        self.lanes() * size_of::<Cell<R>>()
    }

    fn out_bytes(&self) -> usize {
        size_of::<R::Out>()
    }

    fn needs(&self, initial: Initial) -> Needs {
        Recipe::needs(self, initial)
    }

    fn clear(&self, cells: &mut [u8]) {
        R::Op::default().filler().fill(cast_slice_mut(cells));
    }

    fn merge(&self, into: &mut [u8], from: &[u8]) {
        kernel::merge(&R::Op::default(), cast_slice_mut(into), cast_slice(from));
    }

    fn scatter(&self, block: SegmentBlock, cells: &mut [u8], buffers: &mut Buffers) {
        if const { !R::CHEAP } {
            unreachable!("each costly recipe has a loop of its own");
        } else {
            let (rows, lanes) = (
                block.gather.stage(&mut buffers.staging.staged),
                block.gather.width() * self.lanes(),
            );
            let encoded = buffers.by_item.resize(rows.len() * lanes);
            encode_rows(*self, rows, block.bounds[0] as usize, encoded);
            self.clear(cells);
            let items = kernel::Block {
                in_order: rows.dtype().is_float() && !<R::Op as Monoid>::SELECTS,
                ..kernel::Block::new(block.segment_numbers(&mut buffers.numbers), encoded)
            };
            let checked =
                R::Op::default().scatter(cast_slice_mut(cells), lanes, Layout::Near, items);
            checked.expect("there is a row for each segment");
        }
    }

    fn finish(&self, initial: Initial, cells: &[u8], counts: Option<&[u64]>, out: Patch<u8>) {
        finish(*self, initial, cast_slice(cells), counts, out.cast());
    }
}
