//! Passes over an index that the engine does not make.

use crate::array::Array;
use crate::interrupt::checkpoint;
use crate::threads;
use omnatomic_scatter::{Dtype, Element};
use pyo3::prelude::*;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// The indices that a thread takes at a time.
const PIECE: usize = 1 << 16;

/// One more than the greatest index that is not ignored, or `None` if the index is not contiguous.
#[pyfunction]
pub(crate) fn needed_bins(
    py: Python<'_>,
    index: Array,
    ignored: Option<i128>,
) -> PyResult<Option<u128>> {
    threads::detach(py, index.place.team, true, || match index.dtype() {
        Dtype::I8 => bins_of::<i8>(&index, ignored),
        Dtype::I16 => bins_of::<i16>(&index, ignored),
        Dtype::I32 => bins_of::<i32>(&index, ignored),
        Dtype::I64 => bins_of::<i64>(&index, ignored),
        Dtype::U8 => bins_of::<u8>(&index, ignored),
        Dtype::U16 => bins_of::<u16>(&index, ignored),
        Dtype::U32 => bins_of::<u32>(&index, ignored),
        Dtype::U64 => bins_of::<u64>(&index, ignored),
        // The scatter will refuse it.
        _ => Some(0),
    })
}

fn bins_of<T>(index: &Array, ignored: Option<i128>) -> Option<u128>
where
    T: Element + Ord + TryFrom<i128> + TryInto<u64>,
{
    let index = index.distinct::<T>()?;
    let ignored = ignored.and_then(|n| n.try_into().ok());
    let found = AtomicBool::new(false);
    let greatest = AtomicU64::new(0);
    threads::fork(index.len().div_ceil(PIECE), &|nth| {
        checkpoint();
        let piece = index[nth * PIECE..].iter().take(PIECE).copied();
        let own = match ignored {
            None => piece.max(),
            Some(ignored) => piece.filter(|&bin| bin != ignored).max(),
        };
        if let Some(Ok(own)) = own.map(T::try_into) {
            found.store(true, Relaxed);
            greatest.fetch_max(own, Relaxed);
        }
    });
    Some(u128::from(greatest.into_inner()) + u128::from(found.into_inner()))
}

/// Whether two contiguous arrays of `int64` are equal. It is several times as fast as `torch.equal`.
#[pyfunction]
pub(crate) fn same_integers(py: Python<'_>, a: Array, b: Array) -> PyResult<bool> {
    let team = a.place.team;
    let a = a.integers()?;
    let b = b.integers()?;
    let same = AtomicBool::new(a.len() == b.len());
    threads::detach(py, team, false, || {
        threads::fork(a.len().div_ceil(PIECE), &|nth| {
            if same.load(Relaxed) && a.chunks(PIECE).nth(nth) != b.chunks(PIECE).nth(nth) {
                same.store(false, Relaxed);
            }
        });
    })?;
    Ok(same.into_inner())
}
