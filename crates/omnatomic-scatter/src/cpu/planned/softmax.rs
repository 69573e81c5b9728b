//! A softmax's second pass. It takes the items in their own order, so each thread writes a stretch
//! of the output.

use super::exp::Exp;
use super::gather::{Gather, MOST_ITEMS, Staging};
use crate::runtime::isa::widest;
use crate::runtime::memory::Buffer;
use crate::runtime::parallel::{self, Queue, pieces};
use crate::value::Number;
use crate::view::Rows;
use crate::{Dtype, Error, Plan, Value, bf16, f16};

/// The values in a block, unless a row is longer.
const BLOCK: usize = 2048;
/// The blocks that a thread takes at a time.
const STRETCH: usize = 8;

/// The size of a `[shift, factor]`.
pub(super) fn normalizer_bytes(dtype: Dtype) -> usize {
    2 * dtype.size().max(4)
}

/// `normalizers` has a `[shift, factor]` for each bin and column.
pub(super) fn normalize(
    plan: &Plan,
    values: Rows,
    weights: Option<Rows>,
    normalizers: &Buffer,
    out: &mut [u8],
) -> Result<(), Error> {
    if plan.csr().all_slots().is_empty() {
        out.fill(0);
        return Ok(());
    }
    let by_item = plan.csr().by_item()?;
    let pass = Pass {
        values,
        rows: plan.rows_by_item(),
        weights: weights.or(plan.weights_by_item()?),
        bins: &by_item.bins,
        normalizers: Rows::new(
            normalizers.as_ref::<u8>(),
            [
                plan.bins(),
                values.width() * normalizer_bytes(values.dtype()),
            ],
        ),
    };
    match values.dtype() {
        Dtype::F16 => pass.run::<f16>(out),
        Dtype::Bf16 => pass.run::<bf16>(out),
        Dtype::F32 => pass.run::<f32>(out),
        _ => pass.run::<f64>(out),
    }
    for &item in &by_item.skipped {
        out[item as usize * values.row_bytes()..][..values.row_bytes()].fill(0);
    }
    Ok(())
}

/// Each part is by item, but for the normalizers.
struct Pass<'a> {
    values: Rows<'a>,
    rows: Option<&'a [u32]>,
    weights: Option<Rows<'a>>,
    bins: &'a [u32],
    normalizers: Rows<'a>,
}

impl Pass<'_> {
    fn run<T: Value<Wide: Exp>>(&self, out: &mut [u8]) {
        let (out, width) = (bytemuck::cast_slice_mut::<_, T>(out), self.values.width());
        let len = (BLOCK / width).clamp(1, MOST_ITEMS);
        let threads = parallel::threads_for(out.len(), 2 * STRETCH * BLOCK);
        let queue = Queue::new(
            pieces(0..self.bins.len(), STRETCH * len).zip(out.chunks_mut(STRETCH * len * width)),
        );
        parallel::fork(threads, &|_| {
            let (mut staging, mut buffer) = (Staging::default(), Buffer::default());
            for (items, out) in &queue {
                for (items, out) in pieces(items, len).zip(out.chunks_mut(len * width)) {
                    let weights = self.weights.map(|weights| weights.slice(items.clone()));
                    let gather =
                        Gather::new(self.values, self.rows, items.clone()).weighted(weights);
                    let normalizers = buffer.resize(out.len());
                    self.normalizers.gather(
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
