//! Bins that are found from coordinates.

use super::scatter::Scatter;
use super::view::{View, ViewMut};
use crate::array::{MOST_BINS, Rows, elements};
use crate::binning::{Column, Coordinates, Edges, common_dtype};
use crate::cpu::flat::{Bins, Flat};
use crate::problem::shapes;
use crate::reduce::Asked;
use crate::runtime::float_mode;
use crate::runtime::memory::Buffer;
use crate::{Dtype, Error, Operation, Options, Report};
use std::fmt;
use std::ops::RangeInclusive;

/// One axis of a [`Histogram`]: each item's coordinate along it, and where it is cut.
///
/// Coordinates are a vector of any real dtype and stride, in the host's memory.
#[derive(Clone, Debug)]
pub struct Axis<'a> {
    coordinates: View<'a>,
    cuts: Cuts<'a>,
}

#[derive(Clone, Debug)]
enum Cuts<'a> {
    Even(usize, [f64; 2]),
    Spanning(usize),
    At(View<'a>),
}

impl<'a> Axis<'a> {
    /// Equal bins over a range, whose edges are those of `numpy.linspace`. A range of one number is
    /// widened by a half on each side.
    pub fn even(coordinates: impl Into<View<'a>>, bins: usize, range: RangeInclusive<f64>) -> Self {
        Self::new(coordinates, Cuts::Even(bins, range.into_inner().into()))
    }

    /// Equal bins from the least coordinate to the greatest, which must be finite. As in NumPy 2, the
    /// edges of a sample of `f32` are computed in `f32`.
    pub fn spanning(coordinates: impl Into<View<'a>>, bins: usize) -> Self {
        Self::new(coordinates, Cuts::Spanning(bins))
    }

    /// A bin between each two neighbouring `edges`, which never decrease, and may be infinite.
    pub fn edges(coordinates: impl Into<View<'a>>, edges: impl Into<View<'a>>) -> Self {
        Self::new(coordinates, Cuts::At(edges.into()))
    }

    fn new(coordinates: impl Into<View<'a>>, cuts: Cuts<'a>) -> Self {
        let coordinates = coordinates.into();
        Self { coordinates, cuts }
    }

    fn bins(&self) -> usize {
        match &self.cuts {
            Cuts::Even(bins, _) | Cuts::Spanning(bins) => *bins,
            Cuts::At(edges) => elements(edges.shape()).saturating_sub(1),
        }
    }

    /// `column` is its coordinates, and `sample` the dtype that all axes have in common.
    fn cut(&self, column: Column, sample: Dtype) -> Result<Edges, Error> {
        match &self.cuts {
            Cuts::Even(bins, range) => Edges::even(*bins, *range, Dtype::F64),
            Cuts::Spanning(bins) => Edges::spanning(*bins, column, sample),
            Cuts::At(edges) => {
                Edges::given(Column::of("the edges", edges.in_host_memory()?)?, sample)
            }
        }
    }
}

/// Items with coordinates, and a table of bins, for [`Scatter::histogram`].
///
/// Each item goes to the bin that `numpy.histogramdd` gives it. A bin has its lower edge, and the last of
/// an axis has its upper one too. An item that is outside the edges, or has a NaN coordinate, takes no part.
///
/// ```
/// use omnatomic_scatter::{Axis, Histogram, Operation, Options, Reduction, Scatter};
///
/// let (x, y, height) = ([0.1, 0.2, 0.9, 7.0], [5.0, 6.0, 50.0, 5.0], [1.0, 3.0, 8.0, 9.0]);
/// let axes = [Axis::even(&x, 2, 0.0..=1.0), Axis::edges(&y, &[0, 10, 100])];
/// let histogram = Histogram::new(&axes)?.values(&height);
/// assert_eq!(histogram.shape(), [2, 2]);
///
/// let (mut counts, mut means) = ([0_i64; 4], [0.0; 4]);
/// let outputs = &mut [
///     (Operation::Count, (&mut counts).into()),
///     (Reduction::Mean.into(), (&mut means).into()),
/// ];
/// Scatter::new().histogram(&histogram, outputs, &Options::new())?;
/// assert_eq!((counts, means), ([2, 0, 0, 1], [2.0, 0.0, 0.0, 8.0]));
/// # Ok::<(), omnatomic_scatter::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Histogram<'a> {
    columns: Vec<Column<'a>>,
    edges: Vec<Edges>,
    values: Option<View<'a>>,
    weights: Option<View<'a>>,
}

