//! An index that changes during a call, as one in a mapped file or in Python's hands can.

use super::Cpu;
use crate::array::{Indices, Rows};
use crate::cpu::flat::{Bins, Flat};
use crate::reduce::Asked;
use crate::runtime::prefetch::Stream;
use crate::{Dtype, Error, Operation, Options, Reduction, Strategy};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const ITEMS: usize = 200_000;
const BINS: usize = 1 << 18;

/// Spread over all bins. If it `changes`, an item that is read again names the first bin.
struct Fickle {
    read: Vec<AtomicBool>,
    changes: bool,
}

impl Indices for Fickle {
    fn len(&self) -> usize {
        ITEMS
    }

    fn value(&self, position: usize) -> i128 {
        (position * 7919 % BINS) as i128
    }

    fn ignored(&self) -> Option<i128> {
        None
    }

    fn as_u32(&self) -> Option<&[u32]> {
        None
    }

    fn as_u64(&self) -> Option<&[u64]> {
        None
    }

    fn narrow(&self, items: Range<usize>, first_bin: usize, bins: &mut [u32]) {
        for (item, bin) in items.zip(bins) {
            let changed = self.read[item].swap(true, Relaxed) && self.changes;
            let index = if changed { 0 } else { self.value(item) };
            *bin = (index as usize).wrapping_sub(first_bin) as u32;
        }
    }

    fn stream(&self) -> Stream {
        Stream::NONE
    }

    fn first_bad(&self, _: Range<usize>, _: usize) -> Option<usize> {
        None
    }
}

/// The total of all bins, when every item is `value`.
fn total(cpu: &mut Cpu, strategy: Strategy, value: u64, changes: bool) -> Result<u64, Error> {
    let read = (0..ITEMS).map(|_| AtomicBool::new(false)).collect();
    let (values, mut sums) = (vec![value; ITEMS], vec![0_u64; BINS]);
    let flat = Flat {
        bins: Bins::Index {
            index: &Fickle { read, changes },
            count: BINS,
        },
        values: Rows::new(&values, [ITEMS, 1]),
        weights: None,
    };
    let (sum, options) = (
        Operation::Reduce(Reduction::Sum),
        Options::new().strategy(strategy),
    );
    let bytes = bytemuck::cast_slice_mut(&mut sums);
    let asked = Asked {
        operations: &[sum],
        values: Dtype::U64,
        weighted: false,
        options: &options,
    };
    let output = asked.output(sum, Dtype::U64, bytes)?;
    cpu.execute(flat, &mut [output], &options)?;
    Ok(sums.iter().sum())
}

#[test]
fn a_changing_index_never_brings_back_an_earlier_calls_values() {
    const STALE: u64 = 1 << 40;
    for &strategy in Strategy::CPU.iter().chain(&[Strategy::Planned]) {
        let cpu = &mut Cpu::default();
        let steady = total(cpu, strategy, STALE, false);
        assert_eq!(steady.unwrap(), STALE * ITEMS as u64, "{strategy}");
        let reads_twice = strategy == Strategy::Partition;
        match total(cpu, strategy, 1, true) {
            Ok(total) => assert!(total < STALE && !reads_twice, "{strategy} gave {total}"),
            Err(error) => assert!(matches!(error, Error::IndexChanged), "{strategy}: {error}"),
        }
    }
}
