//! [`ndarray`]'s arrays and views.

use super::Scatter;
use super::view::{AsView, AsViewMut, Sealed, View, ViewMut};
use crate::array::Stored;
use crate::{Arg, Element, Error, Index, Options, Reduction, Report};
use ndarray::{ArrayBase, ArrayRef, ArrayView, ArrayView1, ArrayViewMut, Data, DataMut, Dimension};

const VALID: &str = "an array is aligned, and has a stride for each axis";

fn view<'a, T: Stored, D: Dimension>(array: ArrayView<'a, T, D>) -> View<'a> {
    let start = array.as_ptr().cast();
    // SAFETY: the view lends its elements for `'a`.
    unsafe { View::from_raw_parts(start, T::STORED_AS, array.shape(), array.strides()) }
        .expect(VALID)
}

fn view_mut<'a, T: Stored, D: Dimension>(mut array: ArrayViewMut<'a, T, D>) -> ViewMut<'a> {
    let start = array.as_mut_ptr().cast();
    // SAFETY: the view gives sole use of its elements for `'a`.
    unsafe { ViewMut::from_raw_parts(start, T::STORED_AS, array.shape(), array.strides()) }
        .expect(VALID)
}

impl<'a, T: Element, D: Dimension> From<ArrayView<'a, T, D>> for View<'a> {
    fn from(array: ArrayView<'a, T, D>) -> Self {
        view(array)
    }
}

impl<'a, T: Element, D: Dimension> From<ArrayViewMut<'a, T, D>> for ViewMut<'a> {
    fn from(array: ArrayViewMut<'a, T, D>) -> Self {
        view_mut(array)
    }
}

impl<T, D> Sealed for ArrayRef<T, D> {}

impl<T: Stored, D: Dimension> AsView for ArrayRef<T, D> {
    type Element = T;

    fn as_view(&self) -> View<'_> {
        view(self.view())
    }
}

impl<T: Stored, D: Dimension> AsViewMut for ArrayRef<T, D> {
    fn as_view_mut(&mut self) -> ViewMut<'_> {
        view_mut(self.view_mut())
    }
}

impl<S: Data, D> Sealed for ArrayBase<S, D> {}

impl<T: Stored, S: Data<Elem = T>, D: Dimension> AsView for ArrayBase<S, D, T> {
    type Element = T;

    fn as_view(&self) -> View<'_> {
        view(self.view())
    }
}

impl<T: Stored, S: DataMut<Elem = T>, D: Dimension> AsViewMut for ArrayBase<S, D, T> {
    fn as_view_mut(&mut self) -> ViewMut<'_> {
        view_mut(self.view_mut())
    }
}

impl Scatter {
    /// [`reduce`](Self::reduce) on views that are passed by value, and that must have one rank. The
    /// options' width is not read.
    ///
    /// # Errors
    /// As for [`reduce`](Self::reduce).
    pub fn reduce_array<I: Index, T: Element, D: Dimension>(
        &mut self,
        reduction: Reduction,
        index: ArrayView1<I>,
        values: ArrayView<T, D>,
        mut out: ArrayViewMut<T, D>,
        options: &Options,
    ) -> Result<Report, Error> {
        self.reduce(reduction, &index, &values, &mut out, &options.width(1))
    }

    /// The same, for [`arg`](Self::arg).
    ///
    /// # Errors
    /// As for [`arg`](Self::arg).
    pub fn arg_array<I: Index, T: Element, D: Dimension>(
        &mut self,
        arg: Arg,
        index: ArrayView1<I>,
        values: ArrayView<T, D>,
        mut out: ArrayViewMut<i64, D>,
        options: &Options,
    ) -> Result<Report, Error> {
        self.arg(arg, &index, &values, &mut out, &options.width(1))
    }
}