impl<'a> Histogram<'a> {
    /// Finds the edges of each axis. It reads the coordinates only of those that are [`Axis::spanning`].
    ///
    /// # Errors
    /// There is no axis; the coordinates are not real vectors of one length; a range or the edges are
    /// not as [`Axis`] says; or there are 2^31 bins or more.
    pub fn new(axes: &[Axis<'a>]) -> Result<Self, Error> {
        let column = |axis: &Axis<'a>| Column::of(COORDINATES, axis.coordinates.in_host_memory()?);
        let columns = axes.iter().map(column).collect::<Result<Vec<_>, _>>()?;
        let Some(items) = columns.first().map(Column::len) else {
            return Err(Error::Unsupported("a histogram needs at least one axis"));
        };
        if let Some(other) = columns.iter().find(|column| column.len() != items) {
            let expected = format_args!("[{items}], like the first axis's");
            return Err(Error::shape(COORDINATES, &[other.len()], expected));
        }
        if elements(&Vec::from_iter(axes.iter().map(|axis| axis.bins().max(1)))) >= MOST_BINS {
            return Err(Error::Unsupported(
                "a histogram must have fewer than 2^31 bins",
            ));
        }
        let sample = common_dtype(&columns);
        let cut = |(axis, &column): (&Axis, _)| axis.cut(column, sample);
        let edges = || axes.iter().zip(&columns).map(cut).collect::<Result<_, _>>();
        Ok(Self {
            edges: float_mode::standard(edges)?,
            columns,
            values: None,
            weights: None,
        })
    }

    /// Gives each item values to be reduced. The items lie along their first axis.
    pub fn values(mut self, values: impl Into<View<'a>>) -> Self {
        self.values = Some(values.into());
        self
    }

    /// Gives each item a weight, for a sum. With no values, the weights themselves are added. Otherwise
    /// they scale the values, as in [`Problem::weights`](crate::Problem::weights).
    pub fn weights(mut self, weights: impl Into<View<'a>>) -> Self {
        self.weights = Some(weights.into());
        self
    }

    /// The edges along an axis, of which there is one more than its bins.
    ///
    /// # Panics
    /// There is no such axis.
    pub fn edges(&self, axis: usize) -> &[f64] {
        self.edges[axis].floats()
    }

    /// The shape of a result: the bins along each axis, and then the values' further axes.
    pub fn shape(&self) -> Vec<usize> {
        let row = self
            .values
            .iter()
            .flat_map(|all| all.shape().iter().skip(1));
        let bins = self.edges.iter().map(Edges::bins);
        bins.chain(row.copied()).collect()
    }

    /// The dtype that suits an operation's result.
    ///
    /// # Errors
    /// The histogram cannot give that result.
    pub fn dtype(&self, operation: Operation) -> Result<Dtype, Error> {
        Ok(match self.resolved(operation)? {
            Operation::Count => Dtype::I64,
            operation => operation.dtype(self.reduced().map_or(Dtype::I64, View::dtype)),
        })
    }

    fn bins(&self) -> usize {
        self.edges.iter().map(Edges::bins).product()
    }

    /// Whether the items outside the table should go to one more bin, in a copy of each output. Picking
    /// them out of each block costs as much as adding single values does.
    fn gains_from_a_spare_bin(
        &self,
        operations: &[Operation],
        tables: &[Table],
        options: &Options,
    ) -> bool {
        let has_single_values = self.shape().len() == self.edges.len();
        let is_small = (1..=(self.columns[0].len() / 8).min(1 << 20)).contains(&self.bins());
        // The spare bin's result must not be an error, as one that overflows a narrow output is.
        let mut outputs = operations.iter().zip(tables);
        let never_fail = outputs.all(|(&each, table)| self.dtype(each).ok() == Some(table.0));
        has_single_values && is_small && never_fail && options.scratch_limit.is_none()
    }

    /// What the engine takes as the values.
    fn reduced(&self) -> Option<&View<'a>> {
        self.values.as_ref().or(self.weights.as_ref())
    }

    /// What the engine is asked for. With nothing to add, a sum counts.
    fn resolved(&self, operation: Operation) -> Result<Operation, Error> {
        let is_sum = operation.derivative() == crate::Derivative::Sum;
        let why = if operation.is_per_item() {
            "a histogram has a result for each bin, and none for each item"
        } else if self.weights.is_some() && !is_sum {
            "only a sum takes weights: for a weighted mean, divide the weighted sum by the sum of the weights"
        } else if self.reduced().is_some() {
            return Ok(operation);
        } else if is_sum || operation == Operation::Count {
            return Ok(Operation::Count);
        } else {
            "with no values, a histogram can only count, or sum its weights"
        };
        Err(Error::Unsupported(why))
    }

