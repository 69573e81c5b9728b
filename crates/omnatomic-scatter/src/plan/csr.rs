//! Items in order of bin: compressed sparse rows.

use crate::Error;
use crate::array::Indices;
use crate::error::{BadIndex, Checked};
use crate::problem::shapes::{bins_of_offsets, check_count};
use crate::reduce::MOST_IN_F32;
use crate::runtime::counting_sort::{self, GROUP};
use crate::runtime::memory::zeroed_vec;
use crate::runtime::parallel::{self, pieces};
use crate::runtime::prefetch::prefetch;
use crate::runtime::progress;
use omnatomic::Atomic;
use omnatomic::order::Relaxed;
use std::ops::Range;
use std::sync::OnceLock;

/// The most items that are reduced in one go. A longer bin is cut at each multiple of this.
pub(crate) const SEGMENT: usize = MOST_IN_F32;
/// The indices that are read at once.
const BLOCK: usize = 2048;

pub(crate) struct Csr {
    pub(crate) items: usize,
    /// Bin `b` has the slots from `offsets[b]` up to `offsets[b + 1]`.
    pub(crate) offsets: Vec<u32>,
    /// The item in each slot, or `None` if it is the slot's own number.
    pub(crate) order: Option<Vec<u32>>,
    /// The bins of more than [`SEGMENT`] items, in order.
    pub(crate) long_bins: Vec<u32>,
    by_item: OnceLock<ByItem>,
}

/// The index that a [`Csr`] stands for.
pub(crate) struct ByItem {
    /// The bin of each item, or 0 for a skipped one.
    pub(crate) bins: Vec<u32>,
    /// The items that take no part, in order.
    pub(crate) skipped: Vec<u32>,
}

impl Csr {
    fn new(items: usize, offsets: Vec<u32>, order: Option<Vec<u32>>) -> Self {
        debug_assert!(offsets.is_sorted() && offsets.last() <= Some(&(items as u32)));
        let is_long = |ends: &[u32]| (ends[1] - ends[0]) as usize > SEGMENT;
        let bins = (0..).zip(offsets.windows(2));
        Self {
            items,
            long_bins: bins
                .filter_map(|(bin, ends)| is_long(ends).then_some(bin))
                .collect(),
            offsets,
            order,
            by_item: OnceLock::new(),
        }
    }

    pub(super) fn from_offsets(given: &dyn Indices, items: usize) -> Result<Self, Error> {
        bins_of_offsets(given.len())?;
        check_count("items", items)?;
        let mut offsets = zeroed_vec(given.len())?;
        given.narrow(0..offsets.len(), 0, &mut offsets);
        if offsets.is_sorted() && offsets.last() <= Some(&(items as u32)) {
            return Ok(Self::new(items, offsets, None));
        }
        let least = |position: usize| position.checked_sub(1).map_or(0, |n| offsets[n] as usize);
        let is_bad = |&n: &usize| !(least(n)..=items).contains(&(offsets[n] as usize));
        let position = (0..offsets.len())
            .find(is_bad)
            .expect("one is out of place");
        Err(Error::BadOffset {
            position,
            value: given.value(position),
            least: least(position),
            items,
        })
    }

    /// A counting sort, in which each thread takes a stretch of the index with counts of its own.
    pub(super) fn sort(index: &dyn Indices, bins: usize) -> Result<Self, Error> {
        let items = index.len();
        check_count("items", items)?;
        check_count("bins", bins)?;
        if index.ignored().is_some() {
            index.check(bins)?;
        }
        // Ignored items go to one more bin, after the others.
        let keys = bins + usize::from(index.ignored().is_some());
        let threads = parallel::threads_for(items, keys.max(1 << 15));
        let stretches = || pieces(0..items, items.div_ceil(threads).max(1));
        let mut cursors = zeroed_vec::<u32>(threads * (bins + 1))?;
        let explain = |BadIndex| index.explain(bins);

        let tasks = stretches().zip(cursors.chunks_mut(bins + 1));
        let spans = parallel::map(threads, tasks, |(items, counts)| {
            let mut order = Order::default();
            each_block(index, items, bins, &mut |_, block| {
                order.see(block);
                counting_sort::count(block, &mut counts[..keys], |_| {})
            })?;
            Ok(order)
        });
        let sorted = Order::all(&spans.map_err(explain)?);

        let mut total = 0;
        for bin in 0..=bins {
            let counts = cursors[bin..].iter_mut().step_by(bins + 1);
            total = counting_sort::into_cursors(counts, total);
        }
        let offsets = cursors[..=bins].to_vec();
        if sorted {
            return Ok(Self::new(items, offsets, None));
        }

        let mut order = zeroed_vec::<u32>(items)?;
        let slots = Atomic::from_mut_slice(&mut order);
        let tasks = stretches().zip(cursors.chunks_mut(bins + 1));
        parallel::try_each(threads, tasks, |(items, cursors)| {
            each_block(index, items, bins, &mut |first, block| {
                place(block, first, &mut cursors[..keys], slots)
            })
        })
        .map_err(explain)?;
        order.truncate(offsets[bins] as usize);
        order.shrink_to_fit();
        Ok(Self::new(items, offsets, Some(order)))
    }

