//! What the planner asks of data that lies on the device. The answers go in the header.

use super::bits::SIGN;
use super::memory::{Input, Word};
use super::params::{NONE, SAMPLE, Scan, Survey, choice, header, record};
use super::tile::{SharedWord, claim, filter_bit, hash};
use omnatomic::{order::Relaxed, workgroup};
use omnatomic_kernel::Invocation;

/// The neighbouring indices in each run of the sample.
const SAMPLE_RUN: u32 = 32;
/// A bin that turns up in this many sixteenths of the sample is busy throughout, not in one stretch.
const BUSY_STRETCHES: u32 = 3;
/// From this count of one bin, the lanes of a subgroup would queue for its slot in a tile.
const CROWDED: u32 = SAMPLE / 8;

/// The slots of the hash table of sampled bins. With their tallies and the totals they fit in 16 KiB.
pub(super) const SLOTS: usize = 1984;

const REPEATS: usize = 0;
const BUSY: usize = 1;
const HOTTEST: usize = 2;
const FILTER: usize = 3;
pub(super) const TOTALS: usize = FILTER + header::BUSY_WORDS;

/// The `n`th sampled position. They come in runs of neighbours, spread over the buffer.
#[inline(always)]
fn position(len: u32, n: u32) -> u32 {
    let (run, stride) = (n / SAMPLE_RUN, len / (SAMPLE / SAMPLE_RUN));
    // Runs start unevenly, lest they fall in step with a period of the data.
    let jitter = hash(run) % (stride / 2 + 1);
    (run * stride + jitter + n % SAMPLE_RUN) % len
}

/// Chooses a strategy from a sample of the indices. A bin's tally has its count in the low half, and
/// in the high half a bit for each stretch of the sample that holds it.
///
/// # Safety
/// The whole workgroup makes this call together.
#[inline(always)]
pub(super) unsafe fn choose(
    at: Invocation,
    survey: &Survey,
    index: &[Input],
    header: &[Word],
    record: &[Word],
    bins: &[SharedWord; SLOTS],
    tallies: &[SharedWord; SLOTS],
    totals: &[SharedWord; TOTALS],
) {
    let (first, step) = (at.local as usize, at.group_size as usize);
    let mut slot = first;
    while slot < SLOTS {
        bins[slot].store(NONE, Relaxed);
        tallies[slot].store(0, Relaxed);
        if slot < TOTALS {
            totals[slot].store(0, Relaxed);
        }
        slot += step;
    }
    // SAFETY: the caller's promise.
    unsafe { workgroup::barrier() };

    let mut n = at.local;
    while n < SAMPLE {
        let position = position(survey.len, n);
        let bin = survey.index.unrecorded_bin(index, position);
        if bin != NONE {
            if position > 0 && survey.index.unrecorded_bin(index, position - 1) == bin {
                totals[REPEATS].add(1, Relaxed);
            }
            slot = (hash(bin) >> 8) as usize % SLOTS;
            while !claim(&bins[slot], bin) {
                slot = (slot + 1) % SLOTS;
            }
            tallies[slot].add(1, Relaxed);
            tallies[slot].or(1 << (16 + n / (SAMPLE / 16)), Relaxed);
        }
        n += at.group_size;
    }
    // SAFETY: the caller's promise.
    unsafe { workgroup::barrier() };

    slot = first;
    while slot < SLOTS {
        let tally = tallies[slot].load(Relaxed);
        if (tally >> 16).count_ones() >= BUSY_STRETCHES {
            let bit = filter_bit(bins[slot].load(Relaxed));
            totals[BUSY].add(tally & 0xffff, Relaxed);
            totals[HOTTEST].max(tally & 0xffff, Relaxed);
            totals[FILTER + bit as usize / 32].or(1 << (bit % 32), Relaxed);
        }
        slot += step;
    }
    // SAFETY: the caller's promise.
    unsafe { workgroup::barrier() };

    slot = first;
    while slot < header::BUSY_WORDS {
        header[header::BUSY + slot].store(totals[FILTER + slot].load(Relaxed), Relaxed);
        slot += step;
    }
    if first == 0 {
        let hottest = totals[HOTTEST].load(Relaxed);
        let mut chosen = 0;
        if totals[REPEATS].load(Relaxed) >= survey.repeats || hottest >= CROWDED {
            chosen |= choice::COMBINE;
        }
        if totals[BUSY].load(Relaxed) >= survey.busy || hottest >= survey.hottest {
            chosen |= choice::TILE;
        }
        header[header::CHOICE].store(chosen, Relaxed);
        record[record::CHOICE].store(chosen, Relaxed);
    }
}

/// Widens the header's range of exponents, which starts as zeros, to take in some floats.
#[inline(always)]
pub(super) fn exponents(at: Invocation, scan: &Scan, values: &[Input], header: &[Word]) {
    let encoding = scan.wide;
    let (mut greatest, mut least, mut special) = (0, u32::MAX, 0);
    let mut n = at.index();
    while n < scan.len {
        let value = scan
            .encoding
            .widen_to(encoding, scan.encoding.load(values, n));
        let magnitude = value.high & !SIGN;
        let exponent = magnitude >> encoding.exponent_shift();
        if magnitude >= encoding.infinity() {
            special = 1;
        } else if magnitude | value.low != 0 {
            (greatest, least) = (exponent.max(greatest), exponent.min(least));
        }
        n += at.count();
    }
    raise(&header[header::GREATEST], greatest);
    raise(&header[header::LEAST], !least);
    raise(&header[header::SPECIAL], special);
}

/// The load spares most invocations from meeting on one address.
#[inline(always)]
fn raise(word: &Word, to: u32) {
    if word.load(Relaxed) < to {
        word.max(to, Relaxed);
    }
}
