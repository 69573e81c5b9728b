//! NumPy arrays and PyTorch tensors, read where they lie.

use crate::cuda::Card;
use crate::error::raise;
use crate::place::Place;
use omnatomic_scatter::{DeviceArray, Dtype, Element, View, ViewMut};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyCapsule, PyTuple};
use pyo3::{Borrowed, intern};
use std::ffi::c_int;
use std::fmt::Display;
use std::slice;

/// NumPy's `PyArrayInterface`, as far as it is read. It is the same in NumPy 1 and 2, and, unlike
/// the buffer protocol, within reach of Python 3.10's stable ABI.
#[repr(C)]
struct Interface {
    two: c_int,
    rank: c_int,
    kind: u8,
    item_size: c_int,
    flags: c_int,
    shape: *const usize,
    strides: *const isize,
    data: *mut u8,
}

const NOT_SWAPPED: c_int = 0x200;
const WRITEABLE: c_int = 0x400;

/// What `lend` in `_torch/memory.py` says of a tensor: the fields of an [`Array`].
#[derive(FromPyObject)]
struct Described(
    Py<PyAny>,
    usize,
    PyBackedStr,
    Vec<usize>,
    Vec<isize>,
    usize,
    bool,
    Option<Card>,
);

/// An argument whose elements stay valid until the call returns.
pub(crate) struct Array {
    address: usize,
    dtype: Dtype,
    shape: Vec<usize>,
    /// In elements.
    strides: Vec<isize>,
    writeable: bool,
    pub(crate) place: Place,
    /// Whether PyTorch has been asked for the same bits on every run.
    pub(crate) is_deterministic: bool,
    /// Its bytes, if it is on a card. There the package lends only contiguous tensors.
    on_card: Option<DeviceArray<u8>>,
    _owner: Py<PyAny>,
}

impl FromPyObject<'_, '_> for Array {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        match object.cast::<PyTuple>() {
            Ok(described) => Self::of_tensor(&described),
            Err(_) => Self::of_ndarray(&object),
        }
    }
}

impl Array {
    fn of_tensor(described: &Bound<'_, PyTuple>) -> PyResult<Self> {
        let Described(_owner, address, dtype, shape, strides, team, is_deterministic, card) =
            described.extract()?;
        if address == 0 && !shape.contains(&0) {
            return Err(PyValueError::new_err("a tensor has no storage"));
        }
        let dtype = Dtype::from_numpy_name(&dtype).ok_or_else(|| unsupported(&dtype))?;
        let bytes = || shape.iter().product::<usize>() * dtype.size();
        // SAFETY: the tensor is kept beside it.
        let borrow = |card: &Card| unsafe { card.borrow(address as u64, bytes()) };
        let on_card = card.as_ref().map(borrow).transpose().map_err(raise)?;
        let team = Some(team);
        Ok(Self {
            address,
            dtype,
            shape,
            strides,
            writeable: true,
            place: Place { card, team },
            is_deterministic,
            on_card,
            _owner,
        })
    }

    fn of_ndarray(array: &Bound<'_, PyAny>) -> PyResult<Self> {
        let capsule = array.getattr(intern!(array.py(), "__array_struct__"))?;
        let pointer = capsule.cast::<PyCapsule>()?.pointer_checked(None)?;
        // SAFETY: the protocol promises this struct, for as long as the capsule lives.
        let interface = unsafe { pointer.cast::<Interface>().as_ref() };
        let size = interface.item_size as usize;
        let known = interface.two == 2 && interface.flags & NOT_SWAPPED != 0;
        // The bfloat16 of `ml_dtypes` has no kind of its own.
        let dtype = match interface.kind {
            b'V' if array.getattr("dtype")?.str()? == "bfloat16" => Some(Dtype::Bf16),
            letter => Dtype::from_numpy(letter, size),
        };
        let Some(dtype) = dtype.filter(|_| known) else {
            return Err(unsupported(array.getattr("dtype")?));
        };
        let (shape, strides) = match interface.rank as usize {
            0 => (&[][..], &[][..]),
            // SAFETY: NumPy gives both, with an entry for each axis.
            rank => unsafe {
                (
                    slice::from_raw_parts(interface.shape, rank),
                    slice::from_raw_parts(interface.strides, rank),
                )
            },
        };
        let size = size as isize;
        if (shape.iter().zip(strides)).any(|(&len, stride)| len > 1 && stride % size != 0) {
            return Err(PyValueError::new_err(format!(
                "the strides {strides:?} are not whole elements of {dtype}"
            )));
        }
        Ok(Self {
            address: interface.data.expose_provenance(),
            dtype,
            shape: shape.to_vec(),
            strides: strides.iter().map(|stride| stride / size).collect(),
            writeable: interface.flags & WRITEABLE != 0,
            place: Place::HOST,
            is_deterministic: false,
            on_card: None,
            _owner: capsule.unbind(),
        })
    }

