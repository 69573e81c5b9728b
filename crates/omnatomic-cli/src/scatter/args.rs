//! The command line of `omnatomic scatter`.

use crate::engine::Operation;
use bytesize::ByteSize;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use omnatomic_scatter::{Arg, Initial, Options, Reduction, Strategy};
use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  omnatomic scatter --index i.npy --values v.npy --out sums.npy
  omnatomic scatter --index i.npy --values v.npy --out best.npy --reduce argmax --bins 1000
  omnatomic scatter --index i.npy --values v.npy --out total.npy --into total.npy --exact
  omnatomic scatter --index i.npy --values v.npy --out o.npy --device vulkan --repeat 9 --json";

/// Reduce the values that share an index, from and to .npy files
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The bin of each item: [n] or [n, 1] integers
    #[arg(long, value_name = "I.npy")]
    pub(super) index: PathBuf,
    /// The values of each item: [n] or [n, width] integers or floats
    #[arg(long, value_name = "V.npy")]
    pub(super) values: PathBuf,
    /// Where the result goes, whole or not at all
    #[arg(long, value_name = "O.npy")]
    pub(super) out: PathBuf,
    /// The number of bins [default: the rows of --into, or the greatest index plus one]
    #[arg(long, value_name = "N")]
    pub(super) bins: Option<usize>,
    /// Initial values. Without them, a bin that receives nothing holds 0, or -1 for a position
    #[arg(long, value_name = "INIT.npy")]
    pub(super) into: Option<PathBuf>,
    /// Keep an initial value only in a bin that receives nothing
    #[arg(long)]
    pub(super) exclude_self: bool,
    /// How the values in a bin are combined
    #[arg(long, value_enum, default_value_t, value_name = "R")]
    reduce: Reduce,
    /// Give the true sum or mean, rounded once: the same bits in any order, on any device
    #[arg(long)]
    exact: bool,
    /// Read 16-bit integer values as the bits of bfloat16, and write the result likewise
    #[arg(long)]
    pub(super) bf16: bool,
    /// cpu, vulkan[:N] or cuda[:N]
    #[arg(long, default_value = "cpu", value_name = "D")]
    pub(super) device: String,
    /// The most CPU threads to use [default: one a core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub(super) threads: Option<u16>,
    /// Override the strategy that is chosen from the data
    #[arg(long, default_value = "auto", value_name = "S", value_parser = strategies())]
    strategy: std::option::Option<Strategy>,
    /// Refuse a result larger than this
    #[arg(long, default_value = "4GiB", value_name = "SIZE")]
    pub(super) output_limit: ByteSize,
    /// The most scratch memory to use [default: twice the result plus 64MiB]
    #[arg(long, value_name = "SIZE")]
    scratch_limit: Option<ByteSize>,
    /// Run the reduction N times, and report the median time
    #[arg(long, default_value_t = 1, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub(super) repeat: u32,
    /// Print the report as one JSON object
    #[arg(long)]
    pub(super) json: bool,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Reduce {
    #[default]
    Sum,
    Prod,
    /// Rounds down for integers
    Mean,
    /// Skips NaN
    Min,
    /// Skips NaN
    Max,
    /// Propagates NaN
    Minimum,
    /// Propagates NaN
    Maximum,
    /// The lowest position of what min picks
    Argmin,
    /// The lowest position of what max picks
    Argmax,
}

fn strategies() -> impl TypedValueParser<Value = Option<Strategy>> {
    let gpu_only = || {
        Strategy::GPU
            .iter()
            .filter(|strategy| !Strategy::CPU.contains(strategy))
    };
    let all = move || Strategy::CPU.iter().chain(gpu_only()).copied();
    PossibleValuesParser::new(std::iter::once("auto").chain(all().map(Strategy::name)))
        .map(move |name| all().find(|strategy| strategy.name() == name))
}

impl Args {
    pub(super) fn operation(&self) -> Operation {
        match self.reduce {
            Reduce::Sum => Operation::Reduce(Reduction::Sum),
            Reduce::Prod => Operation::Reduce(Reduction::Prod),
            Reduce::Mean => Operation::Reduce(Reduction::Mean),
            Reduce::Min => Operation::Reduce(Reduction::Min),
            Reduce::Max => Operation::Reduce(Reduction::Max),
            Reduce::Minimum => Operation::Reduce(Reduction::Minimum),
            Reduce::Maximum => Operation::Reduce(Reduction::Maximum),
            Reduce::Argmin => Operation::Arg(Arg::Min),
            Reduce::Argmax => Operation::Arg(Arg::Max),
        }
    }

    pub(super) fn options(&self) -> Options {
        let initial = match (&self.into, self.exclude_self) {
            (None, _) => Initial::Ignore,
            (Some(_), false) => Initial::Include,
            (Some(_), true) => Initial::Exclude,
        };
        let options = Options::new()
            .initial(initial)
            .exact(self.exact)
            .strategy(self.strategy);
        match self.scratch_limit {
            Some(limit) => options.scratch_limit(limit.as_u64().try_into().unwrap_or(usize::MAX)),
            None => options,
        }
    }
}
