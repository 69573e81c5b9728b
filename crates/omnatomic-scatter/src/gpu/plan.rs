//! Chooses a strategy from a sample of the indices.
//!
//! Atomics on different addresses run in parallel, and those on one address in turn. So the plain
//! atomic is right until addresses repeat, and each other strategy removes one kind of repetition.
//! The thresholds are reasoned, not measured on hardware.

use crate::Strategy;
use omnatomic_kernels::scatter::{SAMPLE_RUN, tile_slots};
use omnatomic_launch::{Info, Target};
use std::collections::HashMap;

/// Below this many values, sampling takes longer than any contention would.
pub(super) const SMALL: usize = 1 << 15;

/// A tile pays for clearing and flushing itself once it takes this share of the atomics.
const TILE_SHARE: f64 = 0.2;

/// A bin that turns up in this many runs of the sample is busy throughout, not in one stretch.
const BUSY_RUNS: usize = 3;

/// One accumulation.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) bins: usize,
    pub(super) width: usize,
    /// The cells of one output element, and how many of them a value changes.
    pub(super) lanes: usize,
    pub(super) touched: usize,
    pub(super) cell_bytes: usize,
    /// Whether the vector kernel applies.
    pub(super) vectors: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Plan {
    pub(super) strategy: Strategy,
    /// Whether lanes combine first, which a tile may want as well.
    pub(super) aggregate: bool,
}

impl Plan {
    /// The best strategy that needs no tile.
    pub(super) fn untiled(self) -> Self {
        Self {
            strategy: if self.aggregate {
                Strategy::Subgroup
            } else {
                Strategy::Atomics
            },
            ..self
        }
    }
}

/// `sample` holds runs of neighbouring bins, and is empty for a small input.
pub(super) fn choose(
    forced: Option<Strategy>,
    sample: &[u32],
    shape: Shape,
    device: &Info,
) -> Plan {
    let aggregate = neighbours_repeat(sample, device.limits.subgroup_size as usize / shape.width);
    let native_vectors = matches!(
        device.target,
        Target::Ptx {
            sm: 90..,
            version: 81..
        }
    );
    let strategy = match forced {
        Some(Strategy::Vector) if !shape.vectors => Strategy::Atomics,
        Some(strategy) => strategy,
        None if tile_share(sample, shape) >= TILE_SHARE => Strategy::Tiles,
        None if aggregate => Strategy::Subgroup,
        None if shape.vectors && native_vectors => Strategy::Vector,
        None => Strategy::Atomics,
    };
    Plan {
        strategy,
        aggregate: strategy == Strategy::Subgroup || (strategy == Strategy::Tiles && aggregate),
    }
}

/// Whether combining the `items` of a subgroup would at least halve its atomics.
fn neighbours_repeat(sample: &[u32], items: usize) -> bool {
    if sample.is_empty() || items < 2 {
        return false;
    }
    let groups = sample
        .chunks(SAMPLE_RUN as usize)
        .flat_map(|run| run.chunks(items));
    2 * groups.map(|group| distinct(group).count()).sum::<usize>() <= sample.len()
}

fn distinct(bins: &[u32]) -> impl Iterator<Item = u32> {
    (0..bins.len())
        .filter(|&n| !bins[..n].contains(&bins[n]))
        .map(|n| bins[n])
}

/// The share of the items that a tile would absorb.
fn tile_share(sample: &[u32], shape: Shape) -> f64 {
    let slots = tile_slots(shape.cell_bytes);
    if sample.is_empty() {
        return 0.0;
    } else if shape
        .bins
        .saturating_mul(shape.width)
        .saturating_mul(shape.lanes)
        <= slots
    {
        return 1.0;
    }
    let mut runs = HashMap::<u32, usize>::new();
    for bin in sample.chunks(SAMPLE_RUN as usize).flat_map(distinct) {
        *runs.entry(bin).or_default() += 1;
    }
    let mut hits = HashMap::<u32, usize>::new();
    for &bin in sample.iter().filter(|bin| runs[bin] >= BUSY_RUNS) {
        *hits.entry(bin).or_default() += 1;
    }
    let mut hits: Vec<_> = hits.into_values().collect();
    hits.sort_unstable();
    // Bins that are not busy take slots too: allow them half.
    let rows = slots / 2 / (shape.width * shape.touched);
    hits.iter().rev().take(rows).sum::<usize>() as f64 / sample.len() as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(sm: u32, bins: usize, width: usize, bin: impl Fn(u32) -> u32) -> (Strategy, bool) {
        let shape = Shape {
            bins,
            width,
            lanes: 1,
            touched: 1,
            cell_bytes: 4,
            vectors: width.is_multiple_of(4),
        };
        let device = Info::new("card", "card", Target::Ptx { sm, version: 83 });
        let plan = choose(
            None,
            &(0..1024).map(bin).collect::<Vec<_>>(),
            shape,
            &device,
        );
        (plan.strategy, plan.aggregate)
    }

    #[test]
    fn each_kind_of_contention_gets_its_remedy() {
        let spread = |n: u32| n.wrapping_mul(0x9e37_79b1) >> 12;
        assert_eq!(plan(90, 1 << 20, 1, spread), (Strategy::Atomics, false));
        assert_eq!(plan(90, 1 << 20, 1, |n| n / 16), (Strategy::Subgroup, true));
        assert_eq!(
            plan(90, 256, 1, |n| spread(n) % 256),
            (Strategy::Tiles, false)
        );
        assert_eq!(
            plan(90, 1 << 20, 1, |n| if n % 10 == 0 { spread(n) } else { 7 }),
            (Strategy::Tiles, true)
        );
        assert_eq!(
            plan(90, 1 << 20, 1, |n| if n % 3 == 0 {
                n % 40
            } else {
                spread(n)
            }),
            (Strategy::Tiles, false)
        );
        assert_eq!(plan(90, 1 << 20, 64, spread), (Strategy::Vector, false));
        assert_eq!(plan(80, 1 << 20, 64, spread), (Strategy::Atomics, false));
    }
}
