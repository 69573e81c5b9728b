//! The engine for a bare index: items are taken in their own order, and added into tables of bins.

mod budget;
mod call;
mod choice;
mod direct;
mod exact;
mod feed;
mod job;
mod pick;
mod received;
mod shape;
mod source;
mod strategy;
mod table;
mod window;

pub(crate) use call::Memory;

use crate::dtype::with_storage;
use crate::problem::Output;
use crate::reduction::{Add, Combine, Custom, Passes, Position, Recipe, Sum, WithRecipe};
use crate::runtime::filler::Filler;
use crate::view::{Indices, Rows};
use crate::{Dtype, Error, Options, Report, Value};
use call::Call;
use direct::Direct;
use source::{Constant, Encoded, Plain};

/// Whether this engine can make an output. The others need a bin's items together.
#[inline]
pub(super) fn can_make(passes: Passes, values: &Rows) -> bool {
    match passes {
        Passes::Values(Combine::Variance { .. } | Combine::LogSumExp) | Passes::Softmax => false,
        Passes::Values(_) | Passes::Positions(_) => true,
        Passes::Count => values.width() == 1,
    }
}

pub(super) fn run(
    memory: &mut Memory,
    index: &dyn Indices,
    bins: usize,
    values: Rows,
    output: &mut Output,
    options: &Options,
) -> Result<Report, Error> {
    output.write_fill();
    let options = &options.width(values.width()).initial(output.initial());
    let call = Call::new(index, bins, options, output.bytes.len());
    let (out, dtype) = (&mut *output.bytes, values.dtype());
    match output.passes {
        Passes::Values(combine) => {
            with_storage!(dtype, T => reduce::<T>(call, memory, combine, values, out, options))
        }
        Passes::Positions(ranking) => with_storage!(dtype, T => {
            if const { size_of::<T>() <= 4 } && u32::try_from(index.len()).is_ok() {
                call.in_scratch(memory, Position::<T, u64>::new(ranking, dtype), values, out)
            } else {
                call.in_scratch(memory, Position::<T, u128>::new(ranking, dtype), values, out)
            }
        }),
        Passes::Count => call.in_place(
            memory,
            &Constant(1u64),
            &Add::default(),
            Filler::plain(0),
            bytemuck::cast_slice_mut(out),
        ),
        Passes::Softmax => unreachable!("a softmax is planned"),
    }
}

fn reduce<T: Value>(
    call: Call,
    memory: &mut Memory,
    combine: Combine,
    values: Rows,
    out: &mut [u8],
    options: &Options,
) -> Result<Report, Error> {
    let (index, dtype) = (call.budget.index, values.dtype());
    let in_place = const { size_of::<T>() == size_of::<T::Wide>() } && combine == Combine::Sum;
    if direct::suits(options, index, out.len() / size_of::<T>(), in_place)
        && let Some(values) = values.as_slice::<T>()
        && let Some(result) = direct::built_in(
            combine,
            dtype,
            index,
            values,
            bytemuck::cast_slice_mut(out),
            options,
        )
    {
        return result;
    }
    if in_place {
        let source = Encoded {
            recipe: Sum::<T>::default(),
            values,
        };
        let zero = Filler::plain(T::Wide::default());
        return call.in_place(
            memory,
            &source,
            &Add::default(),
            zero,
            bytemuck::cast_slice_mut(out),
        );
    }
    if const { Dtype::of::<T>().is_float() }
        && let Combine::Exact { mean } = combine
    {
        return exact::run::<T>(call, memory, mean, values, out);
    }
    let user = InScratch {
        call,
        memory,
        values,
        out,
    };
    combine.with_recipe::<T, _>(dtype, index.len() as u64, user)
}

struct InScratch<'a, 'b> {
    call: Call<'a>,
    memory: &'b mut Memory,
    values: Rows<'b>,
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
    call.in_place(
        memory,
        &Plain {
            cells: values,
            lanes,
        },
        custom,
        identity,
        out,
    )
}
