//! The checks on a problem's shapes and dtypes, which hold wherever its arrays are.

use crate::array::{ByAxis, Form, MOST_BINS};
use crate::{Dtype, Error, Operation};

/// What the checks read of a plan.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent {
    pub(crate) items: usize,
    pub(crate) bins: usize,
    pub(crate) rows: usize,
    pub(crate) has_weights: bool,
}

/// A plan, on any device.
pub(crate) trait Planned {
    fn extent(&self) -> Extent;
}

impl<P: Planned> Planned for &P {
    fn extent(&self) -> Extent {
        P::extent(self)
    }
}

/// Which items go to which bin, as an array `A` or a plan `P`.
#[derive(Clone, Debug)]
pub(crate) enum Grouping<A, P> {
    Index { index: A, bins: usize },
    Offsets(A),
    Plan(P),
}

pub(crate) struct Shapes<'a> {
    pub(crate) grouping: Grouping<&'a [usize], Extent>,
    pub(crate) values: Form<'a>,
    pub(crate) dim: usize,
    pub(crate) sources: Option<&'a [usize]>,
}

pub(crate) const NEEDS_A_VECTOR: Error =
    Error::Unsupported("a plan, sources and weights need an index of one dimension");
pub(crate) const NO_TRANSPOSE: Error =
    Error::Unsupported("only a plan with sources has a transpose");

impl Shapes<'_> {
    /// The shape of an operation's result.
    pub(crate) fn result(&self, operation: Operation) -> Result<ByAxis<usize>, Error> {
        let items = self.items()?;
        let mut shape = ByAxis::from_slice(self.values.shape);
        shape[self.dim] = match &self.grouping {
            _ if operation.is_per_item() => items,
            Grouping::Index { bins, .. } => *bins,
            Grouping::Offsets(offsets) => length("the offsets", offsets)?.saturating_sub(1),
            Grouping::Plan(plan) => plan.bins,
        };
        Ok(shape)
    }

    pub(crate) fn check_output(&self, operation: Operation, out: Form) -> Result<(), Error> {
        let shape = self.result(operation)?;
        operation.check_dtype(self.values.dtype, out.dtype)?;
        if out.shape != &shape[..] {
            Err(Error::shape(
                "the output",
                out.shape,
                format_args!("{shape:?}"),
            ))
        } else {
            Ok(())
        }
    }

    /// The length of the values along `dim`.
    pub(crate) fn rows(&self) -> Result<usize, Error> {
        let (shape, dim) = (self.values.shape, self.dim);
        let missing = || Error::shape("the values", shape, format_args!("an axis {dim}"));
        shape.get(dim).copied().ok_or_else(missing)
    }

    /// The number of items, on which all arrays must agree.
    pub(crate) fn items(&self) -> Result<usize, Error> {
        let (rows, dim) = (self.rows()?, self.dim);
        let sources = self
            .sources
            .map(|sources| length("the sources", sources))
            .transpose()?;
        let (items, rows_needed) = match self.grouping {
            Grouping::Plan(plan) => (plan.items, plan.rows),
            Grouping::Index { index: &[len], .. } => (len, len),
            Grouping::Index { .. } | Grouping::Offsets(_) => (sources.unwrap_or(rows), rows),
        };
        match sources {
            Some(len) if len != items => Err(Error::shape(
                "the sources",
                &[len],
                format_args!("[{items}], one for each item"),
            )),
            None if rows != rows_needed => {
                let expected = format_args!("a length of {rows_needed} along axis {dim}");
                Err(Error::shape("the values", self.values.shape, expected))
            }
            _ => Ok(items),
        }
    }

    pub(crate) fn does_not_broadcast(&self, index: &[usize]) -> Error {
        let shape = self.values.shape;
        Error::shape(
            "the index",
            index,
            format_args!("one that broadcasts to the values' {shape:?}"),
        )
    }
}

pub(crate) fn length(what: &'static str, vector: &[usize]) -> Result<usize, Error> {
    match *vector {
        [len] => Ok(len),
        _ => Err(Error::shape(what, vector, "one dimension")),
    }
}

/// The heads of weights that have this shape.
pub(crate) fn heads(weights: &[usize], items: usize) -> Result<usize, Error> {
    match *weights {
        [len] if len == items => Ok(1),
        [len, heads @ (1..)] if len == items => Ok(heads),
        _ => Err(Error::shape(
            "the weights",
            weights,
            format_args!("[{items}] or [{items}, heads]"),
        )),
    }
}

/// The call's weights or the plan's, of which there may not be both.
#[inline]
pub(crate) fn one_of<W>(given: Option<W>, fixed: Option<W>) -> Result<Option<W>, Error> {
    match (given, fixed) {
        (Some(_), Some(_)) => Err(Error::Unsupported("the plan has weights of its own")),
        (given, fixed) => Ok(given.or(fixed)),
    }
}

/// Checks that weights of `[items, heads]` suit rows of `width` values.
pub(crate) fn check_weights(
    weights: Dtype,
    [items, heads]: [usize; 2],
    values: Dtype,
    width: usize,
) -> Result<(), Error> {
    let dtype = values.real();
    if dtype == Dtype::Bool {
        Err(Error::dtype(
            "the values",
            dtype,
            "a number type, to take weights",
        ))
    } else if weights != dtype {
        Err(Error::dtype(
            "the weights",
            weights,
            format_args!("{dtype}, to match the values"),
        ))
    } else if !width.is_multiple_of(heads) {
        let expected = format_args!("heads that divide the {width} columns equally");
        Err(Error::shape("the weights", &[items, heads], expected))
    } else {
        Ok(())
    }
}

/// Checks that a plan can hold so many.
pub(crate) fn check_count(what: &'static str, count: usize) -> Result<(), Error> {
    let limit = MOST_BINS - 1;
    match count > limit {
        true => Err(Error::TooMany { what, count, limit }),
        false => Ok(()),
    }
}

pub(crate) fn bins_of_offsets(len: usize) -> Result<usize, Error> {
    let none = || Error::shape("the offsets", &[0], "one more than there are bins");
    let bins = len.checked_sub(1).ok_or_else(none)?;
    check_count("bins", bins).map(|()| bins)
}

pub(crate) fn check_sources(len: usize, items: usize, rows: usize) -> Result<(), Error> {
    check_count("rows", rows)?;
    match len == items {
        true => Ok(()),
        false => Err(Error::shape(
            "the sources",
            &[len],
            format_args!("one for each of {items} items"),
        )),
    }
}

/// Checks that a run asks to ignore no index but the one that its plan left out.
pub(crate) fn check_ignored(asked: Option<i128>, left_out: Option<i128>) -> Result<(), Error> {
    match asked.is_none() || asked == left_out {
        true => Ok(()),
        false => Err(Error::Unsupported(
            "an index can be ignored only if there is one, and when its plan is made",
        )),
    }
}
