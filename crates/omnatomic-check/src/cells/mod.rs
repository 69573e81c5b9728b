//! Every operation on every kind of cell. One kernel for each kind carries out a script: a command
//! for each invocation. What is tested, and how hard it is contended, is all in the scripts.

mod cases;
mod contended;
mod kind;
mod script;
mod uncontended;
mod verify;

use fastrand::Rng;
use omnatomic_check_kernels::{Op, Place, Reach, Subject, WIDE_ON_CPU, subjects};
use omnatomic_launch::{Result, Target};

use crate::oracle::Exceptions;
use crate::{Findings, Job, Rig, Status, note};
use kind::Cells;
pub(crate) use kind::MIXED;
use script::Script;

const CONTROL: &str = "the racy control is caught";

pub(crate) fn jobs(target: &Target) -> Vec<Job> {
    let is_vulkan = matches!(target, Target::SpirV { .. });
    let mut jobs = Vec::new();
    let has_wide_cells = match target {
        Target::Cpu => WIDE_ON_CPU,
        Target::Ptx { sm, .. } => *sm >= 90,
        _ => false,
    };
    let mut subjects: Vec<&Subject> = subjects().collect();
    subjects.retain(|subject| subject.reach != Reach::Wide || has_wide_cells);
    // Plain cells first, and aggregation last.
    subjects.sort_by_key(|subject| {
        (
            matches!(subject.places, [Place::Subgroup | Place::Tile]),
            subject.name.contains('<'),
        )
    });
    for subject in subjects {
        for &place in subject.places {
            let exceptions = match (target, place) {
                (
                    Target::Ptx { .. },
                    Place::Global | Place::GenericGlobal | Place::Subgroup | Place::Tile,
                ) => Exceptions::NvidiaGlobal,
                (Target::AmdGpu { chip, .. }, Place::Global | Place::Subgroup | Place::Tile)
                    if matches!(&**chip, "gfx908" | "gfx90a") =>
                {
                    Exceptions::NvidiaGlobal
                }
                (Target::SpirV { features }, _) => {
                    // Halves compute in `f32`.
                    let bits = subject.format.bits.max(32);
                    if features.contains(&*format!("shaderSignedZeroInfNanPreserveFloat{bits}")) {
                        Exceptions::Vulkan
                    } else {
                        Exceptions::VulkanWithoutSpecials
                    }
                }
                _ => Exceptions::None,
            };
            let absent = match (target, place) {
                (Target::Ptx { .. } | Target::AmdGpu { .. }, _) => match subject.reach {
                    Reach::SpirV => continue,
                    _ => None,
                },
                (_, Place::GenericGlobal | Place::GenericShared | Place::Stack) => continue,
                (Target::Cpu, Place::Shared) => continue,
                _ if is_vulkan && subject.reach == Reach::Ptx => Some(
                    "SPIR-V has no pointers, bool or narrow cells (see Packed), and its usize is a u32",
                ),
                _ => None,
            };
            let cells = Cells {
                subject,
                place,
                exceptions,
                survives_panics: is_vulkan && place == Place::Global,
                build: None,
            };
            jobs.push(Job {
                subject: format!("{} {}", subject.name, cells.place_name()),
                entry: subject.entry,
                tests: cells.ops().map(Op::name).chain([MIXED]).collect(),
                absent,
                run: Box::new(move |rig| {
                    Cells {
                        build: rig.build,
                        ..cells
                    }
                    .check(rig)
                }),
            });
        }
    }
    jobs
}

impl Cells {
    fn check(self, rig: &Rig) -> Result<Findings> {
        let random = &mut Rng::with_seed(0);
        let mut findings = Findings::new();
        let mut run = |script: Script| -> Result<()> {
            self.run(rig, script)?
                .into_iter()
                .for_each(|(test, status)| note(&mut findings, test, status));
            Ok(())
        };
        run(uncontended::script(self))?;
        run(cases::script(self))?;
        if self.place != Place::Stack {
            // Real threads meet on a cell only if the launch has little else in it.
            let ops: Vec<Op> = self.ops().collect();
            for ops in ops.chunks(if rig.device.info().emulated {
                ops.len()
            } else {
                1
            }) {
                run(contended::script(self, rig, ops, random))?;
            }
            run(contended::mixed(self, rig, random))?;
        }
        if self.subject.has(Op::RacyAdd, self.build) {
            findings.push((CONTROL, self.control(rig, random)?));
        }
        Ok(findings)
    }

    fn run(self, rig: &Rig, script: Script) -> Result<Findings> {
        let trace = script.run(self, rig)?;
        Ok(verify::verify(self, &script, &trace))
    }

    /// Contends an add that is not atomic just as the real operations are contended, and as often.
    fn control(self, rig: &Rig, random: &mut Rng) -> Result<Status> {
        for _ in self.ops() {
            let findings = self.run(rig, contended::script(self, rig, &[Op::RacyAdd], random))?;
            if findings
                .iter()
                .any(|(_, status)| matches!(status, Status::Failed { .. }))
            {
                return Ok(Status::passed(1));
            }
        }
        let reason = "the device did not expose a deliberate race, \
                      so passing under contention proves little here";
        Ok(Status::Inconclusive {
            reason: reason.into(),
        })
    }
}
