//! `omnatomic._native`: the scatter engine, on arrays that Python has allocated.
//!
//! Python's conventions, gradients and shapes are in `python/omnatomic`, and `_native.pyi` there
//! describes this module. A call enters in `scatter.rs`, which hands it to the `Scatter` that `place.rs` lends.
//! It trusts the package for the addresses of tensors.

#![cfg(feature = "extension")]

mod array;
mod cuda;
mod edges;
mod error;
mod fixed_point;
mod histogram;
mod index;
mod interrupt;
mod place;
mod plan;
mod scatter;
mod tables;
mod threads;

#[pyo3::pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        edges::{Program, edges},
        fixed_point::FixedPoint,
        histogram::histogram,
        index::{needed_bins, same_integers},
        place::empty_cache,
        plan::Plan,
        scatter::run,
        tables::{dtypes, operations},
        threads::{after_fork, get_num_threads, set_num_threads, use_openmp},
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        crate::threads::install();
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
