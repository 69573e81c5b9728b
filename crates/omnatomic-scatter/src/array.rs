//! [`ndarray`] views, as another way in.

use crate::{Arg, Error, Index, Options, Reduction, Report, Scatter, Value};
use ndarray::{ArrayView, ArrayView1, ArrayViewMut, Dimension};

impl Scatter {
    /// [`reduce`](Self::reduce) along the first axis of arrays. The other axes must agree, and set
    /// the width. A view that is not in standard layout is copied, outside the scratch limit.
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
    pub fn reduce_array<I: Index, T: Value, D: Dimension>(
        &mut self,
        reduction: Reduction,
        index: ArrayView1<I>,
        values: ArrayView<T, D>,
        out: ArrayViewMut<T, D>,
        options: &Options,
    ) -> Result<Report, Error> {
        as_slices(
            index,
            values,
            out,
            options,
            |index, values, out, options| self.reduce(reduction, index, values, out, options),
        )
    }

    /// [`arg`](Self::arg) along the first axis of arrays, as in [`reduce_array`](Self::reduce_array).
    ///
    /// # Errors
    /// As for [`arg`](Self::arg).
    pub fn arg_array<I: Index, T: Value, D: Dimension>(
        &mut self,
        arg: Arg,
        index: ArrayView1<I>,
        values: ArrayView<T, D>,
        out: ArrayViewMut<i64, D>,
        options: &Options,
    ) -> Result<Report, Error> {
        as_slices(
            index,
            values,
            out,
            options,
            |index, values, out, options| self.arg(arg, index, values, out, options),
        )
    }
}

fn as_slices<I: Clone, T: Clone, O: Clone, D: Dimension>(
    index: ArrayView1<I>,
    values: ArrayView<T, D>,
    mut out: ArrayViewMut<O, D>,
    options: &Options,
    call: impl FnOnce(&[I], &[T], &mut [O], &Options) -> Result<Report, Error>,
) -> Result<Report, Error> {
    const STANDARD: &str = "an array in standard layout is a slice";
    let row = values.shape().get(1..);
    let Some(row) = row.filter(|&row| out.shape().get(1..) == Some(row)) else {
        return Err(Error::Unsupported(
            "values and output must have a first axis, and agree in the others",
        ));
    };
    let options = options.width(row.iter().product());
    let (index, values) = (index.as_standard_layout(), values.as_standard_layout());
    let (index, values) = (
        index.as_slice().expect(STANDARD),
        values.as_slice().expect(STANDARD),
    );
    if let Some(out) = out.as_slice_mut() {
        return call(index, values, out, &options);
    }
    let mut copy = out.as_standard_layout().into_owned();
    let report = call(
        index,
        values,
        copy.as_slice_mut().expect(STANDARD),
        &options,
    )?;
    out.assign(&copy);
    Ok(report)
}
