//! The rows that one conformance kernel serves, in every build that a device can load.

use omnatomic_check_kernels::{Build, GROUP};
use omnatomic_launch::{Binding, Checks, Device, Entry, Error, Image, Kernel, Result, Target};

use crate::{Findings, Row, Status, note};

/// The most invocations in a launch. Were each to take its turn alone, for 20 µs, the launch would
/// still end well before the two seconds after which Windows resets a GPU.
pub(crate) const MAX_INVOCATIONS: usize = 1 << 15;

/// The tests that one kernel serves.
pub(crate) struct Job {
    pub subject: String,
    pub entry: Entry,
    pub tests: Vec<&'static str>,
    /// Why a kind of device has no such kernel.
    pub absent: Option<&'static str>,
    pub run: Box<Runner>,
}

type Runner = dyn Fn(&Rig) -> Result<Findings>;

/// A kernel, ready on its device.
pub(crate) struct Rig<'a> {
    pub device: &'a Device,
    kernel: Kernel,
    /// `None` on the CPU.
    pub build: Option<Build>,
}

impl Rig<'_> {
    /// Runs whole workgroups. Every conformance kernel takes one word as its parameter.
    pub(crate) fn launch(
        &self,
        invocations: usize,
        parameter: u32,
        buffers: &[Binding],
    ) -> Result<()> {
        debug_assert!(invocations <= MAX_INVOCATIONS);
        // SAFETY: the kernels view their buffers as plain words or as cells valid for what each test
        // writes there, no buffer is bound twice, and where there is a barrier every invocation has
        // an outcome to fill.
        unsafe {
            self.kernel
                .launch(invocations as u32 / GROUP, &parameter, buffers)
        }
        .map(drop)
    }

    /// How many invocations contend. An imitated GPU is slow, and interleaves even a few.
    pub(crate) fn crowd(&self) -> usize {
        GROUP as usize * if self.device.info().emulated { 2 } else { 16 }
    }
}

impl Row for Job {
    fn subject(&self) -> &str {
        &self.subject
    }

    /// Runs every build of the kernel that the device can, not only the best.
    fn run(&self, device: &Device, builds: &[Build]) -> Result<Findings> {
        if let Some(reason) = self.absent {
            return Ok(self.unsupported(reason));
        }
        // The other rows run operations in an ordered form too, but no result depends on that.
        let needs_orderings = ["Locked", "ordering", "waiting"]
            .iter()
            .any(|row| self.subject.starts_with(row));
        let device = &match needs_orderings {
            true => device.clone(),
            false => device.clone().despite_dropped_orderings(),
        };
        // SAFETY: the job's entry and the builds come from the same kernels.
        let prepare = |on: &Device, images: &[Image]| unsafe { on.kernel(images, self.entry) };
        let candidates: Vec<(&str, Device, Option<Build>)> = match device.info().target {
            Target::Cpu => (self.cpu_modes().iter())
                .map(|&(name, checks)| (name, device.clone().with_checks(checks), None))
                .collect(),
            _ => (builds.iter())
                .map(|&build| (build.name, device.clone(), Some(build)))
                .collect(),
        };
        let mut findings = Findings::new();
        for (name, ref device, build) in candidates {
            let results = match prepare(device, build.map(|build| build.image).as_slice()) {
                Err(Error::Unsupported(_)) => continue,
                kernel => kernel.and_then(|kernel| {
                    (self.run)(&Rig {
                        device,
                        kernel,
                        build,
                    })
                }),
            };
            let results = match results {
                Err(Error::Unsupported(reason)) => self.unsupported(&reason),
                Err(error) => {
                    return Err(Error::Driver(format!(
                        "{} in {name}: {error}",
                        self.entry.name
                    )));
                }
                Ok(results) => results,
            };
            for (test, mut status) in results {
                if let Status::Failed { reason } = &mut status {
                    *reason = format!("{test}, in {name}: {reason}");
                }
                note(&mut findings, test, status);
            }
        }
        if !findings.is_empty() {
            return Ok(findings);
        }
        // Offered them all, the device says what it lacks.
        match prepare(
            device,
            &Vec::from_iter(builds.iter().map(|build| build.image)),
        ) {
            Err(Error::Unsupported(reason)) => Ok(self.unsupported(&reason)),
            other => other.map(|_| findings),
        }
    }
}

impl Job {
    /// A test for each of `cases`.
    pub(crate) fn of_each<Case: Copy>(
        subject: &str,
        entry: Entry,
        cases: &'static [(&'static str, Case)],
        check: fn(&Rig, Case) -> Result<Status>,
    ) -> Self {
        let run = move |rig: &Rig| {
            let finding = |&(test, case)| Ok((test, check(rig, case)?));
            cases.iter().map(finding).collect()
        };
        Self {
            subject: subject.into(),
            entry,
            tests: cases.iter().map(|&(test, _)| test).collect(),
            absent: None,
            run: Box::new(run),
        }
    }

    /// Only real threads test the CPU's atomics, and only a checked launch has subgroups.
    fn cpu_modes(&self) -> &'static [(&'static str, Checks)] {
        const MODES: &[(&str, Checks)] = &[
            ("the CPU build", Checks::Off),
            ("the CPU's subgroups of 32", Checks::Seeded(0)),
            ("the CPU's subgroups of 64", Checks::Seeded(1)),
        ];
        let uses_subgroups = self.subject == "subgroup" || self.subject.ends_with("aggregate");
        if uses_subgroups { MODES } else { &MODES[..1] }
    }

    fn unsupported(&self, reason: &str) -> Findings {
        let status = Status::Unsupported {
            reason: reason.into(),
        };
        self.tests
            .iter()
            .map(|&test| (test, status.clone()))
            .collect()
    }
}
