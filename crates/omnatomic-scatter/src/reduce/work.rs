//! From what is asked to what an engine does. Every device's checks of a result are made here.

use super::dtypes::Dtypes;
use super::fill::Filled;
use super::operation::Operation;
use super::passes::Passes;
use crate::{Dtype, Error, Initial, Options};
use std::sync::LazyLock;

/// What the outputs of one call have in common.
pub(crate) struct Asked<'a> {
    pub(crate) operations: &'a [Operation],
    pub(crate) values: Dtype,
    pub(crate) weighted: bool,
    pub(crate) options: &'a Options,
}

/// How one result is made.
#[derive(Clone, Copy)]
pub(crate) struct Work {
    pub(crate) passes: Passes,
    pub(crate) dtypes: Dtypes,
    /// Of the output's dtype.
    pub(crate) fill: Option<Filled>,
}

impl Asked<'_> {
    /// Checks one of the operations, and its output of dtype `out`.
    #[inline]
    pub(crate) fn work(&self, operation: Operation, out: Dtype) -> Result<Work, Error> {
        self.check(operation)?;
        let dtypes = Dtypes::of(operation, self.values, out, self.weighted, self.options)?;
        let passes = operation.row().passes.adjusted(dtypes.read, self.options);
        let has_old_floats = self.options.initial == Initial::Include && out.is_float();
        let may_meet_nan = self.values.is_float() || has_old_floats;
        Ok(Work {
            passes: if may_meet_nan { passes } else { passes.plain() },
            dtypes,
            fill: self.fill(operation, dtypes)?,
        })
    }

    #[inline]
    fn check(&self, operation: Operation) -> Result<(), Error> {
        let options = self.options;
        if options.exact && !self.operations.iter().any(|each| each.can_be_exact()) {
            return Err(not_exact());
        }
        let row = operation.row();
        if let Some(expected) = row.takes.refuses(self.values) {
            let expected = format!("{expected}, for {operation}");
            return Err(Error::dtype("the values", self.values, expected));
        }
        let has_initial = options.initial != Initial::Ignore;

        let why = if row.passes.gives_positions() && options.initial == Initial::Include {
            "the output holds positions, which cannot take part as values"
        } else if operation.is_per_item() && (has_initial || options.fill.is_some()) {
            "a result for each item takes no initial values and no fill"
        } else if row.passes.is_variance() && !options.correction.is_finite() {
            "the correction of a variance must be finite"
        } else {
            return Ok(());
        };
        Err(Error::Unsupported(why))
    }

    #[inline]
    fn fill(&self, operation: Operation, dtypes: Dtypes) -> Result<Option<Filled>, Error> {
        let has_values = |each: &Operation| each.gives_values();
        if !operation.gives_values() && self.operations.iter().any(has_values) {
            return Ok(None);
        }
        if let Some(fill) = Filled::of(dtypes.out, self.options)? {
            return Ok(Some(fill));
        }
        // A recipe knows only the dtype that it reads, and as numbers, truths no longer show that all
        // of none are true.
        let empty = operation.empty(self.values);
        let is_lost = empty != operation.empty(dtypes.read);
        let implied = empty.filter(|_| is_lost && self.options.initial == Initial::Ignore);
        Ok(implied.map(|empty| Filled::empty(empty, dtypes.out)))
    }
}

#[cold]
fn not_exact() -> Error {
    static WHY: LazyLock<String> = LazyLock::new(|| {
        let names = Operation::names(Operation::can_be_exact);
        format!("only a sum or a mean can be exact: {}", names.join(", "))
    });
    Error::Unsupported(&WHY)
}
