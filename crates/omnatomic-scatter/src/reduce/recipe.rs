//! How a value becomes cells, and how a bin's cells become its result.

use super::monoid::Monoid;
use crate::Initial;
use bytemuck::Pod;

/// The accumulator of a recipe.
pub(crate) type Cell<R> = <<R as Recipe>::Op as Monoid>::Cell;

/// What a recipe must be told about each bin, beside its cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Needs {
    Nothing,
    /// Whether it received anything.
    Presence,
    /// How many items it received.
    Count,
}

/// One reduction of one type of value.
pub(crate) trait Recipe: Copy + Send + Sync + 'static {
    type In: Pod + Send + Sync;
    type Out: Pod + Send + Sync;
    type Op: Monoid<Cell: Pod> + Default + Send;

    /// Whether [`Self::encode`] asks for positions.
    const POSITIONAL: bool = false;
    /// Whether combining two cells is cheap enough to do for every value. If not, the values of a
    /// bin are better brought together by a plan, and reduced in several passes.
    const CHEAP: bool = true;
    /// Whether encoding and decoding gain enough from the widest vectors to be compiled for them.
    const WIDEST: bool = false;

    /// Whether a result may not [fit](Self::fits) its type.
    const MAY_OVERFLOW: bool = false;

    /// The cells that one value becomes.
    #[inline(always)]
    fn lanes(&self) -> usize {
        1
    }

    fn needs(&self, initial: Initial) -> Needs;

    /// The values themselves, where they already are their cells.
    fn as_cells<'a>(&self, _values: &'a [Self::In]) -> Option<&'a [Cell<Self>]> {
        None
    }

    /// The values themselves, where they are `f32` and the operation can [widen](Monoid::widen) them.
    fn as_singles<'a>(&self, _values: &'a [Self::In]) -> Option<&'a [f32]> {
        None
    }

    /// Writes `lanes` cells for each value. `position` gives the item that the nth value is from.
    fn encode(
        &self,
        values: &[Self::In],
        position: impl Fn(usize) -> usize,
        cells: &mut [Cell<Self>],
    );

    /// The result of `lanes` cells, to which `own` is still to be added. `count` includes `own`,
    /// and is right only if the recipe needs it. `None` says that the cells show an empty bin.
    fn decode(&self, cells: &[Cell<Self>], own: Option<Self::Out>, count: u64)
    -> Option<Self::Out>;

    /// Whether [`Self::decode`] gives the true result.
    fn fits(&self, _cells: &[Cell<Self>], _own: Option<Self::Out>) -> bool {
        true
    }

    /// A faster way to decode many bins that have no initial value, if it returns `true`.
    #[inline(always)]
    fn decode_all(&self, _cells: &[Cell<Self>], _out: &mut [Self::Out]) -> bool {
        false
    }

    /// What an empty bin holds when there is no initial value.
    #[inline(always)]
    fn empty(&self) -> Self::Out {
        bytemuck::Zeroable::zeroed()
    }

    /// What is written to a bin that receives nothing, on every device. `None` keeps what it held.
    #[inline(always)]
    fn if_empty(&self, initial: Initial) -> Option<Self::Out> {
        match initial {
            Initial::Ignore => Some(self.empty()),
            Initial::Include | Initial::Exclude => None,
        }
    }

    /// The new value of an output element that held `old`. `received` is the bin's count, or
    /// whatever [`Self::needs`] allows in its place: 0 or 1 for presence, 1 for nothing.
    #[inline(always)]
    fn finish(
        &self,
        cells: &[Cell<Self>],
        received: u64,
        initial: Initial,
        old: Self::Out,
    ) -> Self::Out {
        let own = (initial == Initial::Include).then_some(old);
        let empty = self.if_empty(initial).unwrap_or(old);
        if received == 0 {
            return empty;
        }
        self.decode(cells, own, received + u64::from(own.is_some()))
            .unwrap_or(empty)
    }
}
