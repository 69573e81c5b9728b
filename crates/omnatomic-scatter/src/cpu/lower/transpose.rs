//! Swaps the rows and columns of a matrix that fits the cache.

use crate::array::Rows;
#[cfg(target_arch = "x86_64")]
use crate::runtime::isa::Level;
use std::ops::Range;

/// Writes the columns of `from` as the rows of `to`. An element is `unit` bytes.
pub(super) fn transpose(from: Rows, unit: usize, to: &mut [u8]) {
    let (rows, columns) = (from.len(), from.row_bytes() / unit);
    assert_eq!(to.len(), rows * from.row_bytes());
    let [whole_rows, whole_columns] = in_vectors(from, unit, to);
    let rest = match unit {
        1 => one_by_one::<1>,
        2 => one_by_one::<2>,
        4 => one_by_one::<4>,
        8 => one_by_one::<8>,
        16 => one_by_one::<16>,
        _ => one_by_one::<0>,
    };
    rest(from, unit, [0..whole_rows, whole_columns..columns], to);
    rest(from, unit, [whole_rows..rows, 0..columns], to);
}

/// `UNIT` is `unit`, or else 0.
fn one_by_one<const UNIT: usize>(
    from: Rows,
    unit: usize,
    [rows, columns]: [Range<usize>; 2],
    to: &mut [u8],
) {
    let unit = if UNIT == 0 { unit } else { UNIT };
    for row in rows {
        let elements = &from.row::<u8>(row)[columns.start * unit..columns.end * unit];
        for (column, element) in columns.clone().zip(elements.chunks_exact(unit)) {
            to[(column * from.len() + row) * unit..][..unit].copy_from_slice(element);
        }
    }
}

/// Does the first rows and columns, and says how many.
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
fn in_vectors(from: Rows, unit: usize, to: &mut [u8]) -> [usize; 2] {
    #[cfg(target_arch = "x86_64")]
    if Level::get() >= Level::Avx2 {
        match unit {
            // SAFETY: the features were detected.
            4 => return unsafe { avx2::squares::<8>(from, to) },
            // SAFETY: as above.
            8 => return unsafe { avx2::squares::<4>(from, to) },
            _ => {}
        }
    }
    [0, 0]
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use crate::array::Rows;
    use crate::runtime::prefetch::prefetch_far;
    use std::arch::x86_64::*;

    const VECTOR: usize = size_of::<__m256>();

    /// For vectors of `N` elements. Two squares at a time fill whole cache lines of `to`.
    ///
    /// ```text
    /// for each band of 2 × N rows { for each N columns { prefetch the next band; turn two squares } }
    /// ```
    #[target_feature(enable = "avx2")]
    pub(super) fn squares<const N: usize>(from: Rows, to: &mut [u8]) -> [usize; 2] {
        let unit = VECTOR / N;
        let rows = from.len() / N * N;
        let columns = from.row_bytes() / VECTOR * N;
        assert!(to.len() >= from.len() * from.row_bytes());
        for band in (0..rows).step_by(2 * N) {
            for column in (0..columns).step_by(N) {
                let at = |row| from.address(row).wrapping_add(column * unit);
                // Two steps take a line of each row, so each asks for half of the rows.
                for row in 0..N {
                    prefetch_far(at(band + 2 * N + column / N % 2 * N + row));
                }
                for first in (band..rows.min(band + 2 * N)).step_by(N) {
                    let mut square = [_mm256_setzero_ps(); N];
                    for (row, vector) in square.iter_mut().enumerate() {
                        // SAFETY: the row exists, and has a vector from this column on.
                        *vector = unsafe { _mm256_loadu_ps(at(first + row).cast()) };
                    }
                    for (nth, vector) in turned(square).into_iter().enumerate() {
                        let start = ((column + nth) * from.len() + first) * unit;
                        // SAFETY: these are the places of elements of `from`, for which `to` has room.
                        unsafe { _mm256_storeu_ps(to.as_mut_ptr().add(start).cast(), vector) };
                    }
                }
            }
        }
        [rows, columns]
    }

    /// Interleaves elements of 4 bytes if there are any, then of 8, and then of 16.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn turned<const N: usize>(mut square: [__m256; N]) -> [__m256; N] {
        if N == 8 {
            let rows = square;
            for first in [0, 4] {
                for pair in 0..2 {
                    let (a, b) = (rows[first + 2 * pair], rows[first + 2 * pair + 1]);
                    square[first + pair] = _mm256_unpacklo_ps(a, b);
                    square[first + 2 + pair] = _mm256_unpackhi_ps(a, b);
                }
            }
        }
        for pair in 0..N / 2 {
            let (a, b) = (square[2 * pair], square[2 * pair + 1]);
            square[2 * pair] = _mm256_shuffle_ps::<0x44>(a, b);
            square[2 * pair + 1] = _mm256_shuffle_ps::<0xee>(a, b);
        }
        for row in 0..N / 2 {
            let (a, b) = (square[row], square[N / 2 + row]);
            square[row] = _mm256_permute2f128_ps::<0x20>(a, b);
            square[N / 2 + row] = _mm256_permute2f128_ps::<0x31>(a, b);
        }
        square
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_element_goes_to_its_mirrored_place() {
        let mut rng = fastrand::Rng::with_seed(1);
        for unit in [1, 2, 4, 8, 12, 16].repeat(20) {
            let (rows, columns) = (rng.usize(1..40), rng.usize(1..40));
            let from = Vec::from_iter((0..rows * columns * unit).map(|_| rng.u8(..)));
            let mut to = vec![0; from.len()];
            transpose(Rows::new(&from, [rows, columns * unit]), unit, &mut to);
            for (nth, element) in from.chunks(unit).enumerate() {
                let place = nth % columns * rows + nth / columns;
                assert_eq!(&to[place * unit..][..unit], element, "{rows} × {columns}");
            }
        }
    }
}
