//! The flags that `scatter` and `histogram` share.

use crate::array::{Array, Dtype};
use anyhow::{Result, ensure};
use bytesize::ByteSize;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use omnatomic_scatter::{Operation, Options};

#[derive(clap::Args)]
pub(crate) struct Settings {
    /// How the values in a bin are combined. Sums and products of integers and bool give int64, or uint64
    /// if unsigned, and their means give float64. Positions and counts are int64
    #[arg(long, default_value = "sum", value_name = "R", value_parser = operations())]
    pub(crate) reduce: Operation,
    /// Give the true sum or mean, rounded once: the same bits in any order, on any device
    #[arg(long)]
    exact: bool,
    /// What a bin that receives nothing holds
    #[arg(long, value_name = "X", allow_hyphen_values = true, value_parser = Fill::parse)]
    fill: Option<Fill>,
    /// Subtracted from the count by which var and std divide
    #[arg(
        long,
        default_value_t = 0.0,
        value_name = "N",
        allow_negative_numbers = true
    )]
    correction: f64,
    /// The most CPU threads to use [default: one a core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub(crate) threads: Option<u16>,
    /// Refuse a result larger than this
    #[arg(long, default_value = "4GiB", value_name = "SIZE")]
    output_limit: ByteSize,
    /// The most scratch memory to use [default: twice the result plus 64MiB]
    #[arg(long, value_name = "SIZE")]
    scratch_limit: Option<ByteSize>,
}

impl Settings {
    pub(crate) fn options(&self) -> Options {
        let options = Options::new().exact(self.exact).correction(self.correction);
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

    /// Refuses a result over the limit. `cause` is what sets its shape.
    pub(crate) fn check_size(&self, dtype: Dtype, shape: &[usize], cause: &str) -> Result<()> {
        let needed =
            ByteSize(Array::bytes_for(dtype, shape).map_or(u64::MAX, |bytes| bytes as u64));
        let limit = self.output_limit;
        ensure!(
            needed <= limit,
            "{cause} implies a result of {needed} or more, over the memory limit of {limit} (--output-limit)"
        );
        Ok(())
    }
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

fn operations() -> impl TypedValueParser<Value = Operation> {
    let value = |each: &Operation| {
        PossibleValue::new(each.name())
            .aliases(each.other_name())
            .help(each.summary())
    };
    PossibleValuesParser::new(Operation::ALL.iter().map(value))
        .try_map(|name| name.parse::<Operation>())
}
