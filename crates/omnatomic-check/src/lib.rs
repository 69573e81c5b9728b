//! The conformance suite: runs `omnatomic`'s atomics on a device, and compares each result with an
//! oracle that shares no code with them.
//!
//! ```
//! use omnatomic_check::Suite;
//! use omnatomic_launch::Device;
//!
//! let report = Suite::new(&Device::open("cpu")?).only("i64").run();
//! assert!(report.passed, "{report}");
//! # Ok::<(), omnatomic_launch::Error>(())
//! ```

mod cells;
mod exact;
mod oracle;
mod ordering;
mod report;
mod wire;

use omnatomic_kernels::conformance::{BUILDS, Build, GROUP};
use omnatomic_launch::{Binding, Device, Entry, Error, Image, Kernel, Result, Target};

pub use report::{Check, Report, Status};

/// A run of the suite on one device.
pub struct Suite<'a> {
    device: &'a Device,
    builds: &'a [Build],
    jobs: Vec<Job>,
}

/// Each test of a job, with how it went.
type Findings = Vec<(&'static str, Status)>;

/// The tests that one kernel serves.
struct Job {
    subject: String,
    entry: Entry,
    tests: Vec<&'static str>,
    /// Why a kind of device has no such kernel.
    absent: Option<&'static str>,
    run: Box<Runner>,
}

type Runner = dyn Fn(&Rig) -> Result<Findings>;

/// A kernel, ready on its device.
struct Rig<'a> {
    device: &'a Device,
    kernel: Kernel,
    /// `None` on the CPU.
    build: Option<Build>,
}

impl Rig<'_> {
    /// Runs whole workgroups. Every conformance kernel takes one word as its parameter.
    fn launch(&self, invocations: usize, parameter: u32, buffers: &[Binding]) -> Result<()> {
        // SAFETY: the kernels view their buffers as plain words or as cells valid for what each test
        // writes there, no buffer is bound twice, and every invocation has an outcome to fill.
        unsafe {
            self.kernel
                .launch(invocations as u32 / GROUP, &parameter, buffers)
        }
        .map(drop)
    }

    /// How many invocations contend. An imitated GPU is slow, and interleaves even a few.
    fn crowd(&self) -> usize {
        GROUP as usize * if self.device.info().emulated { 2 } else { 16 }
    }
}

impl<'a> Suite<'a> {
    /// The whole suite, on the kernels that this crate was built with.
    pub fn new(device: &'a Device) -> Self {
        let target = &device.info().target;
        let jobs = [cells::jobs, ordering::jobs, exact::jobs]
            .into_iter()
            .flat_map(|jobs| jobs(target));
        Self {
            device,
            builds: BUILDS,
            jobs: jobs.collect(),
        }
    }

    /// Keeps the subjects whose name contains `text`.
    #[must_use]
    pub fn only(mut self, text: &str) -> Self {
        self.jobs.retain(|job| job.subject.contains(text));
        self
    }

    /// Runs these builds of the kernels on a GPU, in place of all the committed ones. It serves the
    /// tests, which break them on purpose.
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
        self.jobs.len()
    }

    /// Runs it. A kernel that outlasts the device's time-out fails, and ends the run.
    pub fn run(&self) -> Report {
        self.run_with(|_| {})
    }

    /// Runs it, naming each subject as it starts.
    pub fn run_with(&self, mut progress: impl FnMut(&str)) -> Report {
        let mut checks = Vec::new();
        for job in &self.jobs {
            progress(&job.subject);
            let mut findings = Findings::new();
            let outcome = self.run_job(job, &mut findings);
            let hung = matches!(outcome, Err((_, Error::TimedOut(_) | Error::Lost)));
            if let Err((image, error)) = outcome {
                let status = match error {
                    Error::Unsupported(reason) => Status::Unsupported { reason },
                    _ if hung => Status::failed(format!(
                        "{} in {image}: {error}. Later checks did not run",
                        job.entry.name
                    )),
                    _ => Status::failed(format!("{} in {image}: {error}", job.entry.name)),
                };
                findings = job
                    .tests
                    .iter()
                    .map(|&test| (test, status.clone()))
                    .collect();
            }
            checks.extend(findings.into_iter().map(|(test, status)| Check {
                subject: job.subject.clone(),
                test,
                status,
            }));
            if hung {
                break;
            }
        }
        let info = self.device.info();
        let mut report = Report {
            device: info.id.clone(),
            name: info.name.clone(),
            passed: false,
            checks,
        };
        report.passed = report.failures().count() == 0;
        report
    }

    /// Runs every build of the kernel that the device can, not only the best.
    fn run_job(
        &self,
        job: &Job,
        findings: &mut Findings,
    ) -> std::result::Result<(), (&'a str, Error)> {
        if let Some(reason) = job.absent {
            return Err(("", Error::Unsupported(reason.into())));
        }
        let device = self.device;
        // SAFETY: the job's entry and the builds come from the same kernels.
        let prepare = |images: &[Image]| unsafe { device.kernel(images, job.entry) };
        let builds: Vec<Option<Build>> = match device.info().target {
            Target::Cpu => vec![None],
            _ => self.builds.iter().copied().map(Some).collect(),
        };
        for build in builds {
            let name = build.map_or("the CPU build", |build| build.name);
            let results = match prepare(build.map(|build| build.image).as_slice()) {
                Err(Error::Unsupported(_)) => continue,
                kernel => kernel.and_then(|kernel| {
                    (job.run)(&Rig {
                        device,
                        kernel,
                        build,
                    })
                }),
            };
            for (test, mut status) in results.map_err(|error| (name, error))? {
                if let Status::Failed { reason } = &mut status {
                    *reason = format!("{test}, in {name}: {reason}");
                }
                note(findings, test, status);
            }
        }
        if findings.is_empty() {
            // Offered them all, the device says what it lacks.
            let all: Vec<Image> = self.builds.iter().map(|build| build.image).collect();
            prepare(&all).map_err(|error| ("", error))?;
        }
        Ok(())
    }
}

fn note(findings: &mut Findings, test: &'static str, status: Status) {
    match findings.iter_mut().rfind(|finding| finding.0 == test) {
        Some((_, earlier)) => earlier.merge(status),
        None => findings.push((test, status)),
    }
}
