//! The engine for a bare index: items are taken in their own order, and added into tables of bins.

mod attempt;
mod budget;
mod call;
mod choice;
mod direct;
mod exact;
mod feed;
mod job;
mod mean;
mod pick;
mod received;
mod shape;
mod skipping;
mod source;
mod strategy;
mod table;
mod window;

pub(crate) use call::Memory;
pub(crate) use direct::update_narrow_sums;

use super::kernel::{Layout, NARROW, NewKeeper, capped};
use crate::array::{Indices, Rows};
use crate::cpu::flat::Output;
use crate::dtype::{with_float, with_storage};
use crate::reduce::{
    Add, Combine, Custom, FractionalMean, MOST_IN_F32, NumberCount, Passes, Position, Recipe,
    RunningVariance, SkipNan, WithRecipe,
};
use crate::runtime::filler::Filler;
use crate::runtime::parallel;
use crate::value::{Number, Value};
use crate::{Dtype, Error, Options, Report, Strategy};
use bytemuck::cast_slice_mut;
use call::{Call, InPlace};
use direct::Direct;
use source::{Constant, Plain, Source, Values};

/// Whether this engine can make an output. The others need a bin's items together.
#[inline]
pub(super) fn can_make(output: &Output, values: &Rows) -> bool {
    match output.passes.plain() {
        Passes::Values(Combine::Exact { .. }) => output.read() == values.dtype(),
        Passes::Values(Combine::LogSumExp) | Passes::Softmax => false,
        Passes::Values(_) | Passes::Numbers(_) | Passes::Positions(_) | Passes::Ends(_) => true,
        Passes::Count | Passes::CountNumbers => true,
    }
}

pub(super) fn run(
    memory: &mut Memory,
    index: &dyn Indices,
    bins: usize,
    rows: Rows,
    output: &mut Output,
    options: &Options,
) -> Result<Report, Error> {
    let options = &options.width(rows.width()).initial(output.initial());
    let mut call = Call::new(index, bins, options, output.bytes.len());
    call.fill = output.fill;
    let dtype = output.read();
    let values = Values { rows, dtype };
    let is_fractional_mean = output.is_fractional_mean();
    let out = &mut *output.bytes;
    match output.passes {
        Passes::Values(combine) => with_storage!(dtype, T => {
            if const { !Dtype::of::<T>().is_float() } && is_fractional_mean {
                let recipe = FractionalMean::<T>::new(dtype, index.len() as u64);
                call.in_scratch(memory, recipe, values, out)
            } else {
                reduce::<T>(call, memory, combine, values, out, options)
            }
        }),
        Passes::Positions(ranking) => with_storage!(dtype, T => {
            if const { size_of::<T>() <= 4 } && u32::try_from(index.len()).is_ok() {
                call.in_scratch(memory, Position::<T, u64>::new(ranking, dtype), values, out)
            } else {
                call.in_scratch(memory, Position::<T, u128>::new(ranking, dtype), values, out)
            }
        }),
        Passes::Ends(end) => call.find_ends(memory, end, out),
        Passes::Count if rows.width() > 1 => call.count_items(memory, out),
        Passes::Count => add_in_place(call, memory, &Constant(1u64), None, out),
        Passes::Numbers(combine) => with_float!(dtype, T => {
            reduce_numbers::<T>(call, memory, combine, values, out)
        }, else unreachable!("{dtype} has no NaN")),
        Passes::CountNumbers => with_float!(dtype, T => {
            call.in_scratch(memory, NumberCount::<T>::default(), values, out)
        }, else unreachable!("{dtype} has no NaN")),
        Passes::Softmax => unreachable!("a softmax is planned"),
    }
}

fn reduce<T: Value>(
    call: Call,
    memory: &mut Memory,
    combine: Combine,
    values: Values,
    out: &mut [u8],
    options: &Options,
) -> Result<Report, Error> {
    let index = call.budget.index;
    let dtype = values.dtype;
    let in_place = T::BITS >= 32 && combine == Combine::Sum;
    if call.fill.is_none()
        && direct::suits(options, index, out.len() / size_of::<T>(), in_place)
        && let Some(values) = values.unconverted().and_then(|rows| rows.as_slice::<T>())
        && let Some(result) =
            direct::built_in(combine, dtype, index, values, cast_slice_mut(out), options)
    {
        return result;
    }
    if combine == Combine::Sum {
        if const { T::BITS == 64 } {
            return add_in_place::<T::Wide>(call, memory, &values, None, out);
        }
        if dtype == Dtype::F32 && suits_capped(index.len(), call.budget.bins, options) {
            return add_in_place::<f32>(call, memory, &values, Some(capped), out);
        }
    }
    if combine == Combine::Mean && values.rows.dtype() == Dtype::F64 {
        return mean::run(call, memory, values, out);
    }
    if const { Dtype::of::<T>().is_float() }
        && let Combine::Exact { mean } = combine
    {
        return exact::run::<T>(call, memory, mean, values.rows, out);
    }
    if const { Dtype::of::<T>().is_float() }
        && let Combine::Variance { root, correction } = combine
    {
        return call.in_scratch(
            memory,
            RunningVariance::<T>::new(root, correction),
            values,
            out,
        );
    }
    let user = InScratch {
        call,
        memory,
        values,
        out,
    };
    combine.with_recipe::<T, _>(dtype, index.len() as u64, user)
}

