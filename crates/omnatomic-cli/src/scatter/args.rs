//! The command line of `omnatomic scatter`.

use bytesize::ByteSize;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use omnatomic_scatter::gpu::Tuning;
use omnatomic_scatter::{Arg, Initial, Operation, Options, Reduction, Strategy};
use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  omnatomic scatter --index i.npy --values v.npy --out sums.npy
  omnatomic scatter --index i.npy --values v.npy --out best.npy --reduce argmax --bins 1000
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
    /// Where the result goes, whole or not at all. It may be no input but --into. For any file, - is standard input or output
    #[arg(long, value_name = "O.npy")]
    pub(super) out: PathBuf,
    /// The number of bins [default: the rows of --into, or the greatest index plus one]
    #[arg(long, value_name = "N")]
    pub(super) bins: Option<usize>,
    /// Initial values, of the values' dtype or a wider one, which the result then has. Without them, a
    /// bin that receives nothing holds 0, or -1 for a position
    #[arg(long, value_name = "INIT.npy")]
    pub(super) into: Option<PathBuf>,
    /// Keep an initial value only in a bin that receives nothing
    #[arg(long)]
    pub(super) exclude_self: bool,
    /// Leave out the items that have this index
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub(super) ignore_index: Option<i128>,
    /// What a bin that receives nothing holds
    #[arg(long, value_name = "X", allow_hyphen_values = true, conflicts_with = "into", value_parser = Fill::parse)]
    fill: Option<Fill>,
    /// Subtracted from the count by which var and std divide
    #[arg(
        long,
        default_value_t = 0.0,
        value_name = "N",
        allow_negative_numbers = true
    )]
    correction: f64,
    /// Make a plan first, weights included, and time it by itself
    #[arg(long)]
    pub(super) plan: bool,
    /// How the values in a bin are combined
    #[arg(long, value_enum, default_value_t, value_name = "R")]
    reduce: Reduce,
    /// Give the true sum or mean, rounded once: the same bits in any order, on any device
    #[arg(long)]
    exact: bool,
    /// Read 16-bit integer values and weights as the bits of bfloat16, and write the result likewise
    #[arg(long)]
    pub(super) bf16: bool,
    /// cpu, vulkan[:N], cuda[:N] or hip[:N]
    #[arg(long, default_value = "cpu", value_name = "D")]
    pub(super) device: String,
    /// The most CPU threads to use [default: one a core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub(super) threads: Option<u16>,
    /// Override the strategy that is chosen from the data
    #[arg(long, default_value = "auto", value_name = "S", value_parser = strategies())]
    strategy: std::option::Option<Strategy>,
    /// On a GPU, the crossovers between strategies, as `omnatomic tune` prints them
    #[arg(long, value_name = "T")]
    pub(super) tuning: Option<Tuning>,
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
    /// Integers and bool give int64, or uint64 if unsigned
    Sum,
    /// With the dtype of a sum. An empty bin holds 1
    Prod,
    /// Integers and bool give float64. An integer --into rounds down
    Mean,
    /// Skips NaN. Of bool it is "all", and an empty bin holds true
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
    /// The items in each bin, as int64
    Count,
    /// See --correction
    Var,
    /// See --correction
    Std,
    /// An empty bin holds -inf
    Logsumexp,
    /// A result for each item
    Softmax,
}

/// Integers are kept as such, since a float cannot hold them all.
#[derive(Clone, Copy)]
enum Fill {
    Signed(i64),
    Unsigned(u64),
    Float(f64),
}

impl Fill {
    fn parse(text: &str) -> Result<Self, &'static str> {
        let truth = text.to_lowercase().parse::<bool>().ok().map(i64::from);
        let signed = truth
            .or(text.parse().ok())
            .filter(|_| text != "-0")
            .map(Self::Signed);
        let number = signed
            .or(text.parse().ok().map(Self::Unsigned))
            .or(text.parse().ok().map(Self::Float));
        number.ok_or("expected a number, inf, -inf, nan, true or false")
    }
}

fn strategies() -> impl TypedValueParser<Value = Option<Strategy>> {
    let gpu_only = || {
        Strategy::GPU
            .iter()
            .filter(|strategy| !Strategy::CPU.contains(strategy))
    };
    let all = move || {
        Strategy::CPU
            .iter()
            .chain(gpu_only())
            .copied()
            .chain([Strategy::Planned])
    };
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
            Reduce::Count => Operation::Count,
            Reduce::Var => Operation::Reduce(Reduction::Var),
            Reduce::Std => Operation::Reduce(Reduction::Std),
            Reduce::Logsumexp => Operation::Reduce(Reduction::LogSumExp),
            Reduce::Softmax => Operation::Softmax,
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
            .correction(self.correction)
            .strategy(self.strategy);
        let options = self
            .ignore_index
            .map_or(options, |index| options.ignore_index(index));
        let options = match self.fill {
            Some(Fill::Signed(value)) => options.fill(value),
            Some(Fill::Unsigned(value)) => options.fill(value),
            Some(Fill::Float(value)) => options.fill(value),
            None => options,
        };
        match self.scratch_limit {
            Some(limit) => options.scratch_limit(limit.as_u64().try_into().unwrap_or(usize::MAX)),
            None => options,
        }
    }
}
