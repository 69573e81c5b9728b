//! Sums, means and products, accumulated in the value's wide type.

use super::{Add, Multiply, Needs, Recipe};
use crate::value::Number;
use crate::{Initial, Value};
use std::marker::PhantomData;

/// The parts of a recipe whose cell is the widened value.
macro_rules! widening {
    ($op:ident) => {
        type In = T;
        type Out = T;
        type Op = $op<T::Wide>;

        fn as_cells<'a>(&self, values: &'a [T]) -> Option<&'a [T::Wide]> {
            (size_of::<T>() == size_of::<T::Wide>()).then(|| bytemuck::cast_slice(values))
        }

        #[inline(always)]
        fn encode(&self, values: &[T], _: impl Fn(usize) -> usize, cells: &mut [T::Wide]) {
            T::widen_all(values, cells);
        }
    };
}

/// A sum with no initial value starts from +0, as a loop over a zeroed output does.
#[inline(always)]
fn total<T: Value>(cell: T::Wide, own: Option<T>) -> T::Wide {
    own.map_or(T::Wide::default(), T::widen).plus(cell)
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Sum<T>(PhantomData<T>);

impl<T: Value> Recipe for Sum<T> {
    widening!(Add);

    fn needs(&self, initial: Initial) -> Needs {
        match initial {
            Initial::Exclude => Needs::Presence,
            Initial::Ignore | Initial::Include => Needs::Nothing,
        }
    }

    #[inline(always)]
    fn decode(&self, cells: &[T::Wide], own: Option<T>, _: u64) -> Option<T> {
        Some(T::narrow(total(cells[0], own)))
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Mean<T>(PhantomData<T>);

impl<T: Value> Recipe for Mean<T> {
    widening!(Add);

    fn needs(&self, _: Initial) -> Needs {
        Needs::Count
    }

    #[inline(always)]
    fn decode(&self, cells: &[T::Wide], own: Option<T>, count: u64) -> Option<T> {
        Some(T::mean(total(cells[0], own), count))
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Product<T>(PhantomData<T>);

impl<T: Value> Recipe for Product<T> {
    widening!(Multiply);

    fn needs(&self, initial: Initial) -> Needs {
        match initial {
            Initial::Include => Needs::Nothing,
            Initial::Ignore | Initial::Exclude => Needs::Presence,
        }
    }

    #[inline(always)]
    fn decode(&self, cells: &[T::Wide], own: Option<T>, _: u64) -> Option<T> {
        let own = own.map_or(T::Wide::ONE, T::widen);
        Some(T::narrow(own.times(cells[0])))
    }
}
