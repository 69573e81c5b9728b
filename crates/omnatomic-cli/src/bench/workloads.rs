//! The standard scatter workloads: standard normal `f32` values, from a seed.

use crate::array::{Array, Dtype, with_integer};
use crate::scatter;
use anyhow::{Context, Result};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::{StandardNormal, Zipf};
use std::path::Path;

/// The size of the social graph that `graph64` stands in for.
const GRAPH_NODES: usize = 37_700;
const GRAPH_EDGES: usize = 289_003;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Name {
    /// 17 bins, 90% of the items in one
    Hot,
    /// 256 bins, uniform
    Hist256,
    /// 2^20 bins, uniform
    #[value(name = "uniform1M")]
    Uniform1M,
    /// 2^26 bins, uniform
    #[value(name = "sparse64M")]
    Sparse64M,
    /// 2^20 shuffled bins, Zipf 1.2
    #[value(name = "zipf1M")]
    Zipf1M,
    /// 2^20 bins, uniform and sorted
    #[value(name = "sorted1M")]
    Sorted1M,
    /// Rows of 64 along the edges of a graph
    Graph64,
}

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let value = clap::ValueEnum::to_possible_value(self).expect("none is skipped");
        f.write_str(value.get_name())
    }
}

pub(super) struct Workload {
    pub(super) index: Array,
    pub(super) values: Array,
    pub(super) bins: usize,
}

impl Workload {
    /// `graph` holds the destination of each edge. Without it, a heavy-tailed graph is made up.
    pub(super) fn new(
        name: Name,
        items: usize,
        index_dtype: Dtype,
        graph: Option<&Path>,
    ) -> Result<Self> {
        let rng = &mut Xoshiro256PlusPlus::seed_from_u64(name as u64);
        let (bins, mut index) = match (name, graph) {
            (Name::Hot, _) => {
                let bin = |_| {
                    if rng.random_bool(0.9) {
                        0
                    } else {
                        rng.random_range(1..17)
                    }
                };
                (17, (0..items).map(bin).collect())
            }
            (Name::Hist256, _) => uniform(rng, items, 256),
            (Name::Uniform1M | Name::Sorted1M, _) => uniform(rng, items, 1 << 20),
            (Name::Sparse64M, _) => uniform(rng, items, 1 << 26),
            (Name::Zipf1M, _) => zipf(rng, items, 1 << 20, 1.2)?,
            (Name::Graph64, None) => zipf(rng, GRAPH_EDGES.min(items), GRAPH_NODES, 0.75)?,
            (Name::Graph64, Some(path)) => destinations(path)?,
        };
        if name == Name::Sorted1M {
            index.sort_unstable();
        }
        let shape = if name == Name::Graph64 {
            vec![index.len(), 64]
        } else {
            vec![index.len()]
        };
        let mut array = Array::zeros(index_dtype, &shape[..1])?;
        match index_dtype {
            Dtype::I32 => array.as_mut().copy_from_slice(&index),
            _ => array
                .as_mut()
                .iter_mut()
                .zip(index)
                .for_each(|(wide, bin)| *wide = i64::from(bin)),
        }
        let values = Array::from_fn(Dtype::F32, &shape, || {
            rng.sample::<f64, _>(StandardNormal) as f32
        })?;
        Ok(Self {
            index: array,
            values,
            bins,
        })
    }
}

fn uniform(rng: &mut Xoshiro256PlusPlus, items: usize, bins: usize) -> (usize, Vec<u32>) {
    (
        bins,
        (0..items)
            .map(|_| rng.random_range(..bins as u32))
            .collect(),
    )
}

fn zipf(
    rng: &mut Xoshiro256PlusPlus,
    items: usize,
    bins: usize,
    exponent: f64,
) -> Result<(usize, Vec<u32>)> {
    let mut shuffled: Vec<u32> = (0..bins as u32).collect();
    shuffled.shuffle(rng);
    let ranks = rng
        .sample_iter(Zipf::new(bins as f64, exponent)?)
        .take(items);
    Ok((
        bins,
        ranks.map(|rank| shuffled[rank as usize - 1]).collect(),
    ))
}

fn destinations(path: &Path) -> Result<(usize, Vec<u32>)> {
    fn narrow<I: Copy + Into<i128>>(index: &[I]) -> Vec<u32> {
        index.iter().map(|&node| node.into() as u32).collect()
    }
    let index = scatter::read_index(path, "the graph")?;
    let greatest = scatter::greatest(&index, None)?.filter(|greatest| greatest.1 < 1 << 22);
    let (_, greatest) = greatest.context("the graph must have an edge, and at most 2^22 nodes")?;
    let index = with_integer!(index.dtype, I => narrow::<I>(index.as_ref()), unreachable!("an index holds integers"));
    Ok((greatest as usize + 1, index))
}
