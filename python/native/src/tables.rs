//! The engine's tables of dtypes and of reductions, for `_reductions.py`.

use omnatomic_scatter::{Dtype, Kind, Operation};
use pyo3::prelude::*;
use std::collections::BTreeMap;

/// The kind of each dtype, by NumPy's name for it.
#[pyfunction]
pub(crate) fn dtypes() -> BTreeMap<&'static str, &'static str> {
    let kind = |dtype: &Dtype| match dtype.kind() {
        Kind::Bool => "bool",
        Kind::Signed => "signed",
        Kind::Unsigned => "unsigned",
        Kind::Float => "float",
        Kind::Complex => "complex",
    };
    (Dtype::ALL.iter())
        .map(|dtype| (dtype.numpy_name(), kind(dtype)))
        .collect()
}

/// It becomes a dictionary, with the fields of a `Reduction`.
#[derive(IntoPyObject)]
pub(crate) struct Row {
    operation: &'static str,
    derivative: String,
    is_per_item: bool,
    dtypes: BTreeMap<&'static str, &'static str>,
}

#[pyfunction]
pub(crate) fn operations() -> Vec<Row> {
    let row = |operation: &Operation| Row {
        operation: operation.name(),
        derivative: match operation.leaves_out_nan() {
            true => format!("nan_{}", operation.derivative().name()),
            false => operation.derivative().name().into(),
        },
        is_per_item: operation.is_per_item(),
        dtypes: (Dtype::ALL.iter())
            .map(|&values| (values.numpy_name(), operation.dtype(values).numpy_name()))
            .collect(),
    };
    Operation::ALL.iter().map(row).collect()
}
