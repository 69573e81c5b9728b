//! The settings of one call, and the checks that every device makes on them.

use crate::{Dtype, Element, Error, Index, Strategy};

/// What the output's contents before the call mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Initial {
    /// They are overwritten. A bin that receives nothing holds the operation's
    /// [empty value](crate::Operation::empty): 0, or for example 1 for a product and -1 for a position.
    #[default]
    Ignore,
    /// They take part as one more value: PyTorch's `include_self=True`.
    Include,
    /// Only a bin that receives nothing keeps them: PyTorch's `include_self=False`.
    Exclude,
}

/// The settings of a scatter.
///
/// ```
/// use omnatomic_scatter::{Initial, Options};
///
/// let options = Options::new().width(64).initial(Initial::Include);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Options {
    pub(crate) width: usize,
    pub(crate) initial: Initial,
    pub(crate) exact: bool,
    pub(crate) strategy: Option<Strategy>,
    pub(crate) scratch_limit: Option<usize>,
    pub(crate) ignored: Option<i128>,
    pub(crate) fill: Option<Fill>,
    pub(crate) correction: f64,
}

/// A number of any type, as it was given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fill {
    Integer(i128),
    Float(f64),
    /// It has an imaginary part, and is refused.
    NotReal,
}

impl Options {
    /// One value an item, the output overwritten, and the strategy chosen from the data.
    pub const fn new() -> Self {
        Self {
            width: 1,
            initial: Initial::Ignore,
            exact: false,
            strategy: None,
            scratch_limit: None,
            ignored: None,
            fill: None,
            correction: 0.0,
        }
    }

    /// Makes each item and each bin a row of `width` values, reduced column by column. It is for
    /// slices: a [`View`](crate::View) has its own shape.
    pub const fn width(mut self, width: usize) -> Self {
        self.width = width;
        self
    }

    /// Says what the output's contents before the call mean.
    pub const fn initial(mut self, initial: Initial) -> Self {
        self.initial = initial;
        self
    }

    /// Asks for the true sum or mean, rounded once, which has the same bits for any order of the
    /// items, thread count, strategy and device. Integer results are always exact.
    pub const fn exact(mut self, exact: bool) -> Self {
        self.exact = exact;
        self
    }

    /// Overrides the choice of strategy; `None` leaves it to the planner.
    pub fn strategy(mut self, strategy: impl Into<Option<Strategy>>) -> Self {
        self.strategy = strategy.into();
        self
    }

    /// Limits scratch memory, in bytes. The default is twice the output plus 64 MiB.
    pub const fn scratch_limit(mut self, bytes: usize) -> Self {
        self.scratch_limit = Some(bytes);
        self
    }

    /// Leaves out the items that have this index, such as padding. A [`Plan`](crate::Plan) is told
    /// when it is made.
    pub fn ignore_index(mut self, index: impl Index) -> Self {
        self.ignored = Some(index.value());
        self
    }

    /// Says what a bin that receives nothing holds under [`Initial::Ignore`]. A float result gets
    /// the nearest value, and any other must be able to hold it exactly. Positions and counts that
    /// are made beside values keep their defaults. A complex fill must have no imaginary part.
    pub fn fill<T: Element>(mut self, value: T) -> Self {
        self.fill = Some(match Dtype::of::<T>().real().is_float() {
            _ if value.imaginary() != 0.0 => Fill::NotReal,
            true => Fill::Float(value.as_double()),
            false => Fill::Integer(value.as_integer()),
        });
        self
    }

    /// Subtracts from the count by which a variance divides: 0 by default, 1 for the sample variance.
    pub const fn correction(mut self, correction: f64) -> Self {
        self.correction = correction;
        self
    }

    /// The scratch allowed beside an output of `output_bytes`.
    pub(crate) fn scratch_for(&self, output_bytes: usize) -> usize {
        let default = output_bytes.saturating_mul(2).saturating_add(64 << 20);
        self.scratch_limit.unwrap_or(default)
    }

    /// Checks that the three lengths agree with the width, and returns the number of bins. Rows of
    /// no columns give none.
    #[inline]
    pub(crate) fn bins(&self, items: usize, values: usize, output: usize) -> Result<usize, Error> {
        let width = self.width;
        if items.checked_mul(width) != Some(values) {
            Err(not_one_row_an_index(items, values, width))
        } else if !output.is_multiple_of(width) {
            Err(Error::output_length(output, width))
        } else {
            Ok(output.checked_div(width).unwrap_or(0))
        }
    }

    #[inline]
    pub(crate) fn check_cpu(&self) -> Result<(), Error> {
        match self.strategy {
            None | Some(Strategy::Planned) => Ok(()),
            Some(strategy) if Strategy::CPU.contains(&strategy) => Ok(()),
            Some(strategy) => Err(Error::Strategy(strategy)),
        }
    }

    /// Checks that these options mean something for a user's own operator.
    pub(crate) fn check_custom(&self) -> Result<(), Error> {
        match self {
            Self { exact: true, .. } => {
                Err(Error::Unsupported("your own operator cannot be exact"))
            }
            Self { fill: Some(_), .. } => Err(Error::Unsupported(
                "your own operator takes no fill: fill the output, and use `Initial::Exclude`",
            )),
            _ => self.check_cpu(),
        }
    }
}

#[cold]
fn not_one_row_an_index(items: usize, values: usize, width: usize) -> Error {
    let expected = format_args!("a row of {width} for each of {items} indices");
    Error::shape("the values", &[values], expected)
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}
