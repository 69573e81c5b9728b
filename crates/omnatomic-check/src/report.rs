//! The findings, and the table that shows them.

use std::fmt;

use omnatomic_check_kernels::Op;
use omnatomic_check_kernels::math::FUNCTIONS;
use omnatomic_launch::Info;
use serde::Serialize;

use crate::cells::MIXED;
use crate::scatter;
use crate::status::Status;

const LEGEND: &str = "\
ok*  passed, with a listed hardware exception
n/a  not on this device
.    the type has no such operation, or this kernel leaves it out";

/// What a run of the suite found on one device. `Display` gives the table.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The device, as `--device` names it.
    pub device: String,
    /// The maker's name for it.
    pub name: String,
    /// Whether no check failed, and at least one passed.
    pub passed: bool,
    /// Each check, in the order run. A lost device ends the list early.
    pub checks: Vec<Check>,
}

/// One test of one subject.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// A type and where it lies, such as `f32 shared`; a scatter, such as `scatter sum tiles`; or
    /// a group of scenarios.
    pub subject: String,
    /// An operation, a float function, a scatter's type of value, or the name of a scenario.
    pub test: &'static str,
    /// How it went.
    #[serde(flatten)]
    pub status: Status,
}

impl Report {
    pub(crate) fn new(device: &Info, checks: Vec<Check>) -> Self {
        let any = |wanted: fn(&Status) -> bool| checks.iter().any(|check| wanted(&check.status));
        Self {
            device: device.id.clone(),
            name: device.name.clone(),
            passed: any(|status| matches!(status, Status::Passed { .. }))
                && !any(|status| matches!(status, Status::Failed { .. })),
            checks,
        }
    }

    /// The checks that failed.
    pub fn failures(&self) -> impl Iterator<Item = &Check> {
        self.checks
            .iter()
            .filter(|check| matches!(check.status, Status::Failed { .. }))
    }
}

fn heading(test: &str) -> &str {
    match test {
        "compare_exchange" => "cas",
        "compare_exchange_weak" => "weak",
        "load" => "ld",
        "store" => "st",
        "swap" => "swp",
        "update" => "upd",
        "try_update" => "try",
        "minimum" => "mini",
        "maximum" => "maxi",
        "inc_mod" => "inc%",
        "dec_mod" => "dec%",
        MIXED => "mix",
        other => other,
    }
}

/// Groups by a key, in order of first appearance.
fn grouped<'a>(
    checks: impl Iterator<Item = &'a Check>,
    key: impl Fn(&'a Check) -> &'a str,
) -> Vec<(&'a str, Vec<&'a Check>)> {
    let mut groups: Vec<(&str, Vec<&Check>)> = Vec::new();
    for check in checks {
        match groups.iter_mut().find(|group| group.0 == key(check)) {
            Some(group) => group.1.push(check),
            None => groups.push((key(check), vec![check])),
        }
    }
    groups
}

/// Draws the checks whose test is one of `columns`, if there are any, with a row for each subject.
fn table(f: &mut fmt::Formatter<'_>, checks: &[Check], columns: &[&'static str]) -> fmt::Result {
    let shown = || checks.iter().filter(|check| columns.contains(&check.test));
    let Some(width) = shown().map(|check| check.subject.len()).max() else {
        return Ok(());
    };
    let least = shown()
        .map(|check| check.status.mark().len())
        .fold(3, usize::max);
    let mut row = |subject: &str, mark: &dyn Fn(&'static str) -> &'static str| {
        let marks: String = columns
            .iter()
            .map(|&test| format!(" {:1$}", mark(test), heading(test).len().max(least)))
            .collect();
        writeln!(f, "{subject:width$}{}", marks.trim_end())
    };
    row("", &heading)?;
    for (subject, checks) in grouped(shown(), |check| &check.subject) {
        row(subject, &|test| {
            checks
                .iter()
                .find(|check| check.test == test)
                .map_or(".", |check| check.status.mark())
        })?;
    }
    writeln!(f)
}

/// The checks of the float functions, turned so that each function has a row.
fn by_function(checks: &[Check]) -> Vec<Check> {
    let turned = |check: &Check| Check {
        subject: format!("math {}", check.test),
        test: if check.subject.ends_with("f32") {
            "f32"
        } else {
            "f64"
        },
        status: check.status.clone(),
    };
    let functions = checks
        .iter()
        .filter(|check| FUNCTIONS.contains(&check.test));
    functions.map(turned).collect()
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let operations: Vec<_> = Op::ALL
            .iter()
            .filter(|&&op| op != Op::RacyAdd)
            .map(|op| op.name())
            .chain([MIXED])
            .collect();
        let types = scatter::TYPES.map(|value| value.name);
        writeln!(f, "{}: {}\n", self.device, self.name)?;
        table(f, &self.checks, &operations)?;
        table(f, &self.checks, &types)?;
        table(f, &by_function(&self.checks), &["f32", "f64"])?;
        writeln!(f, "{LEGEND}\n")?;
        let scenarios = self
            .checks
            .iter()
            .filter(|check| !operations.contains(&check.test) && !types.contains(&check.test))
            .filter(|check| !FUNCTIONS.contains(&check.test));
        for check in scenarios {
            writeln!(
                f,
                "{:4} {}: {}",
                check.status.mark(),
                check.subject,
                check.test
            )?;
        }

        let explained = self
            .checks
            .iter()
            .filter(|check| check.status.reason().is_some());
        for (reason, checks) in
            grouped(explained, |check| check.status.reason().unwrap_or_default())
        {
            let subjects: Vec<_> = grouped(checks.iter().copied(), |check| &check.subject)
                .into_iter()
                .map(|group| group.0)
                .collect();
            writeln!(
                f,
                "\n{} {}\n    {reason}",
                checks[0].status.mark(),
                subjects.join(", ")
            )?;
        }
        let count = |marks: &[&str]| {
            self.checks
                .iter()
                .filter(|check| marks.contains(&check.status.mark()))
                .count()
        };
        let [passed, failed, absent, open] =
            [&["ok", "ok*"][..], &["FAIL"], &["n/a"], &["?"]].map(count);
        write!(
            f,
            "\n{passed} passed, {failed} failed, {absent} not on this device, {open} inconclusive"
        )
    }
}
