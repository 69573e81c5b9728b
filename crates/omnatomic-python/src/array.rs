//! NumPy arrays and PyTorch tensors, read where they lie.

use crate::cuda::{self, Card};
use crate::error::raise;
use omnatomic_scatter::{Dtype, Element, View, ViewMut};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyTuple};
use pyo3::{Borrowed, intern};
use std::ffi::c_int;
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

/// An argument whose elements stay valid until the call returns.
pub(crate) struct Array {
    address: usize,
    dtype: Dtype,
    shape: Vec<usize>,
    /// In elements.
    strides: Vec<isize>,
    writeable: bool,
    /// PyTorch's thread count, for a tensor.
    pub(crate) team: Option<usize>,
    /// Whether PyTorch has been asked for the same bits on every run.
    pub(crate) is_deterministic: bool,
    /// `None` in the host's memory.
    pub(crate) card: Option<Card>,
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
        let (_owner, address, kind, size, shape, strides, team, is_deterministic, card): (
            _,
            _,
            _,
            _,
            Vec<_>,
            _,
            _,
            _,
            _,
        ) = described.extract()?;
        if address == 0 && !shape.contains(&0) {
            return Err(PyValueError::new_err("a tensor has no storage"));
        }
        Ok(Self {
            address,
            dtype: dtype(kind, size).ok_or_else(|| PyTypeError::new_err("an unknown dtype"))?,
            shape,
            strides,
            writeable: true,
            team: Some(team),
            is_deterministic,
            card,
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
        let kind = match interface.kind {
            b'V' if array.getattr("dtype")?.str()? == "bfloat16" => b'B',
            kind => kind,
        };
        let Some(dtype) = dtype(kind, size).filter(|_| known) else {
            let name = array.getattr("dtype")?;
            return Err(PyTypeError::new_err(format!(
                "the dtype {name} is not supported"
            )));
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
            team: None,
            is_deterministic: false,
            card: None,
            _owner: capsule.unbind(),
        })
    }

    fn start(&self) -> PyResult<*mut u8> {
        self.check_place(None)?;
        Ok(std::ptr::with_exposed_provenance_mut(self.address))
    }

    fn check_place(&self, wanted: Option<&Card>) -> PyResult<()> {
        match self.card.as_ref().map(Card::name) {
            place if place == wanted.map(Card::name) => Ok(()),
            place => Err(cuda::misplaced("a tensor", place, wanted)),
        }
    }

    /// The address and the bytes of a tensor on `card`, where the package lends only contiguous ones.
    pub(crate) fn on(&self, card: &Card) -> PyResult<(u64, usize)> {
        self.check_place(Some(card))?;
        Ok((self.address as u64, self.len() * self.dtype.size()))
    }

    pub(crate) fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub(crate) fn dtype(&self) -> Dtype {
        self.dtype
    }

    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub(crate) fn view(&self) -> PyResult<View<'_>> {
        // SAFETY: the owner keeps the elements alive, and the engine allows them to change.
        unsafe { View::from_raw_parts(self.start()?, self.dtype, &self.shape, &self.strides) }
            .map_err(raise)
    }

    pub(crate) fn view_mut(&mut self) -> PyResult<ViewMut<'_>> {
        let mut axes = self.shape.iter().zip(&self.strides);
        if !self.writeable {
            return Err(PyValueError::new_err("the output is read-only"));
        } else if self.len() > 0 && axes.any(|(&len, &stride)| len > 1 && stride == 0) {
            return Err(PyValueError::new_err(
                "the output is broadcast: its elements share memory",
            ));
        }
        // SAFETY: as in `view`; and the package passes no output that overlaps another argument.
        unsafe { ViewMut::from_raw_parts(self.start()?, self.dtype, &self.shape, &self.strides) }
            .map_err(raise)
    }

    /// The elements, with those that a stride of 0 repeats taken once. `None` unless they are of
    /// type `T`, and contiguous in row-major order.
    pub(crate) fn distinct<T: Element>(&self) -> Option<&[T]> {
        let (start, mut len) = (self.start().ok()?.cast::<T>(), 1);
        if self.dtype != Dtype::of::<T>() {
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
        self.check_place(None)?;
        (self.distinct().filter(|all| all.len() == self.len()))
            .ok_or_else(|| PyValueError::new_err("expected a contiguous array of int64"))
    }

    pub(crate) fn integers_mut(&mut self) -> PyResult<&mut [i64]> {
        self.view_mut()?;
        match self.integers()?.len() {
            0 => Ok(&mut []),
            // SAFETY: as in `view_mut`, and the layout has just been checked.
            len => Ok(unsafe { slice::from_raw_parts_mut(self.start()?.cast(), len) }),
        }
    }
}

/// From NumPy's letter for a kind, or `B` for bfloat, and a size in bytes.
fn dtype(kind: u8, size: usize) -> Option<Dtype> {
    use Dtype::*;
    let sizes: &[Dtype] = match kind {
        b'b' => &[Bool],
        b'i' => &[I8, I16, I32, I64],
        b'u' => &[U8, U16, U32, U64],
        b'f' => &[F16, F32, F64],
        b'B' => &[Bf16],
        b'c' => &[Complex64, Complex128],
        _ => &[],
    };
    sizes.iter().copied().find(|dtype| dtype.size() == size)
}
