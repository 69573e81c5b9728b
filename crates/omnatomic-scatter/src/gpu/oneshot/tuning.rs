//! The crossovers between strategies.

use crate::Error;
use std::fmt;
use std::str::FromStr;

/// Where one strategy gives way to another. The defaults are reasoned, not measured: `omnatomic tune`
/// times them on your card, and prints text that parses to this. `u32::MAX` stands for never.
///
/// ```
/// use omnatomic_scatter::gpu::Tuning;
///
/// let tuning: Tuning = "repeat_percent=75,least_values=4096".parse()?;
/// assert_eq!((tuning.repeat_percent, tuning.busy_percent), (75, Tuning::default().busy_percent));
/// assert_eq!(tuning.to_string().parse::<Tuning>()?, tuning);
/// assert!("repeat=75".parse::<Tuning>().is_err());
/// # Ok::<(), omnatomic_scatter::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tuning {
    /// Below this many values, each makes its own atomic.
    pub least_values: u32,
    /// Neighbours combine once this share of the items have the bin of the item before.
    pub repeat_percent: u32,
    /// Busy bins go through tiles once they have this share of the items between them.
    pub busy_percent: u32,
    /// So they do once the busiest alone has this share.
    pub hottest_percent: u32,
}

impl Tuning {
    fn fields(&mut self) -> [(&'static str, &mut u32); 4] {
        [
            ("least_values", &mut self.least_values),
            ("repeat_percent", &mut self.repeat_percent),
            ("busy_percent", &mut self.busy_percent),
            ("hottest_percent", &mut self.hottest_percent),
        ]
    }
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            least_values: 1 << 15,
            repeat_percent: 50,
            busy_percent: 20,
            hottest_percent: 1,
        }
    }
}

impl fmt::Display for Tuning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let settings = { *self }
            .fields()
            .map(|(name, value)| format!("{name}={value}"));
        f.pad(&settings.join(","))
    }
}

/// A field that is not named keeps its default.
impl FromStr for Tuning {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut tuning = Self::default();
        let mut set = |setting: &str| {
            let (name, value) = setting.split_once('=')?;
            let (_, field) = tuning.fields().into_iter().find(|field| field.0 == name)?;
            value.parse().ok().map(|value| *field = value)
        };
        text.split(',')
            .try_for_each(&mut set)
            .ok_or(Error::Unsupported(
                "a tuning is NAME=NUMBER with commas between, and the names are least_values, \
             repeat_percent, busy_percent and hottest_percent",
            ))?;
        Ok(tuning)
    }
}
