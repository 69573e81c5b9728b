//! A row of the report: what the suite runs, one after another.

use omnatomic_check_kernels::Build;
use omnatomic_launch::{Device, Result};

use crate::status::Status;

/// Each test of a row, with how it went.
pub(crate) type Findings = Vec<(&'static str, Status)>;

/// The tests of one subject.
pub(crate) trait Row {
    fn subject(&self) -> &str;
    fn run(&self, device: &Device, builds: &[Build]) -> Result<Findings>;
}

/// Adds a finding, or merges it with an earlier one of the same test.
pub(crate) fn note(findings: &mut Findings, test: &'static str, status: Status) {
    match findings.iter_mut().rfind(|finding| finding.0 == test) {
        Some((_, earlier)) => earlier.merge(status),
        None => findings.push((test, status)),
    }
}
