//! Picks out of a block the items that fall in a range of rows.

#[cfg(target_arch = "x86_64")]
use crate::runtime::isa::Level;
use crate::runtime::isa::vectorized;
use std::ops::RangeInclusive;

/// How far past the last item [`pick`] may write.
pub(super) const SLACK: usize = 8;

/// Writes `bin - first` for each bin, and returns the least and the greatest bin.
pub(super) fn rebase(bins: &[u32], first: u32, rows: &mut [u32]) -> RangeInclusive<u32> {
    vectorized(
        #[inline(always)]
        || {
            let (mut least, mut greatest) = (u32::MAX, 0);
            for (row, &bin) in rows.iter_mut().zip(bins) {
                (least, greatest) = (least.min(bin), greatest.max(bin));
                *row = bin.wrapping_sub(first);
            }
            least..=greatest
        },
    )
}

/// Packs the `rows` below `limit` into `picked` and their places into `offsets`, and counts them.
///
/// ```text
/// for each 8 rows {
///     mask = rows < limit
///     write all 8 at `count`, those in the mask first; count += ones(mask)
/// }
/// ```
pub(super) fn pick(rows: &[u32], limit: u32, picked: &mut [u32], offsets: &mut [u32]) -> usize {
    #[cfg(target_arch = "x86_64")]
    if Level::get() >= Level::Avx2 {
        // SAFETY: the features were detected.
        return unsafe { avx2::pick(rows, limit, picked, offsets) };
    }
    portable(rows, 0, limit, picked, offsets)
}

/// Starts at item `from`. Every item is written and only some kept, so there is no branch to miss.
fn portable(
    rows: &[u32],
    from: usize,
    limit: u32,
    picked: &mut [u32],
    offsets: &mut [u32],
) -> usize {
    let mut count = 0;
    for (offset, &row) in rows.iter().enumerate().skip(from) {
        (picked[count], offsets[count]) = (row, offset as u32);
        count += usize::from(row < limit);
    }
    count
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use crate::runtime::isa::PLACES;
    use bytemuck::cast;
    use std::arch::x86_64::*;

    #[target_feature(enable = "avx2,popcnt")]
    pub(super) fn pick(rows: &[u32], limit: u32, picked: &mut [u32], offsets: &mut [u32]) -> usize {
        let groups = rows.as_chunks::<8>().0;
        let limits = _mm256_set1_epi32(limit as i32);
        let mut count = 0;
        for (nth, &group) in groups.iter().enumerate() {
            let group: __m256i = cast(group);
            let outside = _mm256_cmpeq_epi32(_mm256_max_epu32(group, limits), group);
            let mask = !_mm256_movemask_ps(_mm256_castsi256_ps(outside)) as u8;
            let places = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(PLACES[mask as usize] as i64));
            let packed: [u32; 8] = cast(_mm256_permutevar8x32_epi32(group, places));
            let places: [u32; 8] =
                cast(_mm256_add_epi32(places, _mm256_set1_epi32(nth as i32 * 8)));
            picked[count..count + 8].copy_from_slice(&packed);
            offsets[count..count + 8].copy_from_slice(&places);
            count += mask.count_ones() as usize;
        }
        let (picked, offsets) = (&mut picked[count..], &mut offsets[count..]);
        count + super::portable(rows, groups.len() * 8, limit, picked, offsets)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vector_and_portable_picks_equal_a_filter() {
        let mut rng = fastrand::Rng::with_seed(1);
        for len in 0..200 {
            let rows: Vec<u32> = (0..len).map(|_| rng.u32(..20).wrapping_sub(5)).collect();
            let limit = rng.u32(..16);
            let expected: Vec<_> = rows
                .iter()
                .copied()
                .zip(0..)
                .filter(|r| r.0 < limit)
                .collect();
            for vector in [true, false] {
                let (mut picked, mut offsets) = (vec![0; len + SLACK], vec![0; len + SLACK]);
                let count = if vector {
                    pick(&rows, limit, &mut picked, &mut offsets)
                } else {
                    portable(&rows, 0, limit, &mut picked, &mut offsets)
                };
                let got: Vec<_> = picked.into_iter().zip(offsets).take(count).collect();
                assert_eq!(got, expected);
            }
        }
    }
}
