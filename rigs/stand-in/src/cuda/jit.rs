//! Which PTX a driver and its chip accept.

use crate::refusal::{Refusal, Result, require};
use crate::settings::{SETTINGS, miscompile, trace};

/// Each CUDA release that brought a PTX version, from the release history in the PTX ISA.
#[rustfmt::skip]
const RELEASES: &[(u32, u32)] = &[
    (10020, 65), (11000, 70), (11010, 71), (11020, 72), (11030, 73), (11040, 74), (11050, 75),
    (11060, 76), (11070, 77), (11080, 78), (12000, 80), (12010, 81), (12020, 82), (12030, 83),
    (12040, 84), (12050, 85), (12070, 86), (12080, 87), (12090, 88), (13000, 90), (13010, 91),
    (13020, 92),
];

/// The digits that follow a directive: 83 for `.version 8.3`, and 90 for `.target sm_90`.
fn number_after(directive: &str, ptx: &str) -> Result<u32> {
    let digits = |rest: &str| {
        let word = rest.split_whitespace().next()?;
        word.replace(|c: char| !c.is_ascii_digit(), "").parse().ok()
    };
    ptx.lines()
        .find_map(|line| digits(line.trim_start().strip_prefix(directive)?))
        .ok_or_else(|| Refusal::BadCode(format!("missing {directive} directive")))
}

/// The text to run. It is leaked, as the interpreter borrows it for good.
pub(super) fn accept(ptx: &str) -> Result<&'static str> {
    let version = number_after(".version", ptx)?;
    let reads = |&(cuda, newest): &(u32, u32)| cuda <= SETTINGS.cuda && version <= newest;
    require(RELEASES.iter().any(reads), Refusal::CodeTooNew)?;
    let (target, chip) = (number_after(".target", ptx)?, SETTINGS.sm);
    let log = format!("the .target sm_{target} is higher than the chip's sm_{chip}");
    require(target <= chip, Refusal::BadCode(log))?;
    trace(format_args!("loaded sm_{target}"));
    Ok(miscompile(ptx).leak())
}
