//! The coordinates along one axis, of any real dtype and at any distance from each other.

use super::AT_ONCE;
use crate::array::{Rows, Strided, convert};
use crate::runtime::isa::vectorized;
use crate::runtime::memory::zeroed_vec;
use crate::runtime::parallel::{self, NO_PANIC, pieces};
use crate::runtime::prefetch::Stream;
use crate::runtime::progress;
use crate::{Dtype, Element, Error};
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use std::ops::Range;
use std::sync::Mutex;

/// The coordinates that one thread looks through at a time.
const GRAIN: usize = 1 << 16;

/// A vector of real numbers, which is read where it lies.
#[derive(Clone, Copy)]
pub(crate) struct Column<'a>(Rows<'a>);

impl<'a> Column<'a> {
    /// `what` names the array in an error.
    pub(crate) fn of(what: &'static str, array: &Strided<'a>) -> Result<Self, Error> {
        if array.dtype().parts() > 1 {
            return Err(Error::dtype(what, array.dtype(), "a real type"));
        }
        let rows = match array.shape() {
            [_] => array.as_rows(1),
            _ => None,
        };
        rows.map(Self)
            .ok_or_else(|| Error::shape(what, array.shape(), "one axis"))
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn dtype(&self) -> Dtype {
        self.0.dtype()
    }

    pub(super) fn stream(&self) -> Stream {
        self.0.stream()
    }

    /// Asks for as many coordinates as `items` has, from a little further on.
    pub(super) fn prefetch_after(&self, items: Range<usize>) {
        let mut stream = self.stream().skip(items.start + 4 * AT_ONCE);
        let step = (64 / stream.item_bytes.max(1)).max(1);
        items.step_by(step).for_each(|_| stream.advance(step));
    }

    /// Gives `visit` up to [`AT_ONCE`] coordinates, as `T`.
    #[inline]
    pub(super) fn read<T: Element + Pod>(&self, items: Range<usize>, visit: impl FnOnce(&[T])) {
        let rows = self.0.slice(items);
        let mut buffer;
        let is_own = rows.dtype() == Dtype::of::<T>();
        visit(match is_own.then(|| rows.as_slice()).flatten() {
            Some(coordinates) => coordinates,
            None => {
                buffer = [T::zeroed(); AT_ONCE];
                let buffer = &mut buffer[..rows.len()];
                copy(rows, Dtype::of::<T>(), cast_slice_mut(buffer));
                buffer
            }
        });
    }

    /// All coordinates, as `T`.
    pub(super) fn to_vec<T: Element + Pod>(self) -> Result<Vec<T>, Error> {
        let mut all = zeroed_vec(self.len())?;
        for items in pieces(0..self.len(), AT_ONCE) {
            self.read(items.clone(), |some| all[items].copy_from_slice(some));
        }
        Ok(all)
    }

    /// The least and the greatest coordinate. If there is a NaN, both are NaN.
    pub(super) fn extent(&self) -> [f64; 2] {
        let whole = Mutex::new(Extent::NONE);
        let threads = parallel::threads_for(self.len(), GRAIN);
        parallel::each(threads, pieces(0..self.len(), GRAIN), |stretch| {
            progress::advance(stretch.len());
            let mut extent = Extent::NONE;
            for items in pieces(stretch, AT_ONCE) {
                self.read(items, |some| extent.cover(some));
            }
            whole.lock().expect(NO_PANIC).join(&extent);
        });
        let whole = whole.into_inner().expect(NO_PANIC);
        match whole.has_nan {
            true => [f64::NAN; 2],
            false => [
                whole.least.into_iter().fold(f64::INFINITY, f64::min),
                whole.greatest.into_iter().fold(f64::NEG_INFINITY, f64::max),
            ],
        }
    }
}

/// Copies up to [`AT_ONCE`] elements, as another dtype.
fn copy(rows: Rows, dtype: Dtype, out: &mut [u8]) {
    fn gather<T: Pod>(rows: Rows, out: &mut [u8]) {
        assert_eq!(rows.row_bytes(), size_of::<T>());
        for (nth, out) in (0..rows.len()).zip(cast_slice_mut::<u8, T>(out)) {
            // SAFETY: the row exists, and is one aligned element of this size.
            *out = unsafe { rows.address(nth).cast::<T>().read() };
        }
    }
    let gather = match rows.row_bytes() {
        1 => gather::<u8>,
        2 => gather::<u16>,
        4 => gather::<u32>,
        _ => gather::<u64>,
    };
    if let Some(all) = rows.as_slice() {
        convert(rows.dtype(), all, dtype, out);
    } else if rows.dtype() == dtype {
        gather(rows, out);
    } else {
        let mut own = [0u64; AT_ONCE];
        gather(rows, cast_slice_mut(&mut own));
        let own = &cast_slice(&own)[..rows.len() * rows.row_bytes()];
        convert(rows.dtype(), own, dtype, out);
    }
}

const LANES: usize = 8;

/// The extremes of each lane.
#[derive(Clone, Copy)]
struct Extent {
    least: [f64; LANES],
    greatest: [f64; LANES],
    has_nan: bool,
}

impl Extent {
    const NONE: Self = Self {
        least: [f64::INFINITY; LANES],
        greatest: [f64::NEG_INFINITY; LANES],
        has_nan: false,
    };

    #[inline(always)]
    fn widen(&mut self, least: &[f64], greatest: &[f64]) {
        for (own, &x) in self.least.iter_mut().zip(least) {
            *own = if x < *own { x } else { *own };
        }
        for (own, &x) in self.greatest.iter_mut().zip(greatest) {
            *own = if x > *own { x } else { *own };
        }
    }

    fn cover(&mut self, coordinates: &[f64]) {
        let mut extent = *self;
        *self = vectorized(
            #[inline(always)]
            move || {
                let (groups, rest) = coordinates.as_chunks::<LANES>();
                groups.iter().for_each(|group| extent.widen(group, group));
                extent.widen(rest, rest);
                extent.has_nan |= coordinates.iter().fold(false, |any, x| any | x.is_nan());
                extent
            },
        );
    }

    fn join(&mut self, other: &Self) {
        self.widen(&other.least, &other.greatest);
        self.has_nan |= other.has_nan;
    }
}
