//! The dot product of each item's two rows: an SDDMM, and the gradient of a plan's weights.

use super::gather::{Gather, MOST_ITEMS, Staging};
use super::lanes::{Fold, Masks, Summing, blend, join};
use crate::array::Rows;
use crate::plan::Csr;
use crate::reduce::MOST_IN_F32;
use crate::runtime::isa::{whole_vectors, widest};
use crate::runtime::memory::Buffer;
use crate::runtime::parallel::{self, Queue, pieces};
use crate::runtime::prefetch::{prefetch, prefetch_row};
use crate::value::{Number, Value, Word};
use crate::{Dtype, Error, Plan, Report, bf16, f16};
use omnatomic::Atomic;
use omnatomic::order::Relaxed;
use std::ops::Range;

/// The values in a block, unless a row is longer.
const BLOCK: usize = 16 << 10;
/// The blocks that a thread takes at a time.
const STRETCH: usize = 8;

/// `by_bin` and `by_row` are floats of one dtype and width, and `out` has `heads` for each item.
pub(crate) fn dot(
    plan: &Plan,
    by_bin: Rows,
    by_row: Rows,
    heads: usize,
    out: &mut [u8],
) -> Result<Report, Error> {
    if plan.csr().all_slots().len() < plan.items() || by_bin.width() == 0 {
        out.fill(0);
    }
    let dot = Dot {
        plan,
        by_bin,
        by_row,
        heads,
    };
    // Items come in the plan's order, so threads write all over the output.
    macro_rules! run {
        ($float:ty, $bits:ty) => {{
            let out = Atomic::<$bits>::from_mut_slice(bytemuck::cast_slice_mut(out));
            dot.run::<$float>(out.as_ptr().cast(), |at, value| {
                out[at].store(value.to_bits(), Relaxed)
            })
        }};
    }
    let threads = match by_bin.dtype() {
        _ if by_bin.width() == 0 => 1,
        Dtype::F16 => run!(f16, u16),
        Dtype::Bf16 => run!(bf16, u16),
        Dtype::F32 => run!(f32, u32),
        #[cfg(target_pointer_width = "64")]
        Dtype::F64 => run!(f64, u64),
        _ => {
            return Err(Error::Unsupported(
                "a dot product of f64 needs a 64-bit target",
            ));
        }
    };
    Ok(Report {
        threads,
        ..Report::PLANNED
    })
}

struct Dot<'a> {
    plan: &'a Plan,
    by_bin: Rows<'a>,
    by_row: Rows<'a>,
    heads: usize,
}

impl Dot<'_> {
    /// Gives `store` each result and its place in the output. Returns the threads used.
    fn run<T: Value>(&self, out: *const T, store: impl Fn(usize, T) + Sync) -> usize {
        let (csr, heads, out) = (self.plan.csr(), self.heads, out.addr());
        let len = (BLOCK / self.by_bin.width()).clamp(1, MOST_ITEMS / 4);
        let threads = parallel::threads_for(csr.all_slots().len(), STRETCH * len);
        let queue = Queue::new(pieces(csr.all_slots(), STRETCH * len));
        parallel::fork(threads, &|_| {
            let (mut stagings, mut bins, mut results) =
                (<[Staging; 2]>::default(), Vec::new(), Buffer::default());
            let [first, second] = &mut stagings;
            for slots in (&queue).flat_map(|slots| pieces(slots, len)) {
                for slot in slots.clone() {
                    prefetch(
                        std::ptr::without_provenance::<T>(out).wrapping_add(csr.item(slot) * heads),
                    );
                }
                bins_of(csr, slots.clone(), &mut bins);
                let a = Gather::new(self.by_bin, Some(&bins), 0..slots.len()).widen(first);
                let b = Gather::of_slots(self.plan, self.by_row, slots.clone()).widen(second);
                let results = results.resize::<T::Wide>(slots.len() * heads);
                products(a, b, results);
                for (slot, results) in slots.zip(results.chunks_exact(heads)) {
                    for (head, &result) in results.iter().enumerate() {
                        store(csr.item(slot) * heads + head, T::narrow(result));
                    }
                }
            }
        });
        threads
    }
}

