//! How the blocks of a plan become one output, with its types erased.
//!
//! Any recipe can be run by copying a block's rows, encoding them, and applying the table kernels.
//! Floats have loops that do it where the rows lie.

use super::exp::Exp;
use super::fold::{Out, fold};
use super::gather::{Buffers, SegmentBlock};
use super::lanes::Best;
use super::{exact, exponential, sums, variance};
use crate::cpu::cells::{Patch, encode_rows, finish};
use crate::cpu::kernel::{self, Kernels, Layout};
use crate::dtype::with_storage;
use crate::problem::Output;
use crate::reduction::{
    Cell, Combine, FractionalMean, Monoid, Needs, Normalizer, Passes, Position, Recipe, WithRecipe,
};
use crate::runtime::caches::Streaming;
use crate::runtime::memory::{Buffer, at_least};
use crate::{Dtype, Initial, Plan, Value, bf16, f16};
use bytemuck::{Pod, cast_slice, cast_slice_mut};

/// Writes a row of cells for each segment.
type ToCells = Box<dyn Fn(SegmentBlock, &mut [u8], &mut Buffers) + Sync>;
/// Writes the result of each segment, which is a whole bin.
type ToResults = Box<dyn Fn(SegmentBlock, Patch<u8>, Option<&Streaming>, &mut Buffers) + Sync>;

pub(super) struct Reducer<'a> {
    /// What it reads the values as.
    pub(super) dtype: Dtype,
    recipe: Box<dyn AnyRecipe>,
    initial: Initial,
    /// For positions, which are found as slots: the item in each slot.
    order: Option<&'a [u32]>,
    to_cells: Option<ToCells>,
    /// A way past the cells.
    to_results: Option<ToResults>,
}

impl<'a> Reducer<'a> {
    /// `None` for a count, which needs no values.
    pub(super) fn new(output: &Output, plan: &'a Plan) -> Option<Self> {
        let passes = output.passes;
        let dtype = output.read();
        let initial = output.initial();
        let recipe = with_storage!(dtype, T => recipe::<T>(output, plan))?;
        let to_cells = match dtype {
            Dtype::F16 => float_cells::<f16>(passes),
            Dtype::Bf16 => float_cells::<bf16>(passes),
            Dtype::F32 => float_cells::<f32>(passes),
            Dtype::F64 => float_cells::<f64>(passes),
            _ => None,
        };
        let to_results = match (dtype, initial) {
            (Dtype::F32, Initial::Ignore) => float_results::<f32>(passes),
            (Dtype::F64, Initial::Ignore) => float_results::<f64>(passes),
            _ => None,
        };
        let order = plan
            .csr()
            .order
            .as_deref()
            .filter(|_| matches!(passes, Passes::Positions(_)));
        Some(Self {
            dtype: passes.products_in(dtype),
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

    /// The size of one element of the output.
    pub(super) fn out_bytes(&self) -> usize {
        self.recipe.out_bytes()
    }

    /// A row of `width` elements that have received nothing.
    pub(super) fn clear(&self, row: &mut Buffer, width: usize) {
        self.recipe.clear(row.resize(width * self.cell_bytes()));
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

fn recipe<T: Value>(output: &Output, plan: &Plan) -> Option<Box<dyn AnyRecipe>> {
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
        Passes::Values(combine) => combine.with_recipe::<T, _>(dtype, addends, Erase),
        Passes::Positions(ranking) if const { T::BITS <= 32 } => {
            Box::new(Position::<T, u64>::new(ranking, dtype))
        }
        Passes::Positions(ranking) => Box::new(Position::<T, u128>::new(ranking, dtype)),
        Passes::Softmax if const { Dtype::of::<T>().is_float() } => {
            Box::new(Normalizer::<T::Wide>::default())
        }
        Passes::Softmax | Passes::Count => return None,
    })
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
    match passes {
        Passes::Values(Combine::Sum | Combine::FloatMean) => boxed(sums::cells::<T::Wide>),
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
        Passes::Values(Combine::Variance { .. }) => boxed(variance::cells::<T::Wide>),
        Passes::Values(Combine::LogSumExp) | Passes::Softmax => {
            boxed(exponential::cells::<T::Wide>)
        }
        Passes::Values(Combine::Product | Combine::Extreme(_) | Combine::IntegerMean)
        | Passes::Positions(_)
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
        Combine::Sum | Combine::FloatMean => boxed(move |block, out, buffers| {
            sums::results::<F>(combine == Combine::FloatMean, block, out, buffers);
        }),
        Combine::Extreme(ranking) => boxed(move |block, out, buffers| {
            fold(Best::<F>::values(ranking), block, out, &mut buffers.by_item);
        }),
        _ => None,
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
