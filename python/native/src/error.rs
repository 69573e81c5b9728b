//! The engine's errors as Python's exceptions.

use omnatomic_scatter::{Dtype, Error};
use pyo3::PyErr;
use pyo3::exceptions::{
    PyIndexError, PyMemoryError, PyOverflowError, PyRuntimeError, PyTypeError, PyValueError,
};

pub(crate) fn raise(error: Error) -> PyErr {
    let text = error.to_string();
    match error {
        Error::IndexOutOfRange { .. } | Error::SourceOutOfRange { .. } => {
            PyIndexError::new_err(text)
        }
        Error::Dtype { .. } => PyTypeError::new_err(with_numpy_names(&text)),
        Error::Overflow { .. } => PyOverflowError::new_err(with_numpy_names(&text)),
        Error::OutOfMemory { .. } | Error::Device(omnatomic_launch::Error::OutOfMemory(_)) => {
            PyMemoryError::new_err(text)
        }
        Error::NeedsPlan => PyRuntimeError::new_err(
            "a CUDA graph cannot capture this call, which would sort its index: make a Plan first",
        ),
        Error::Device(_) => PyRuntimeError::new_err(text),
        _ => PyValueError::new_err(text),
    }
}

/// Spells `f32` as `float32`, and the other dtypes likewise.
fn with_numpy_names(text: &str) -> String {
    let spell = |piece: &str| {
        let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric());
        match Dtype::ALL.iter().find(|dtype| dtype.to_string() == word) {
            Some(dtype) => piece.replacen(word, dtype.numpy_name(), 1),
            None => piece.to_owned(),
        }
    };
    text.split_inclusive(' ').map(spell).collect()
}
