//! A softmax's second pass. It takes the items in their own order, so each thread writes a stretch
//! of the output.

use super::exp::Exp;
use super::gather::{Converted, Gather, MOST_ITEMS, Staging};
use crate::array::Rows;
use crate::dtype::with_float;
use crate::runtime::isa::widest;
use crate::runtime::memory::Buffer;
use crate::runtime::parallel::{self, Queue, pieces};
use crate::value::{Number, Value};
use crate::{Dtype, Error, Plan};

/// The values in a block, unless a row is longer.
const BLOCK: usize = 2048;
/// The blocks that a thread takes at a time.
const STRETCH: usize = 8;

/// The size of a `[shift, factor]`.
pub(super) fn normalizer_bytes(dtype: Dtype) -> usize {
    2 * dtype.size().max(4)
}

/// Each part is by item.
pub(super) struct Pass<'a> {
    plan: &'a Plan,
    values: Rows<'a>,
    weights: Option<Rows<'a>>,
    bins: &'a [u32],
    skipped: &'a [u32],
}

impl<'a> Pass<'a> {
    pub(super) fn new(
        plan: &'a Plan,
        values: Rows<'a>,
        weights: Option<Rows<'a>>,
    ) -> Result<Self, Error> {
        let by_item = plan.csr().by_item()?;
        Ok(Self {
            plan,
            values,
            weights: weights.or(plan.weights_by_item()?),
            bins: &by_item.bins,
            skipped: &by_item.skipped,
        })
    }

    /// `normalizers` has a `[shift, factor]` for each bin and column, and `out` is of `dtype`.
    pub(super) fn normalize(&self, dtype: Dtype, normalizers: &Buffer, out: &mut [u8]) {
        if self.plan.csr().all_slots().is_empty() {
            return out.fill(0);
        }
        let width = self.values.width();
        let shape = [self.plan.bins(), width * normalizer_bytes(dtype)];
        let normalizers = Rows::new(normalizers.as_ref::<u8>(), shape);
        with_float!(dtype, T => self.run::<T>(normalizers, out), else unreachable!("a softmax takes floats"));
        let row_bytes = width * dtype.size();
        for &item in self.skipped {
            out[item as usize * row_bytes..][..row_bytes].fill(0);
        }
    }

    fn run<T: Value<Wide: Exp>>(&self, by_bin: Rows, out: &mut [u8]) {
        let (out, width) = (bytemuck::cast_slice_mut::<_, T>(out), self.values.width());
        let len = (BLOCK / width).clamp(1, MOST_ITEMS);
        let threads = parallel::threads_for(out.len(), 2 * STRETCH * BLOCK);
        let queue = Queue::new(
            pieces(0..self.bins.len(), STRETCH * len).zip(out.chunks_mut(STRETCH * len * width)),
        );
        parallel::fork(threads, &|_| {
            let (mut staging, mut buffer) = (Staging::default(), Buffer::default());
            let mut converted = Converted::default();
            for (items, out) in &queue {
                for (items, out) in pieces(items, len).zip(out.chunks_mut(len * width)) {
                    let weights = self.weights.map(|weights| weights.slice(items.clone()));
                    let gather = Gather::new(self.values, self.plan.rows_by_item(), items.clone())
                        .weighted(weights)
                        .read_as(Dtype::of::<T>(), &mut converted);
                    let normalizers = buffer.resize(out.len());
                    by_bin.gather(
                        &self.bins[items.start..],
                        bytemuck::cast_slice_mut(normalizers),
                    );
                    block(gather.stage_wide(&mut staging), normalizers, out);
                }
            }
        });
    }
}

fn block<T: Value<Wide: Exp>>(values: &[T::Wide], normalizers: &[[T::Wide; 2]], out: &mut [T]) {
    widest(
        #[inline(always)]
        |_| {
            for ((out, &value), &[shift, factor]) in out.iter_mut().zip(values).zip(normalizers) {
                *out = T::narrow((value - shift).exponential().times(factor));
            }
        },
    );
}
