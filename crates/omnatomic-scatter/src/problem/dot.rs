//! The shapes of a dot product for each item.

use super::shapes::Extent;
use crate::Error;
use crate::array::{Form, elements};

/// Checks the arguments of a dot product, and returns the number of heads.
pub(crate) fn check_dot(
    plan: Extent,
    by_bin: Form,
    by_row: Form,
    out: Form,
) -> Result<usize, Error> {
    let (dtype, row) = (by_bin.dtype, by_bin.shape.get(1..).unwrap_or_default());
    if !dtype.is_float() {
        return Err(Error::dtype("the bins' rows", dtype, "a real float type"));
    }
    for (what, other) in [("the items' rows", by_row.dtype), ("the output", out.dtype)] {
        if other != dtype {
            return Err(Error::dtype(what, other, dtype));
        }
    }
    for (what, view, len) in [
        ("the bins' rows", by_bin, plan.bins),
        ("the items' rows", by_row, plan.rows),
    ] {
        let expected = [&[len], row].concat();
        if view.shape != expected {
            return Err(Error::shape(what, view.shape, format_args!("{expected:?}")));
        }
    }
    let (items, width) = (plan.items, elements(row));
    match *out.shape {
        [len] if len == items => Ok(1),
        [len, heads] if len == items && width.is_multiple_of(heads) => Ok(heads),
        _ => {
            let expected = format_args!(
                "[{items}], or [{items}, heads] with heads that divide {width} columns"
            );
            Err(Error::shape("the output", out.shape, expected))
        }
    }
}