    /// The slots of some bins.
    pub(crate) fn slots(&self, bins: Range<usize>) -> Range<usize> {
        self.offsets[bins.start] as usize..self.offsets[bins.end] as usize
    }

    /// The slots of all bins.
    pub(crate) fn all_slots(&self) -> Range<usize> {
        self.slots(0..self.offsets.len() - 1)
    }

    pub(crate) fn item(&self, slot: usize) -> usize {
        self.order
            .as_ref()
            .map_or(slot, |order| order[slot] as usize)
    }

    /// Made on first use.
    pub(crate) fn by_item(&self) -> Result<&ByItem, Error> {
        if let Some(by_item) = self.by_item.get() {
            return Ok(by_item);
        }
        // One more than the bin at first, so that 0 shows a skipped item.
        let (mut bins, mut skipped) = (zeroed_vec::<u32>(self.items)?, Vec::new());
        for bin in 1..self.offsets.len() {
            for slot in self.slots(bin - 1..bin) {
                if slot % BLOCK == 0 {
                    parallel::checkpoint();
                }
                bins[self.item(slot)] = bin as u32;
            }
        }
        for (item, bin) in (0..).zip(&mut bins) {
            match bin.checked_sub(1) {
                Some(less) => *bin = less,
                None => skipped.push(item),
            }
        }
        skipped.shrink_to_fit();
        Ok(self.by_item.get_or_init(|| ByItem { bins, skipped }))
    }

    pub(super) fn bytes(&self) -> usize {
        let by_item = self
            .by_item
            .get()
            .map_or(0, |by| by.bins.len() + by.skipped.len());
        let order = self.order.as_ref().map_or(0, Vec::len);
        4 * (self.offsets.len() + order + self.long_bins.len() + by_item)
    }
}

/// Gives `each` the first item and the bins of each block. A bad or ignored index is `bins` or more.
fn each_block(
    index: &dyn Indices,
    items: Range<usize>,
    bins: usize,
    each: &mut dyn FnMut(usize, &[u32]) -> Checked,
) -> Checked {
    let mut buffer = Vec::new();
    let mut blocks = pieces(items, BLOCK).inspect(|items| {
        parallel::checkpoint();
        progress::advance(items.len());
    });
    blocks.try_for_each(|items| match index.as_u32() {
        Some(index) => each(items.start, &index[items]),
        None => {
            buffer.resize(items.len(), 0);
            index.narrow(items.clone(), 0, &mut buffer);
            buffer
                .iter_mut()
                .for_each(|bin| *bin = (*bin).min(bins as u32));
            each(items.start, &buffer)
        }
    })
}

/// Writes the items from `first` on to their slots.
fn place(block: &[u32], first: usize, cursors: &mut [u32], slots: &[Atomic<u32>]) -> Checked {
    // Slots are found first, and their lines asked for, so that no write waits for memory.
    let mut found = [0; BLOCK];
    let cursors_start = cursors.as_ptr();
    let ahead = |position: usize| {
        let later = block.iter().skip(position + 4 * GROUP).take(GROUP);
        later.for_each(|&bin| prefetch(cursors_start.wrapping_add(bin as usize)));
    };
    counting_sort::place(block, cursors, ahead, |position, slot| {
        prefetch(slots.as_ptr().wrapping_add(slot));
        found[position % BLOCK] = slot as u32;
        Some(())
    })?;
    for (item, &slot) in (first as u32..).zip(&found[..block.len()]) {
        slots
            .get(slot as usize)
            .ok_or(BadIndex)?
            .store(item, Relaxed);
    }
    Ok(())
}

/// Whether a stretch of the index is in order already.
#[derive(Default)]
struct Order {
    /// Its first and last bin.
    ends: Option<[u32; 2]>,
    broken: bool,
}

impl Order {
    fn see(&mut self, block: &[u32]) {
        let [first, last] = self.ends.unwrap_or([block[0]; 2]);
        self.broken = self.broken || last > block[0] || !block.is_sorted();
        self.ends = Some([first, block[block.len() - 1]]);
    }

    fn all(stretches: &[Self]) -> bool {
        let ends = stretches.iter().flat_map(|stretch| stretch.ends).flatten();
        !stretches.iter().any(|stretch| stretch.broken) && ends.is_sorted()
    }
}