/// The bin of each slot.
fn bins_of(csr: &Csr, slots: Range<usize>, bins: &mut Vec<u32>) {
    bins.clear();
    let mut bin = csr
        .offsets
        .partition_point(|&offset| offset as usize <= slots.start)
        - 1;
    while bins.len() < slots.len() {
        bins.resize(
            (csr.offsets[bin + 1] as usize).min(slots.end) - slots.start,
            bin as u32,
        );
        bin += 1;
    }
}

/// Writes the product of each head of each pair of rows.
fn products<F: Number>(a: Gather, b: Gather, out: &mut [F]) {
    match a.width() / (out.len() / a.len()) {
        1 => products_in::<F, 1>(a, b, out),
        2..8 => products_in::<F, 2>(a, b, out),
        8..16 => products_in::<F, 8>(a, b, out),
        len if F::BITS == 32 && len > 16 * MOST_IN_F32 => long_products(a, b, out),
        _ => products_in::<F, 16>(a, b, out),
    }
}

/// For heads that are too long to add up in `f32`.
fn long_products<F: Number>(a: Gather, b: Gather, out: &mut [F]) {
    const L: usize = 8;
    let heads = out.len() / a.len();
    let len = a.width() / heads;
    for (nth, out) in out.iter_mut().enumerate() {
        let [a, b] = [a, b].map(|rows| {
            let row = rows.values().row::<F>(rows.picks()[nth / heads] as usize);
            &row[nth % heads * len..][..len]
        });
        let mut sums = [0.0; L];
        for (a, b) in a.chunks(L).zip(b.chunks(L)) {
            for ((sum, a), b) in sums.iter_mut().zip(a).zip(b) {
                *sum += a.as_double() * b.as_double();
            }
        }
        *out = F::from_double(sums.iter().sum());
    }
}

/// A head has at least `L` columns. Its last `L` may overlap the others, and are masked there.
///
/// ```text
/// for each L results, which are the heads of the items in turn {
///     for each of them { sums = masked(a × b of the last L columns); sums += a × b of each other L }
///     out[those L] = join(all their sums)
/// }
/// ```
#[inline(never)]
fn products_in<F: Number, const L: usize>(a: Gather, b: Gather, out: &mut [F]) {
    let (heads, bytes) = (out.len() / a.len(), b.values().row_bytes());
    let (len, total) = (a.width() / heads, Summing::<F>::SUM);
    let repeated = Masks::<F::Word, L>::new().first((L - len % L) % L)[0];
    let (new, states) = (
        &repeated.map(|mask| mask ^ Word::truncate(u64::MAX)),
        &mut [total.start::<L>(); L],
    );
    let ahead = b.rows_ahead();
    widest(
        #[inline(always)]
        move |_| {
            let (mut item, mut a_row, mut b_row): (_, &[F], &[F]) = (0, &[], &[]);
            for out in out.chunks_mut(L) {
                for slot in &mut states[..out.len()] {
                    if a_row.is_empty() {
                        if let Some(&later) = b.picks().get(item + ahead) {
                            prefetch_row(b.values().address(later as usize), bytes);
                        }
                        a_row = a.values().row(a.picks()[item] as usize);
                        b_row = b.values().row(b.picks()[item] as usize);
                        item += 1;
                    }
                    let (a_head, b_head);
                    ((a_head, a_row), (b_head, b_row)) = (a_row.split_at(len), b_row.split_at(len));
                    let last = times::<F, L>(&a_head[len - L..], &b_head[len - L..]);
                    let mut sums = blend(new, last, F::default());
                    for start in (0..len - L).step_by(L) {
                        whole_vectors();
                        total.step(&mut sums, times(&a_head[start..], &b_head[start..]));
                    }
                    *slot = sums;
                }
                out.copy_from_slice(&join(total, states)[..out.len()]);
            }
        },
    );
}

/// The products of the first `L` of each.
#[inline(always)]
fn times<F: Number, const L: usize>(a: &[F], b: &[F]) -> [F; L] {
    let (a, b, mut products) = (&a[..L], &b[..L], [F::default(); L]);
    for lane in 0..L {
        products[lane] = a[lane].times(b[lane]);
    }
    products
}
