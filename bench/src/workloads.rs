//! The list in `workloads.json`, and the generator of its indices. Python makes its graphs.

use anyhow::Result;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::{StandardNormal, Zipf};
use serde::Deserialize;
use std::iter;
use std::sync::LazyLock;

/// The parts of the list that Rust runs.
#[derive(Deserialize)]
pub struct List {
    /// The workloads of one-shot calls.
    pub indices: Vec<Workload>,
    /// The names of the kernels that repeat one atomic operation.
    pub cells: Vec<String>,
}

/// The one list.
pub static LIST: LazyLock<List> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../workloads.json")).expect("the list is valid")
});

/// An index, and a row of standard normal `f32` values for each item.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Workload {
    /// As `--workload` spells it.
    pub name: String,
    /// One line, for `--help` and the manual.
    pub about: String,
    /// The suites that run it.
    pub suites: Vec<String>,
    /// How its items fall into bins.
    pub pattern: Pattern,
    /// How many bins there are.
    pub bins: usize,
    /// The values of each item.
    pub width: usize,
    /// Of the index and then the values.
    pub seed: u64,
    /// A limit on the items that are asked for.
    pub most_items: Option<usize>,
    /// Whether it stands in for a real graph, which may be given instead.
    #[serde(default)]
    pub is_graph: bool,
}

/// How items fall into bins.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pattern {
    /// Any bin is as likely as another.
    Uniform,
    /// Uniform, and then sorted.
    Sorted,
    /// Nine in ten go to the first bin, and the rest to the others.
    Hot,
    /// Shuffled bins, each as likely as its rank to the power of minus this.
    Zipf(f64),
    /// Rising, but for a scatter of a thousand bins.
    Banded,
    /// Uniform in the first half, and one bin in the second.
    Changing,
    /// Runs of neighbours that share a bin.
    Runs {
        /// The items of a run.
        length: usize,
        /// The share of the runs that go to the first `hot_bins` bins. The rest are uniform.
        hot_percent: usize,
        /// At least one.
        hot_bins: u32,
    },
}

/// A stream of indices and values, which is the same on every machine.
pub struct Generator(Xoshiro256PlusPlus);

impl Generator {
    /// Starts the stream.
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    /// The bin of each item.
    pub fn index(&mut self, pattern: Pattern, items: usize, bins: usize) -> Result<Vec<u32>> {
        let rng = &mut self.0;
        let end = u32::try_from(bins)?;
        let each = |bin: &mut dyn FnMut(usize) -> u32| (0..items).map(bin).collect();
        Ok(match pattern {
            Pattern::Uniform => each(&mut |_| rng.random_range(..end)),
            Pattern::Sorted => {
                let mut index = self.index(Pattern::Uniform, items, bins)?;
                index.sort_unstable();
                index
            }
            Pattern::Hot => each(&mut |_| match rng.random_bool(0.9) || bins == 1 {
                true => 0,
                false => rng.random_range(1..end),
            }),
            Pattern::Zipf(exponent) => {
                let mut shuffled = Vec::from_iter(0..end);
                shuffled.shuffle(rng);
                let ranks = Zipf::new(bins as f64, exponent)?;
                each(&mut |_| shuffled[rng.sample(ranks) as usize - 1])
            }
            Pattern::Banded => each(&mut |item| {
                ((item * bins / items) as u32 + rng.random_range(..1000_u32)) % end
            }),
            Pattern::Changing => each(&mut |item| match item < items / 2 {
                true => rng.random_range(..end),
                false => 3 % end,
            }),
            Pattern::Runs {
                length,
                hot_percent,
                hot_bins,
            } => {
                let bin = || match rng.random_range(0..100) < hot_percent {
                    true => rng.random_range(..hot_bins),
                    false => rng.random_range(..end),
                };
                let runs = iter::repeat_with(bin).flat_map(|bin| iter::repeat_n(bin, length));
                runs.take(items).collect()
            }
        })
    }

    /// A standard normal value.
    pub fn normal(&mut self) -> f32 {
        self.0.sample::<f64, _>(StandardNormal) as f32
    }

    /// 1, 2 or 3. Millions of these add up exactly, in any order.
    pub fn small(&mut self) -> f32 {
        f32::from(self.0.random_range(1..=3_u8))
    }
}
