//! The conformance suite: runs `omnatomic`'s atomics, float functions and scatter on a device, and compares each
//! result with an oracle that shares no code with them.
//!
//! ```
//! use omnatomic_check::Suite;
//! use omnatomic_launch::Device;
//!
//! let report = Suite::new(&Device::open("cpu")?).only("i64").run();
//! assert!(report.passed, "{report}");
//! # Ok::<(), omnatomic_launch::Error>(())
//! ```

mod buffers;
mod cells;
mod exact;
mod job;
mod lanes;
mod math;
mod offsets;
mod oracle;
mod ordering;
mod report;
mod row;
mod scatter;
mod status;
mod waiting;
mod wire;

use job::{Job, Rig};
use omnatomic_check_kernels::{BUILDS, Build};
use omnatomic_launch::{Device, Error};
use row::{Findings, Row, note};

pub use report::{Check, Report};
pub use status::Status;

/// The test that fails, in place of all of its row's, when a device reports an error.
const RUNS: &str = "the device runs it";

/// A run of the suite on one device.
pub struct Suite<'a> {
    device: &'a Device,
    builds: &'a [Build],
    rows: Vec<Box<dyn Row>>,
}

impl<'a> Suite<'a> {
    /// The whole suite, on the kernels that this crate was built with.
    pub fn new(device: &'a Device) -> Self {
        let target = &device.info().target;
        let kernels = [
            cells::jobs,
            offsets::jobs,
            lanes::jobs,
            ordering::jobs,
            waiting::jobs,
            exact::jobs,
            buffers::jobs,
            math::jobs,
        ]
        .into_iter()
        .flat_map(|jobs| jobs(target))
        .map(|job| Box::new(job) as Box<dyn Row>);
        let scatters = scatter::rows(target)
            .into_iter()
            .map(|row| Box::new(row) as _);
        let defaults = scatter::defaults::rows(target)
            .into_iter()
            .map(|row| Box::new(row) as _);
        let fused = scatter::fused::rows().map(|row| Box::new(row) as _);
        Self {
            device,
            builds: BUILDS,
            rows: kernels
                .chain(scatters)
                .chain(defaults)
                .chain(fused)
                .collect(),
        }
    }

    /// Keeps the subjects whose name contains `text`.
    #[must_use]
    pub fn only(mut self, text: &str) -> Self {
        self.rows.retain(|row| row.subject().contains(text));
        self
    }

    /// Leaves out the subjects whose name contains `text`.
    #[must_use]
    pub fn skip(mut self, text: &str) -> Self {
        self.rows.retain(|row| !row.subject().contains(text));
        self
    }

    /// Runs these builds of the conformance kernels on a GPU, in place of all the committed ones. It
    /// serves the tests, which break them on purpose.
    ///
    /// # Safety
    /// Each is valid code with the committed kernels' signatures, and stays within its buffers.
    #[doc(hidden)]
    #[must_use]
    pub unsafe fn with_builds(self, builds: &'a [Build]) -> Self {
        Self { builds, ..self }
    }

    /// How many times [`run_with`](Self::run_with) reports progress.
    pub fn steps(&self) -> usize {
        self.rows.len()
    }

    /// Runs it. A time-out, a trap or a reset is one failure, and ends the run.
    pub fn run(&self) -> Report {
        self.run_with(|_| {})
    }

    /// Runs it, naming each subject as it starts.
    pub fn run_with(&self, mut progress: impl FnMut(&str)) -> Report {
        let mut checks = Vec::new();
        for row in &self.rows {
            progress(row.subject());
            let findings = row
                .run(self.device, self.builds)
                .unwrap_or_else(|error| vec![(RUNS, self.failure(&error))]);
            checks.extend(findings.into_iter().map(|(test, status)| Check {
                subject: row.subject().into(),
                test,
                status,
            }));
            if self.device.is_lost() {
                break;
            }
        }
        Report::new(self.device.info(), checks)
    }

    fn failure(&self, error: &Error) -> Status {
        if self.device.is_lost() {
            Status::failed(format!(
                "{error}. The device is lost, so later checks did not run"
            ))
        } else {
            Status::failed(error)
        }
    }
}
