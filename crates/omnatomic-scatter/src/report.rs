//! How a scatter was carried out.

/// A way to keep threads from losing each other's updates.
///
/// The choice changes the speed, and the order in which inexact float sums and products round.
/// It never changes what the result means.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString, strum::IntoStaticStr,
)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Strategy {
    /// One thread, one table.
    Serial,
    /// Several small tables a thread, used in turn so that updates to one bin overlap.
    Interleaved,
    /// One table a thread, merged at the end.
    Private,
    /// Each thread owns a range of bins and picks its items out of the whole input.
    Ownership,
    /// Items are first sorted into ranges of bins that fit the cache.
    Partition,
    /// For indices in or near order: each thread owns the bins of its stretch of the input.
    Runs,
    /// One shared table, updated atomically.
    Atomics,
    /// On a GPU: the lanes of a subgroup that share a bin combine first, and make one atomic.
    Subgroup,
    /// On a GPU: each workgroup gathers busy bins in its own memory, and flushes them once.
    Tiles,
    /// On a GPU: `f32` rows are added four columns at a time.
    Vector,
    /// Items are taken bin by bin, in the order of a [`Plan`](crate::Plan). Results have the same
    /// bits on any number of threads. Forcing it makes a plan for the one call.
    Planned,
}

impl Strategy {
    /// The strategies of the CPU that need no plan.
    pub const CPU: &[Self] = &[
        Self::Serial,
        Self::Interleaved,
        Self::Private,
        Self::Ownership,
        Self::Partition,
        Self::Runs,
        Self::Atomics,
    ];

    /// The strategies of a GPU.
    pub const GPU: &[Self] = &[Self::Atomics, Self::Subgroup, Self::Tiles, Self::Vector];

    /// The name in lower case, as the program spells it.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// What a scatter chose and used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The strategy that ran.
    pub strategy: Strategy,
    /// The threads that shared the work.
    pub threads: usize,
    /// The most scratch memory in use at once, in bytes.
    pub scratch_bytes: usize,
    /// The pieces in which the output was made, so as to stay within the scratch limit.
    pub passes: usize,
}

impl Report {
    /// A plain loop over the output.
    pub(crate) const DIRECT: Self = Self {
        strategy: Strategy::Serial,
        threads: 1,
        scratch_bytes: 0,
        passes: 1,
    };

    /// A planned run with nothing to share out.
    pub(crate) const PLANNED: Self = Self {
        strategy: Strategy::Planned,
        ..Self::DIRECT
    };
}
