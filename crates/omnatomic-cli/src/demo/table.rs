//! The demo's tables of times.

use crate::output;
use omnatomic_benches::timing::Method;

pub(super) const METHOD: Method = Method::turns(5);

/// Prints a time, and its speed-up over the serial loop's.
pub(super) fn row(
    device: &str,
    method: &str,
    ms: f64,
    serial_ms: f64,
    note: &str,
) -> anyhow::Result<()> {
    let line = format!(
        "{device:10} {method:24} {ms:8.2} ms {:7.2}x  {note}",
        serial_ms / ms
    );
    output::line(line.trim_end())
}
