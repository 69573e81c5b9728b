//! A matrix whose rows are contiguous: the only shape of input that the engines see.

use super::convert;
use crate::runtime::isa::vectorized;
use crate::runtime::prefetch::{Stream, prefetch_far, prefetch_row};
use crate::{Dtype, Element};
use bytemuck::Pod;
use std::hint::black_box;
use std::marker::PhantomData;
use std::ops::Range;

/// An array of this size stays near enough to the core that prefetching only costs time.
const NEAR_BYTES: usize = 512 << 10;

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

    /// From one row to the next, in bytes.
    pub(crate) fn stride(&self) -> isize {
        self.stride
    }

    pub(crate) fn row_bytes(&self) -> usize {
        self.width * self.dtype.size()
    }

    /// The same, with each complex number as two columns.
    #[inline]
    pub(crate) fn real(self) -> Self {
        let parts = self.dtype.parts();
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
        self.convert_to(self.dtype, out);
    }

    /// Like [`copy_to`](Self::copy_to), as another dtype.
    pub(crate) fn convert_to(&self, dtype: Dtype, out: &mut [u8]) {
        if let Some(all) = self.as_slice() {
            return convert(self.dtype, all, dtype, out);
        }
        for (nth, out) in out.chunks_exact_mut(self.width * dtype.size()).enumerate() {
            convert(self.dtype, self.row(nth), dtype, out);
        }
    }

    /// Copies the rows that `picks` name until `out` is full. Further picks say what comes next.
    pub(crate) fn gather(&self, picks: &[u32], out: &mut [u8]) {
        match self.row_bytes() {
            0 => {}
            1 => self.gather_whole::<1>(picks, out),
            2 => self.gather_whole::<2>(picks, out),
            4 => self.gather_whole::<4>(picks, out),
            8 => self.gather_whole::<8>(picks, out),
            16 => self.gather_whole::<16>(picks, out),
            32 => self.gather_whole::<32>(picks, out),
            3..8 => self.gather_pieces::<2>(picks, out),
            9..32 => self.gather_pieces::<8>(picks, out),
            _ => self.gather_pieces::<32>(picks, out),
        }
    }

    /// For rows of `N` bytes.
    #[inline(never)]
    fn gather_whole<const N: usize>(self, picks: &[u32], out: &mut [u8]) {
        const GROUP: usize = 8;
        let Some(all) = self.as_slice::<u8>().map(|all| all.as_chunks::<N>().0) else {
            return self.gather_pieces::<N>(picks, out);
        };
        let out = out.as_chunks_mut::<N>().0;
        let (picks, later) = (
            &picks[..out.len()],
            picks.get(64..).filter(|_| size_of_val(all) > NEAR_BYTES),
        );
        let mut later = later.unwrap_or_default().as_chunks::<GROUP>().0.iter();
        let ((groups, rest), (out_groups, out_rest)) =
            (picks.as_chunks::<GROUP>(), out.as_chunks_mut::<GROUP>());
        for (out, picks) in out_groups.iter_mut().zip(groups) {
            if let Some(later) = later.next() {
                later
                    .iter()
                    .for_each(|&pick| prefetch_far(all.as_ptr().wrapping_add(pick as usize)));
            }
            for nth in 0..GROUP {
                out[nth] = all[picks[nth] as usize];
            }
        }
        for (out, &pick) in out_rest.iter_mut().zip(rest) {
            *out = all[pick as usize];
        }
    }

    /// Copies in pieces of `N` bytes, the last of which may overlap the one before.
    #[inline(never)]
    fn gather_pieces<const N: usize>(self, picks: &[u32], out: &mut [u8]) {
        let bytes = self.row_bytes();
        let (ahead, last) = ((8192 / bytes).clamp(8, 48), bytes - N);
        assert!(out.len() / bytes <= picks.len());
        vectorized(
            #[inline(always)]
            move || {
                for (nth, (out, &pick)) in out.chunks_exact_mut(bytes).zip(picks).enumerate() {
                    if let Some(&later) = picks.get(nth + ahead) {
                        prefetch_row(self.address(later as usize), bytes);
                    }
                    let row = self.row::<u8>(pick as usize);
                    for (out, piece) in out.as_chunks_mut::<N>().0.iter_mut().zip(row.as_chunks().0)
                    {
                        // Without this, the loop becomes a call of `memcpy`.
                        black_box(());
                        *out = *piece;
                    }
                    out[last..][..N].copy_from_slice(&row[last..][..N]);
                }
            },
        );
    }
}
