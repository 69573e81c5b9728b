//! The command line of `omnatomic scatter`.

use crate::destination::Destination;
use crate::settings::Settings;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use omnatomic_scatter::gpu::Tuning;
use omnatomic_scatter::{Initial, Options, Strategy};
use std::path::{Path, PathBuf};

const EXAMPLES: &str = "\
Examples:
  omnatomic scatter --index i.npy --values v.npy --out sums.npy
  omnatomic scatter --index i.npy --values v.npy --out best.npy --reduce argmax --bins 1000
  omnatomic scatter --index i.npy --reduce count --png counts.png
  omnatomic scatter --index i.npy --values v.npy --out total.npy --into total.npy --exact
  omnatomic scatter --index dst.npy --source src.npy --weights w.npy --values x.npy --out y.npy --plan
  omnatomic scatter --offsets p.npy --values v.npy --out o.npy --reduce std --correction 1 --dim 1
  omnatomic scatter --index i.npy --values v.npy --out o.npy --device vulkan --repeat 9 --json";

/// Reduce the values that share an index, from and to .npy files
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The bin of each item: [n] or [n, 1] integers, or more axes to broadcast against the values
    #[arg(long, value_name = "I.npy", required_unless_present = "offsets")]
    pub(super) index: Option<PathBuf>,
    /// In place of --index: where each bin's items start, and the last one's end
    #[arg(long, value_name = "P.npy", conflicts_with_all = ["index", "ignore_index"])]
    pub(super) offsets: Option<PathBuf>,
    /// The values of each item, of any rank. A count of an index needs none
    #[arg(long, value_name = "V.npy")]
    pub(super) values: Option<PathBuf>,
    /// Item i takes row S[i] of the values
    #[arg(long, value_name = "S.npy", requires = "values")]
    pub(super) source: Option<PathBuf>,
    /// Scale each item's values: [n], or [n, heads] for equal runs of columns
    #[arg(long, value_name = "W.npy", requires = "values")]
    pub(super) weights: Option<PathBuf>,
    /// The axis of the values along which the items lie; -1 is the last
    #[arg(
        long,
        default_value_t = 0,
        value_name = "D",
        allow_negative_numbers = true
    )]
    pub(super) dim: isize,
    #[command(flatten)]
    pub(super) destination: Destination,
    /// The number of bins [default: the rows of --into, or the greatest index plus one]
    #[arg(long, value_name = "N")]
    pub(super) bins: Option<usize>,
    /// Initial values, of the values' dtype or a wider one, which the result then has. Without them, a
    /// bin that receives nothing holds 0, but 1 for a product, true for a minimum of bool, -inf for logsumexp
    /// and -1 for a position
    #[arg(long, value_name = "INIT.npy", conflicts_with = "fill")]
    pub(super) into: Option<PathBuf>,
    /// Keep an initial value only in a bin that receives nothing
    #[arg(long)]
    pub(super) exclude_self: bool,
    /// Leave out the items that have this index
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub(super) ignore_index: Option<i128>,
    /// Make a plan first, weights included, and time it by itself
    #[arg(long)]
    pub(super) plan: bool,
    #[command(flatten)]
    pub(super) settings: Settings,
    /// Read 16-bit integer values and weights as the bits of bfloat16, and write the result likewise
    #[arg(long)]
    pub(super) bf16: bool,
    /// cpu, vulkan[:N], cuda[:N] or hip[:N]
    #[arg(long, default_value = "cpu", value_name = "D")]
    pub(super) device: String,
    /// Override the strategy that is chosen from the data
    #[arg(long, default_value = "auto", value_name = "S", value_parser = strategies())]
    strategy: std::option::Option<Strategy>,
    /// On a GPU, the crossovers between strategies, as `omnatomic tune` prints them
    #[arg(long, value_name = "T")]
    pub(super) tuning: Option<Tuning>,
    /// Run the reduction N times, and report the median time. The inputs are then read into memory first
    #[arg(long, default_value_t = 1, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub(super) repeat: u32,
}

fn strategies() -> impl TypedValueParser<Value = Option<Strategy>> {
    let gpu_only = Strategy::GPU
        .iter()
        .filter(|each| !Strategy::CPU.contains(each));
    let all = Strategy::CPU
        .iter()
        .chain(gpu_only)
        .chain([&Strategy::Planned]);
    let names = std::iter::once("auto").chain(all.map(|each| each.name()));
    PossibleValuesParser::new(names).map(|name| name.parse().ok())
}

impl Args {
    pub(super) fn options(&self) -> Options {
        let initial = match (&self.into, self.exclude_self) {
            (None, _) => Initial::Ignore,
            (Some(_), false) => Initial::Include,
            (Some(_), true) => Initial::Exclude,
        };
        let options = self
            .settings
            .options()
            .initial(initial)
            .strategy(self.strategy);
        self.ignore_index
            .map_or(options, |index| options.ignore_index(index))
    }

    /// Each input, after its flag.
    pub(super) fn paths(&self) -> impl Iterator<Item = (&str, &Path)> {
        let all = [
            ("--index", &self.index),
            ("--offsets", &self.offsets),
            ("--values", &self.values),
            ("--source", &self.source),
            ("--weights", &self.weights),
            ("--into", &self.into),
        ];
        all.into_iter()
            .filter_map(|(flag, path)| Some((flag, path.as_deref()?)))
    }
}
