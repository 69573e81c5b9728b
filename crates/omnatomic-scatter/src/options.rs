//! The settings of one call, and the checks that every device makes on them.

use crate::{Error, Reduction, Strategy};

/// What the output's contents before the call mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Initial {
    /// They are overwritten. A bin that receives nothing holds 0, or -1 for a position.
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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Options {
    pub(crate) width: usize,
    pub(crate) initial: Initial,
    pub(crate) exact: bool,
    pub(crate) strategy: Option<Strategy>,
    scratch_limit: Option<usize>,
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
        }
    }

    /// Makes each item and each bin a row of `width` values, reduced column by column.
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

    /// The scratch allowed beside an output of `output_bytes`.
    pub(crate) fn scratch_for(&self, output_bytes: usize) -> usize {
        let default = output_bytes.saturating_mul(2).saturating_add(64 << 20);
        self.scratch_limit.unwrap_or(default)
    }

    /// Checks that the three lengths agree with the width, and returns the number of bins.
    #[inline]
    pub(crate) fn bins(&self, items: usize, values: usize, output: usize) -> Result<usize, Error> {
        let width = self.width;
        if width == 0 {
            Err(Error::Unsupported("a row needs at least one column"))
        } else if items.checked_mul(width) != Some(values) {
            Err(Error::LengthMismatch {
                items,
                width,
                values,
            })
        } else if !output.is_multiple_of(width) {
            Err(Error::OutputLength { output, width })
        } else {
            Ok(output / width)
        }
    }

    /// Checks that these options mean something for `reduction`.
    #[inline]
    pub(crate) fn check(&self, reduction: Reduction) -> Result<(), Error> {
        match reduction {
            Reduction::Sum | Reduction::Mean => Ok(()),
            _ => self.check_inexact(),
        }
    }

    /// Checks that these options mean something for argmin and argmax.
    pub(crate) fn check_arg(&self) -> Result<(), Error> {
        if self.initial == Initial::Include {
            return Err(Error::Unsupported(
                "the output of argmin and argmax holds positions, which cannot take part as values",
            ));
        }
        self.check_inexact()
    }

    #[inline]
    pub(crate) fn check_inexact(&self) -> Result<(), Error> {
        if self.exact {
            return Err(Error::Unsupported("only a sum or a mean can be exact"));
        }
        Ok(())
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}