    fn start(&self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.address)
    }

    pub(crate) fn dtype(&self) -> Dtype {
        self.dtype
    }

    fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The array, for a call at `place`.
    pub(crate) fn view(&self, place: &Place) -> PyResult<View<'_>> {
        place.check("a tensor", self.place.name())?;
        match &self.on_card {
            Some(bytes) => View::from_bytes(bytes, self.dtype, &self.shape),
            // SAFETY: the owner keeps the elements alive, and the engine allows them to change.
            None => unsafe {
                View::from_raw_parts(self.start(), self.dtype, &self.shape, &self.strides)
            },
        }
        .map_err(raise)
    }

    pub(crate) fn view_mut(&mut self, place: &Place) -> PyResult<ViewMut<'_>> {
        place.check("a tensor", self.place.name())?;
        let mut axes = self.shape.iter().zip(&self.strides);
        if !self.writeable {
            return Err(PyValueError::new_err("the output is read-only"));
        } else if self.len() > 0 && axes.any(|(&len, &stride)| len > 1 && stride == 0) {
            return Err(PyValueError::new_err(
                "the output is broadcast: its elements share memory",
            ));
        }
        let start = self.start();
        match &mut self.on_card {
            Some(bytes) => ViewMut::from_bytes(bytes, self.dtype, &self.shape),
            // SAFETY: as in `view`; and the package passes no output that overlaps another argument.
            None => unsafe {
                ViewMut::from_raw_parts(start, self.dtype, &self.shape, &self.strides)
            },
        }
        .map_err(raise)
    }

    /// The elements, with those that a stride of 0 repeats taken once. `None` unless they are of
    /// type `T`, in the host's memory, and contiguous in row-major order.
    pub(crate) fn distinct<T: Element>(&self) -> Option<&[T]> {
        let start = self.start().cast::<T>();
        let mut len = 1;
        if self.dtype != Dtype::of::<T>() || self.on_card.is_some() {
            return None;
        } else if self.len() == 0 {
            return Some(&[]);
        }
        for (&axis, &stride) in self.shape.iter().zip(&self.strides).rev() {
            if axis > 1 && stride != 0 {
                len = (stride == len as isize).then_some(len * axis)?;
            }
        }
        // SAFETY: as in `view`, and the layout has just been checked.
        (start.is_aligned()).then(|| unsafe { slice::from_raw_parts(start, len) })
    }

    /// The elements of a contiguous array of `int64`.
    pub(crate) fn integers(&self) -> PyResult<&[i64]> {
        Place::HOST.check("a tensor", self.place.name())?;
        (self.distinct().filter(|all| all.len() == self.len()))
            .ok_or_else(|| PyValueError::new_err("expected a contiguous array of int64"))
    }

    pub(crate) fn integers_mut(&mut self) -> PyResult<&mut [i64]> {
        self.view_mut(&Place::HOST)?;
        match self.integers()?.len() {
            0 => Ok(&mut []),
            // SAFETY: as in `view_mut`, and the layout has just been checked.
            len => Ok(unsafe { slice::from_raw_parts_mut(self.start().cast(), len) }),
        }
    }
}

fn unsupported(dtype: impl Display) -> PyErr {
    PyTypeError::new_err(format!("the dtype {dtype} is not supported"))
}