    /// The engine's values and weights, through `copies` if need be.
    fn rows<'b>(
        &'b self,
        [values_copy, weights_copy]: &'b mut [Buffer; 2],
    ) -> Result<(Rows<'b>, Option<Rows<'b>>), Error> {
        let items = self.columns[0].len();
        if let Some(weights) = &self.weights {
            match self.values {
                Some(_) => _ = shapes::heads(weights.shape(), items)?,
                None if weights.shape() == [items] => {}
                None => {
                    let expected = format_args!("[{items}]");
                    return Err(Error::shape("the weights", weights.shape(), expected));
                }
            }
        }
        let Some(values) = self.reduced() else {
            return Ok((Rows::repeated(&[0u8], items), None));
        };
        if values.shape().first() != Some(&items) {
            let expected = format_args!("a row for each of {items} items");
            return Err(Error::shape("the values", values.shape(), expected));
        }
        let scales = self.weights.as_ref().filter(|_| self.values.is_some());
        let scales = scales.map(|scales| scales.in_host_memory()?.to_rows(1, weights_copy));
        let values = values.in_host_memory()?.to_rows(1, values_copy)?;
        Ok((values, scales.transpose()?))
    }
}

/// An output's elements, in row-major order.
type Table<'a> = (Dtype, &'a mut [u8]);

const COORDINATES: &str = "an axis's coordinates";

impl fmt::Debug for Histogram<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut all = f.debug_struct("Histogram");
        all.field("shape", &self.shape()).finish_non_exhaustive()
    }
}

impl Scatter {
    /// Makes any results of a [`Histogram`]. The items are binned a block at a time, so no index is made.
    /// It runs on the CPU whatever the device is, and takes arrays in the host's memory.
    ///
    /// Each output has the histogram's [shape](Histogram::shape), or is a vector of as many elements. With
    /// neither values nor weights, a sum is the count.
    ///
    /// # Errors
    /// As for [`run`](Self::run); or [`Histogram::dtype`] refuses an operation.
    pub fn histogram(
        &mut self,
        histogram: &Histogram,
        outputs: &mut [(Operation, ViewMut)],
        options: &Options,
    ) -> Result<Report, Error> {
        if options.ignored.is_some() {
            return Err(Error::Unsupported("a histogram has no index to ignore"));
        }
        let shape = histogram.shape();
        let mut operations = Vec::new();
        let mut targets = Vec::new();
        for (operation, out) in outputs {
            if out.shape() != shape && out.shape() != [elements(&shape)] {
                let expected = format_args!("{shape:?}");
                return Err(Error::shape("the output", out.shape(), expected));
            }
            operations.push(histogram.resolved(*operation)?);
            targets.push(out.in_host_memory()?);
        }
        let standard = targets.iter_mut().map(|out| out.standard(0));
        let mut standard = standard.collect::<Result<Vec<_>, _>>()?;
        let tables = standard.iter_mut().map(|out| (out.dtype(), out.bytes()));
        let mut tables = Vec::from_iter(tables);
        if !histogram.gains_from_a_spare_bin(&operations, &tables, options) {
            return self.fill(histogram, false, &operations, tables, options);
        }

        let mut longer = Vec::new();
        for (dtype, bytes) in &tables {
            let mut copy = Buffer::zeroed(bytes.len() + dtype.size())?;
            copy.as_mut()[..bytes.len()].copy_from_slice(bytes);
            longer.push((*dtype, copy));
        }
        let held = tables.iter().map(|(_, bytes)| bytes.len()).sum();
        let options = options.scratch_limit(options.scratch_for(held) - held);
        let lent = longer.iter_mut().map(|(dtype, all)| (*dtype, all.as_mut()));
        let mut report = self.fill(histogram, true, &operations, lent.collect(), &options)?;
        for ((_, bytes), (_, copy)) in tables.iter_mut().zip(&longer) {
            bytes.copy_from_slice(&copy.as_ref()[..bytes.len()]);
        }
        report.scratch_bytes += held;
        Ok(report)
    }

    fn fill(
        &mut self,
        histogram: &Histogram,
        has_spare_bin: bool,
        operations: &[Operation],
        tables: Vec<Table>,
        options: &Options,
    ) -> Result<Report, Error> {
        let copies = &mut Default::default();
        let (values, weights) = histogram.rows(copies)?;
        // Counts are exact anyway.
        let options = &options.exact(options.exact && histogram.reduced().is_some());
        let asked = Asked {
            operations,
            values: values.dtype(),
            weighted: weights.is_some(),
            options,
        };
        let outputs = operations.iter().zip(tables);
        let outputs = outputs.map(|(&each, (dtype, bytes))| asked.output(each, dtype, bytes));
        let mut outputs = outputs.collect::<Result<Vec<_>, _>>()?;

        // A lowering may look at the index before the engine sets the mode.
        float_mode::standard(|| {
            let spare = has_spare_bin.then_some(histogram.bins() as u32);
            let bins = Bins::Index {
                index: &Coordinates::new(&histogram.columns, &histogram.edges, spare)?,
                count: histogram.bins() + usize::from(has_spare_bin),
            };
            let flat = Flat {
                bins,
                values,
                weights,
            };
            flat.run(&mut self.cpu, &mut outputs, options)
        })
    }
}
