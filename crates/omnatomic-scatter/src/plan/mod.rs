//! What depends on the index alone: checked, owned, counted and ordered.

mod csr;
mod edges;

pub(crate) use csr::{Csr, SEGMENT};

use crate::array::{IndexSlice, Indices, Rows, Used};
use crate::problem::shapes::{self, Extent, Planned};
use crate::{Element, Error, Index};
use edges::{Sources, Weights};
use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

/// An index that has been checked and sorted once, for many scatters.
///
/// A planned run takes one bin at a time, with its row in registers. It needs no atomics and no
/// table for each thread, and gives the same bits on any number of threads. With
/// [sources](Self::with_sources) it gathers the values as it goes, so a graph layer (an SpMM) never
/// makes a row for each edge.
///
/// ```
/// use omnatomic_scatter::{Options, Plan, Reduction};
///
/// let (sources, targets, weights) = ([0, 1, 1], [1, 0, 1], [0.5, 2.0, 1.0]);
/// let graph = Plan::new(&targets, 2)?.with_sources(&sources, 2)?.with_weights(&weights, 1)?;
///
/// let (features, mut out) = ([2.0, 4.0, 1.0, 3.0], [0.0; 4]);
/// graph.reduce(Reduction::Sum, &features, &mut out, &Options::new().width(2))?;
/// assert_eq!(out, [2.0, 6.0, 2.0, 5.0]);
/// # Ok::<(), omnatomic_scatter::Error>(())
/// ```
///
/// A plan owns its data, and clones share it. It holds fewer than 2^31 items, bins and rows.
#[derive(Clone)]
pub struct Plan {
    csr: Arc<Csr>,
    sources: Option<Arc<Sources>>,
    weights: Option<Arc<Weights>>,
    ignored: Option<i128>,
}

impl Plan {
    /// Item `i` goes to bin `index[i]`.
    ///
    /// # Errors
    /// An index names none of the bins, or there is more than a plan can hold.
    pub fn new<I: Index>(index: &[I], bins: usize) -> Result<Self, Error> {
        Self::of_index(&IndexSlice::new(index, None), bins)
    }

    /// Like [`new`](Self::new), but items whose index is `ignored` take no part.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    pub fn ignoring<I: Index>(index: &[I], bins: usize, ignored: I) -> Result<Self, Error> {
        Self::of_index(&IndexSlice::new(index, Some(ignored.value())), bins)
    }

    /// Bin `b` gets the items from `offsets[b]` up to `offsets[b + 1]`, as in a CSR matrix. Items
    /// before the first offset or from the last on take no part.
    ///
    /// # Errors
    /// There is no offset, one decreases or is past `items`, or there is more than a plan can hold.
    pub fn from_offsets<I: Index>(offsets: &[I], items: usize) -> Result<Self, Error> {
        Self::of_offsets(&IndexSlice::new(offsets, None), items)
    }

    /// The same bins, where item `i` takes row `sources[i]` of `rows` rows of values.
    ///
    /// # Errors
    /// There is not one source for each item, or that of an item that takes part names no row.
    pub fn with_sources<I: Index>(&self, sources: &[I], rows: usize) -> Result<Self, Error> {
        self.with_any_sources(&IndexSlice::new(sources, None), rows)
    }

    /// The same, with fixed weights kept in the plan's order. Each item has `heads` of them, and
    /// each scales an equal run of its columns. They have the values' type, or that of their parts.
    ///
    /// A product of floats is rounded to the output's type, or to `f32` in an inexact sum or mean of
    /// halves. For a variance it is an `f64`. One of integers has 64 bits.
    ///
    /// # Errors
    /// There are not `heads` weights for each item.
    pub fn with_weights<T: Element>(&self, weights: &[T], heads: usize) -> Result<Self, Error> {
        self.with_any_weights(self.weight_rows(weights, heads)?)
    }

    /// The plan that sends each item from its bin back to its source, for a backward pass. Items
    /// keep their positions and their fixed weights.
    ///
    /// # Errors
    /// The plan has no sources.
    pub fn transposed(&self) -> Result<Self, Error> {
        let sources = self.sources.as_ref().ok_or(shapes::NO_TRANSPOSE)?;
        let by_item = self.csr.by_item()?;
        let mut index = Cow::from(sources.by_item());
        for &item in &by_item.skipped {
            index.to_mut()[item as usize] = u32::MAX;
        }
        let plan = match by_item.skipped.is_empty() {
            true => Self::new(&index, sources.rows),
            false => Self::ignoring(&index, sources.rows, u32::MAX),
        };
        self.lend_weights_to(plan?.with_sources(&by_item.bins, self.bins())?)
    }

    /// The same plan, in which the items that `leaves` names take no part.
    pub(crate) fn without(&self, leaves: impl Fn(usize) -> bool) -> Result<Self, Error> {
        let by_item = self.csr.by_item()?;
        let mut index = by_item.bins.clone();
        let skipped = by_item.skipped.iter().map(|&item| item as usize);
        for item in skipped.chain((0..self.items()).filter(|&item| leaves(item))) {
            index[item] = u32::MAX;
        }
        let plan = Self::ignoring(&index, self.bins(), u32::MAX)?;
        self.lend_weights_to(match &self.sources {
            Some(sources) => plan.with_sources(sources.by_item(), sources.rows)?,
            None => plan,
        })
    }

    /// Gives another order of the same items this plan's weights, and its ignored index.
    fn lend_weights_to(&self, plan: Self) -> Result<Self, Error> {
        let weights = self
            .weights
            .as_ref()
            .map(|weights| weights.reordered(&self.csr, &plan.csr));
        Ok(Self {
            weights: weights.transpose()?.map(Arc::new),
            ignored: self.ignored,
            ..plan
        })
    }

    /// The number of items, with those that take no part.
    pub fn items(&self) -> usize {
        self.csr.items
    }

    /// The number of bins.
    pub fn bins(&self) -> usize {
        self.csr.offsets.len() - 1
    }

    /// The rows of values that a run takes: one for each item, unless the plan has sources.
    pub fn rows(&self) -> usize {
        self.sources
            .as_ref()
            .map_or(self.items(), |sources| sources.rows)
    }

    /// The number of items in each bin.
    pub fn counts(&self) -> impl ExactSizeIterator<Item = usize> {
        self.csr
            .offsets
            .windows(2)
            .map(|ends| (ends[1] - ends[0]) as usize)
    }

    /// The memory that it holds now, in bytes.
    pub fn bytes(&self) -> usize {
        let sources = self.sources.as_ref().map_or(0, |sources| sources.bytes());
        let weights = self.weights.as_ref().map_or(0, |weights| weights.bytes());
        self.csr.bytes() + sources + weights
    }
}