fn reduce_numbers<T: Value>(
    call: Call,
    memory: &mut Memory,
    combine: Combine,
    values: Values,
    out: &mut [u8],
) -> Result<Report, Error> {
    if let Combine::Exact { mean } = combine {
        return skipping::exact::<T>(call, memory, mean, values, out);
    }
    if let Combine::Variance { root, correction } = combine {
        let recipe = SkipNan(RunningVariance::<T>::new(root, correction));
        return call.in_scratch(memory, recipe, values, out);
    }
    let addends = values.rows.len() as u64;
    let user = InScratch {
        call,
        memory,
        values,
        out,
    };
    combine.with_skipping_recipe::<T, _>(addends, user)
}

/// The most that the `f64` rows beside [`capped`] tables may take if every bin has one.
const MOST_CROWDED_BYTES: usize = 16 << 20;

/// Whether an `f32` sum is better made in the output, with each bin's count [`capped`], than in a
/// table of `f64`.
fn suits_capped(items: usize, bins: usize, options: &Options) -> bool {
    // A count costs a narrow row as much as its sum does, and a wide one little.
    let pays = match options.width {
        ..=NARROW => items / 2 <= bins,
        width => {
            let bytes = bins.saturating_mul(width * size_of::<f64>());
            let all_may_crowd = bytes.saturating_mul(parallel::available()) <= MOST_CROWDED_BYTES;
            items / (MOST_IN_F32 / 4) <= bins
                || all_may_crowd && Layout::of_bytes(bytes) == Layout::Far
        }
    };
    let has_own_tables = !matches!(
        options.strategy,
        Some(Strategy::Interleaved | Strategy::Atomics)
    );
    // The crowded bins' memory is within the default limit, but is not known ahead.
    pays && has_own_tables && options.scratch_limit.is_none()
}

fn add_in_place<N: Number>(
    call: Call,
    memory: &mut Memory,
    source: &dyn Source<N>,
    keeper: Option<NewKeeper<N>>,
    out: &mut [u8],
) -> Result<Report, Error> {
    let fill = call.fill;
    let work = InPlace {
        source,
        kernels: &Add::default(),
        keeper,
        start: Filler::plain(N::ZERO),
        fill: &|cells| {
            fill.into_iter()
                .for_each(|fill| fill.write(cast_slice_mut(cells)))
        },
    };
    call.in_place(memory, work, cast_slice_mut(out))
}

struct InScratch<'a, 'b> {
    call: Call<'a>,
    memory: &'b mut Memory,
    values: Values<'b>,
    out: &'b mut [u8],
}

impl<T> WithRecipe<T> for InScratch<'_, '_> {
    type Output = Result<Report, Error>;

    fn with<R: Recipe>(self, recipe: R) -> Self::Output {
        if const { R::CHEAP } {
            self.call
                .in_scratch(self.memory, recipe, self.values, self.out)
        } else {
            unreachable!("`can_make` leaves this to a plan")
        }
    }
}

/// Reduces with a user's own operator. Only this much of the engine is compiled in their crate.
pub(crate) fn fold<T: Copy + Send + Sync, F: Fn(T, T) -> T + Sync>(
    memory: &mut Memory,
    custom: &Custom<T, F>,
    index: &dyn Indices,
    values: &[T],
    out: &mut [T],
    options: &Options,
) -> Result<Report, Error> {
    let (identity, lanes) = (Filler::any(custom.identity), options.width);
    let direct = Direct {
        empty: identity,
        start: None,
        combine: &custom.combine,
    };
    if direct::suits(options, index, out.len(), true)
        && let Some(result) = direct.run(index, values, out, options)
    {
        return result;
    }
    let call = Call::new(index, out.len() / lanes, options, size_of_val(out));
    let work = InPlace {
        source: &Plain {
            cells: values,
            lanes,
        },
        kernels: custom,
        keeper: None,
        start: identity,
        fill: &|_| {},
    };
    call.in_place(memory, work, out)
}
