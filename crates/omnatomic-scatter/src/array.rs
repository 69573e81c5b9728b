//! [`ndarray`] views, as another way in.

use crate::problem::{Asked, Bins, Flat};
use crate::runtime::memory::Buffer;
use crate::view::{IndexSlice, elements};
use crate::{
    Arg, Dtype, Element, Error, Index, Operation, Options, Reduction, Report, Scatter, View,
    ViewMut,
};
use ndarray::{ArrayView, ArrayView1, ArrayViewMut, Dimension};

impl Scatter {
    /// [`reduce`](Self::reduce) along the first axis of arrays. The other axes must agree, and set
    /// the width. [`View`] and [`ViewMut`] say which layouts are copied.
    ///
    /// ```
    /// use ndarray::{Array2, array};
    /// use omnatomic_scatter::{Options, Reduction, Scatter};
    ///
    /// let (index, values) = (array![1, 1], array![[1, 2], [30, 40]]);
    /// let mut out = Array2::zeros((2, 2));
    /// let (index, values, options) = (index.view(), values.view(), Options::new());
    /// Scatter::new().reduce_array(Reduction::Sum, index, values, out.view_mut(), &options)?;
    /// assert_eq!(out, array![[0, 0], [31, 42]]);
    /// # Ok::<(), omnatomic_scatter::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`reduce`](Self::reduce).
    pub fn reduce_array<I: Index, T: Element, D: Dimension>(
        &mut self,
        reduction: Reduction,
        index: ArrayView1<I>,
        values: ArrayView<T, D>,
        out: ArrayViewMut<T, D>,
        options: &Options,
    ) -> Result<Report, Error> {
        self.arrays(reduction.into(), index, values.into(), out.into(), options)
    }

    /// [`arg`](Self::arg) along the first axis of arrays, as in [`reduce_array`](Self::reduce_array).
    ///
    /// # Errors
    /// As for [`arg`](Self::arg).
    pub fn arg_array<I: Index, T: Element, D: Dimension>(
        &mut self,
        arg: Arg,
        index: ArrayView1<I>,
        values: ArrayView<T, D>,
        out: ArrayViewMut<i64, D>,
        options: &Options,
    ) -> Result<Report, Error> {
        self.arrays(arg.into(), index, values.into(), out.into(), options)
    }

    fn arrays<I: Index>(
        &mut self,
        operation: Operation,
        index: ArrayView1<I>,
        values: View,
        out: ViewMut,
        options: &Options,
    ) -> Result<Report, Error> {
        let row = values.shape().get(1..);
        let Some(row) = row.filter(|&row| out.shape().get(1..) == Some(row)) else {
            return Err(Error::Unsupported(
                "values and output must have a first axis, and agree in the others",
            ));
        };
        options
            .width(elements(row))
            .bins(index.len(), elements(values.shape()), 0)?;
        let (index, count, mut out) = (index.as_standard_layout(), out.shape()[0], out);
        let index = IndexSlice::new(
            index.as_slice().expect("standard layout is a slice"),
            options.ignored,
        );
        let (copy, mut out) = (&mut Buffer::default(), out.standard(0)?);
        let asked = Asked {
            operations: &[operation],
            values: values.dtype(),
            weighted: false,
            options,
        };
        let output = asked.output(operation, out.dtype(), out.bytes())?;
        let (bins, values) = (
            Bins::Index {
                index: &index,
                count,
            },
            values.to_rows(1, copy)?,
        );
        let flat = Flat {
            bins,
            values,
            weights: None,
        };
        flat.run(&mut self.cpu, &mut [output], options)
    }
}

const VALID: &str = "an array is aligned, and has a stride for each axis";

impl<'a, T: Element, D: Dimension> From<ArrayView<'a, T, D>> for View<'a> {
    fn from(array: ArrayView<'a, T, D>) -> Self {
        let (start, dtype) = (array.as_ptr().cast(), Dtype::of::<T>());
        // SAFETY: the view lends its elements for `'a`.
        unsafe { Self::from_raw_parts(start, dtype, array.shape(), array.strides()) }.expect(VALID)
    }
}

impl<'a, T: Element, D: Dimension> From<ArrayViewMut<'a, T, D>> for ViewMut<'a> {
    fn from(mut array: ArrayViewMut<'a, T, D>) -> Self {
        let (start, dtype) = (array.as_mut_ptr().cast(), Dtype::of::<T>());
        // SAFETY: the view gives sole use of its elements for `'a`.
        unsafe { Self::from_raw_parts(start, dtype, array.shape(), array.strides()) }.expect(VALID)
    }
}