/// What the engines use. A *slot* is a place in the plan's order, in which each bin's items are
/// together and keep their own order.
impl Plan {
    fn of(csr: Csr, ignored: Option<i128>) -> Self {
        Self {
            csr: Arc::new(csr),
            sources: None,
            weights: None,
            ignored,
        }
    }

    pub(crate) fn of_index(index: &dyn Indices, bins: usize) -> Result<Self, Error> {
        Ok(Self::of(Csr::sort(index, bins)?, index.ignored()))
    }

    /// With `by_item`, every result is one for each item, so the plan need not have the empty bins.
    pub(crate) fn of_index_for(
        index: &dyn Indices,
        bins: usize,
        by_item: bool,
    ) -> Result<Self, Error> {
        if by_item && let Some(used) = Used::if_few(index, bins)? {
            let csr = Csr::sort(&used.index(), used.bins.len())?;
            return Ok(Self::of(csr, index.ignored()));
        }
        Self::of_index(index, bins)
    }

    pub(crate) fn of_offsets(offsets: &dyn Indices, items: usize) -> Result<Self, Error> {
        Ok(Self::of(Csr::from_offsets(offsets, items)?, None))
    }

    pub(crate) fn with_any_sources(
        &self,
        sources: &dyn Indices,
        rows: usize,
    ) -> Result<Self, Error> {
        Ok(Self {
            sources: Some(Arc::new(Sources::new(&self.csr, sources, rows)?)),
            ..self.clone()
        })
    }

    pub(crate) fn with_any_weights(&self, weights: Rows) -> Result<Self, Error> {
        Ok(Self {
            weights: Some(Arc::new(Weights::new(&self.csr, weights)?)),
            ..self.clone()
        })
    }

    /// A slice of weights, as a row for each item.
    pub(crate) fn weight_rows<'a, T: Element>(
        &self,
        weights: &'a [T],
        heads: usize,
    ) -> Result<Rows<'a>, Error> {
        let items = self.items();
        if heads == 0 || items.checked_mul(heads) != Some(weights.len()) {
            let expected = format!("{} for each of {items} items", heads.max(1));
            return Err(Error::shape("the weights", &[weights.len()], expected));
        }
        Ok(Rows::new(weights, [items, heads]))
    }

    /// For a plan whose index was rewritten: runs may still name the index that the caller ignored.
    pub(crate) fn having_ignored(self, ignored: Option<i128>) -> Self {
        Self { ignored, ..self }
    }

    pub(crate) fn check_ignored(&self, asked: Option<i128>) -> Result<(), Error> {
        shapes::check_ignored(asked, self.ignored)
    }

    #[cfg(feature = "gpu")]
    pub(crate) fn ignored(&self) -> Option<i128> {
        self.ignored
    }

    pub(crate) fn csr(&self) -> &Csr {
        &self.csr
    }

    /// The row of values that each slot takes, or `None` if it is the slot's own number. That of a
    /// bin's slot is below [`rows`](Self::rows), and unsafe code relies on it.
    pub(crate) fn rows_by_slot(&self) -> Option<&[u32]> {
        let sources = self.sources.as_ref().map(|sources| sources.by_slot());
        sources.or(self.csr.order.as_deref())
    }

    /// The row of values that each item takes, or `None` if it is the item's own number.
    pub(crate) fn rows_by_item(&self) -> Option<&[u32]> {
        self.sources.as_ref().map(|sources| sources.by_item())
    }

    /// The fixed weights of each slot.
    pub(crate) fn weights(&self) -> Option<Rows<'_>> {
        self.weights.as_ref().map(|weights| weights.rows())
    }

    /// The fixed weights of each item.
    pub(crate) fn weights_by_item(&self) -> Result<Option<Rows<'_>>, Error> {
        let weights = self.weights.as_ref();
        weights
            .map(|weights| weights.by_item(&self.csr))
            .transpose()
    }
}

impl Planned for Plan {
    fn extent(&self) -> Extent {
        Extent {
            items: self.items(),
            bins: self.bins(),
            rows: self.rows(),
            has_weights: self.weights.is_some(),
        }
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan")
            .field("items", &self.items())
            .field("bins", &self.bins())
            .field("rows", &self.rows())
            .finish_non_exhaustive()
    }
}
