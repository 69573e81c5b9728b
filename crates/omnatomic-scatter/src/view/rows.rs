//! A matrix whose rows are contiguous: the only shape of input that the engines see.

use crate::runtime::isa::vectorized;
use crate::runtime::prefetch::{Stream, prefetch_far};
use crate::{Dtype, Element};
use bytemuck::Pod;
use std::marker::PhantomData;
use std::ops::Range;

/// `len` rows of `width` elements, at any distance from each other. It holds a pointer and not a
/// slice, since what lies between two rows may be somebody else's.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    start: *const u8,
    dtype: Dtype,
    len: usize,
    width: usize,
    /// In bytes.
    stride: isize,
    borrow: PhantomData<&'a [u8]>,
}

// SAFETY: it is a shared borrow of plain bytes.
unsafe impl Send for Rows<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Rows<'_> {}

impl<'a> Rows<'a> {
    /// # Safety
    /// Each row is readable for `'a`, and aligned for the dtype.
    pub(super) unsafe fn from_raw_parts(
        start: *const u8,
        dtype: Dtype,
        [len, width]: [usize; 2],
        stride: isize,
    ) -> Self {
        Self {
            start,
            dtype,
            len,
            width,
            stride,
            borrow: PhantomData,
        }
    }

    /// The rows that fill `values`.
    #[inline]
    pub(crate) fn new<T: Element>(values: &'a [T], [len, width]: [usize; 2]) -> Self {
        assert_eq!(len.checked_mul(width), Some(values.len()));
        let stride = width.wrapping_mul(size_of::<T>()) as isize;
        // SAFETY: the slice holds exactly these rows.
        unsafe {
            Self::from_raw_parts(
                values.as_ptr().cast(),
                Dtype::of::<T>(),
                [len, width],
                stride,
            )
        }
    }

    /// The rows that fill `bytes`, which are aligned for the dtype.
    pub(crate) fn from_bytes(bytes: &'a [u8], dtype: Dtype, [len, width]: [usize; 2]) -> Self {
        assert!(bytes.as_ptr().addr().is_multiple_of(dtype.real().size()));
        Self {
            dtype,
            width,
            ..Self::new(bytes, [len, width * dtype.size()])
        }
    }

    /// The same row, `len` times.
    #[inline]
    pub(crate) fn repeated<T: Element>(row: &'a [T], len: usize) -> Self {
        Self {
            len,
            stride: 0,
            ..Self::new(row, [1, row.len()])
        }
    }

    pub(crate) fn dtype(&self) -> Dtype {
        self.dtype
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn width(&self) -> usize {
        self.width
    }

    pub(crate) fn row_bytes(&self) -> usize {
        self.width * self.dtype.size()
    }

    /// The same, with each complex number as two columns.
    #[inline]
    pub(crate) fn real(self) -> Self {
        let parts = 1 + usize::from(self.dtype != self.dtype.real());
        Self {
            dtype: self.dtype.real(),
            width: self.width.saturating_mul(parts),
            ..self
        }
    }

    pub(crate) fn slice(self, rows: Range<usize>) -> Self {
        assert!(rows.start <= rows.end && rows.end <= self.len);
        Self {
            start: self.address(rows.start),
            len: rows.len(),
            ..self
        }
    }

    pub(crate) fn columns(self, columns: Range<usize>) -> Self {
        assert!(columns.start <= columns.end && columns.end <= self.width);
        Self {
            start: self.start.wrapping_add(columns.start * self.dtype.size()),
            width: columns.len(),
            ..self
        }
    }

    /// Where a row starts, or would if there were so many.
    #[inline(always)]
    pub(crate) fn address(&self, row: usize) -> *const u8 {
        self.start
            .wrapping_offset((row as isize).wrapping_mul(self.stride))
    }

    #[inline(always)]
    pub(crate) fn row<T: Pod>(&self, row: usize) -> &'a [T] {
        assert!(row < self.len);
        // SAFETY: the row exists.
        let bytes = unsafe { std::slice::from_raw_parts(self.address(row), self.row_bytes()) };
        bytemuck::cast_slice(bytes)
    }

    /// All rows, if each follows the last.
    #[inline]
    pub(crate) fn as_slice<T: Pod>(&self) -> Option<&'a [T]> {
        if self.len == 0 || self.width == 0 {
            return Some(&[]);
        }
        (self.len == 1 || self.stride == self.row_bytes() as isize).then(|| {
            // SAFETY: there is nothing between the rows.
            let all =
                unsafe { std::slice::from_raw_parts(self.start, self.len * self.row_bytes()) };
            bytemuck::cast_slice(all)
        })
    }

    /// All rows, which are known to follow each other.
    pub(crate) fn contiguous<T: Pod>(&self) -> &'a [T] {
        self.as_slice().expect("the rows follow each other")
    }

    pub(crate) fn stream(&self) -> Stream {
        Stream::new(self.start, self.stride as usize)
    }

    /// Copies all rows, one after another.
    pub(crate) fn copy_to(&self, out: &mut [u8]) {
        if let Some(all) = self.as_slice() {
            return out.copy_from_slice(all);
        }
        for (nth, out) in out.chunks_exact_mut(self.row_bytes()).enumerate() {
            out.copy_from_slice(self.row(nth));
        }
    }

    /// Copies the rows that `picks` name until `out` is full. Further picks say what comes next.
    pub(crate) fn gather(&self, picks: &[u32], out: &mut [u8]) {
        match self.row_bytes() {
            0 => {}
            1 => self.gather_in::<1, true>(picks, out),
            2 => self.gather_in::<2, true>(picks, out),
            4 => self.gather_in::<4, true>(picks, out),
            8 => self.gather_in::<8, true>(picks, out),
            3..8 => self.gather_in::<2, false>(picks, out),
            9..32 => self.gather_in::<8, false>(picks, out),
            _ => self.gather_in::<32, false>(picks, out),
        }
    }

    /// Copies in pieces of `N` bytes, the last of which may overlap the one before.
    #[inline(never)]
    fn gather_in<const N: usize, const ONE_PIECE: bool>(self, picks: &[u32], out: &mut [u8]) {
        vectorized(
            #[inline(always)]
            move || {
                let bytes = if ONE_PIECE { N } else { self.row_bytes() };
                let ahead = (4096 / bytes).clamp(8, 48);
                assert!(out.len() / bytes <= picks.len());
                for (nth, (out, &pick)) in out.chunks_exact_mut(bytes).zip(picks).enumerate() {
                    let later = self.address(*picks.get(nth + ahead).unwrap_or(&pick) as usize);
                    assert!((pick as usize) < self.len);
                    let row = self.address(pick as usize);
                    let mut copy = |at: usize| {
                        prefetch_far(later.wrapping_add(at));
                        // SAFETY: the row exists, and has at least `at + N` bytes.
                        let piece = unsafe { row.add(at).cast::<[u8; N]>().read() };
                        out[at..][..N].copy_from_slice(&piece);
                    };
                    (0..bytes - N).step_by(N).for_each(&mut copy);
                    copy(bytes - N);
                }
            },
        );
    }
}
