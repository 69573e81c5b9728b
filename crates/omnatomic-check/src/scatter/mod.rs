//! Scatter as programs call it: a row for each reduction and strategy, a test for each type of value.

mod array;
pub(crate) mod defaults;
pub(crate) mod fused;
mod meaning;
mod problem;
mod types;

use std::cell::OnceCell;
use std::rc::Rc;

use omnatomic_check_kernels::Build;
use omnatomic_launch::{Device, Error, Result, Target};
use omnatomic_scatter::{self as library, Arg, Dtype, Operation, Reduction, Scatter, Strategy};

use crate::{Findings, Status, note};
use meaning::Meaning;
use problem::{LAYOUTS, Layout, Problem, SINGLE_VALUES};
pub(crate) use types::TYPES;
use types::Type;

/// Enough values that a planner samples them, and that a CPU shares them among its threads.
const MANY_VALUES: usize = 1 << 15;
/// An imitated GPU is slow. This many still fill several workgroups.
const FEW_VALUES: usize = 1 << 10;

/// A reduction's problems, by type and layout. Each is solved once, for all of the strategies.
type Problems = [[OnceCell<Problem>; LAYOUTS.len()]; TYPES.len()];

pub(crate) struct Row {
    subject: String,
    meaning: Meaning,
    /// `None` leaves it to the planner.
    strategy: Option<Strategy>,
    on_cpu: bool,
    problems: Rc<Problems>,
}

pub(crate) fn rows(target: &Target) -> Vec<Row> {
    let on_cpu = *target == Target::Cpu;
    let unplanned = if on_cpu { Strategy::CPU } else { Strategy::GPU };
    let strategies = [unplanned, &[Strategy::Planned]].concat();
    let mut rows = Vec::new();
    for meaning in Meaning::all() {
        let name = meaning.name();
        let problems = Rc::<Problems>::default();
        rows.extend(
            strategies
                .iter()
                .copied()
                .map(Some)
                .chain([None])
                .map(|strategy| Row {
                    subject: format!("scatter {name} {}", strategy.map_or("auto", Strategy::name)),
                    meaning,
                    strategy,
                    on_cpu,
                    problems: Rc::clone(&problems),
                }),
        );
    }
    rows.retain(|row| TYPES.iter().any(|value| row.applies_to(value)));
    rows
}

impl crate::Row for Row {
    fn subject(&self) -> &str {
        &self.subject
    }

    fn run(&self, device: &Device, _: &[Build]) -> Result<Findings> {
        // One scatter serves the whole row, so anything left in its scratch would show.
        let scatter = &mut Scatter::on(device).map_err(cause)?;
        let mut findings = Findings::new();
        for (nth, value) in TYPES
            .iter()
            .enumerate()
            .filter(|(_, value)| self.applies_to(value))
        {
            let few = device.info().emulated && self.strategy.is_some();
            let values = if few { FEW_VALUES } else { MANY_VALUES };
            for layout in self.layouts(device, nth) {
                let draw = || Problem::new(self.meaning, value, LAYOUTS[layout], values);
                let status = if few == device.info().emulated {
                    let problem = self.problems[nth][layout].get_or_init(draw);
                    self.attempt(scatter, value.name, value.index, problem)
                } else {
                    self.attempt(scatter, value.name, value.index, &draw())
                };
                note(&mut findings, value.name, status?);
            }
            for &layout in self.specialised_layouts(value) {
                // Not a multiple of four, so that the general kernel takes the last few.
                let problem = Problem::new(self.meaning, value, layout, values + 3);
                for index in [Dtype::U32, Dtype::I64] {
                    let status = self.attempt(scatter, value.name, index, &problem)?;
                    note(&mut findings, value.name, status);
                }
            }
        }
        Ok(findings)
    }
}

impl Row {
    fn applies_to(&self, value: &Type) -> bool {
        use Reduction::{Mean, Prod, Std, Sum, Var};
        let meaning = self.meaning;
        let is_end = matches!(meaning.operation, Operation::Arg(Arg::First | Arg::Last));
        let has_pairs =
            meaning.keeps_bits() || matches!(meaning.operation, Operation::Arg(_)) && !is_end;
        match self.strategy {
            _ if !meaning.suits(value) => false,
            None | Some(Strategy::Planned) => true,
            // A NaN is gone before any strategy sees it.
            Some(_) if meaning.skips_nan() => false,
            // These have no atomic form, and a GPU makes a plan for them.
            Some(strategy) if meaning.is_plain(&[Var, Std]) => {
                self.on_cpu && strategy != Strategy::Atomics
            }
            // They always make a plan.
            Some(_) if meaning.is_approximate() => false,
            Some(Strategy::Vector) => meaning.is_plain(&[Sum, Mean]) && value.is_specialised(),
            // The CPU packs a value and its position into one word.
            Some(Strategy::Atomics) if self.on_cpu && has_pairs => value.format.bits <= 32,
            // It multiplies floats with an exponent of their own, which makes two words.
            Some(Strategy::Atomics) if self.on_cpu && meaning.is_plain(&[Prod]) => {
                !value.dtype.is_float()
            }
            Some(_) => true,
        }
    }

    /// All that suit the strategy. On an imitated GPU the types take them in turn, and only one type
    /// gets the many values that a planner needs.
    fn layouts(&self, device: &Device, nth_type: usize) -> Vec<usize> {
        let all = 0..LAYOUTS.len();
        match self.strategy {
            Some(Strategy::Vector) => all
                .filter(|&n| LAYOUTS[n].width.is_multiple_of(4))
                .collect(),
            _ if !device.info().emulated => all.collect(),
            Some(strategy) => vec![(nth_type + strategy as usize) % LAYOUTS.len()],
            None => Vec::from_iter((TYPES[nth_type].name == "f32").then_some(0)),
        }
    }

    /// Those that reach each path of the kernels that sum four items at a time.
    fn specialised_layouts(&self, value: &Type) -> &'static [Layout] {
        let sums = self.meaning.is_plain(&[Reduction::Sum]);
        match self.strategy {
            _ if self.on_cpu || !sums || !value.is_specialised() => &[],
            Some(Strategy::Tiles) => &SINGLE_VALUES,
            Some(Strategy::Atomics | Strategy::Subgroup) => &SINGLE_VALUES[..1],
            _ => &[],
        }
    }

    fn attempt(
        &self,
        scatter: &mut Scatter,
        name: &str,
        index: Dtype,
        problem: &Problem,
    ) -> Result<Status> {
        let (output, ran) = match problem.run(scatter, index, self.strategy).map_err(cause) {
            Err(Error::Unsupported(reason)) => return Ok(Status::Unsupported { reason }),
            other => other?,
        };
        let divides_roughly = matches!(scatter.device().info().target, Target::SpirV { .. });
        Ok(
            match (problem.judge(&output, divides_roughly), self.strategy) {
                (Err(reason), _) => Status::failed(format!("{name}: {reason}")),
                // The results are right, but they say nothing of the strategy that the row names.
                (Ok(_), Some(forced)) if forced != ran => Status::Unsupported {
                    reason: format!("{forced} gave way to {ran}"),
                },
                (Ok(status), _) => status,
            },
        )
    }
}

/// Every problem is valid, so any error is the device's.
fn cause(error: library::Error) -> Error {
    match error {
        library::Error::Device(error) => error,
        other => Error::Driver(other.to_string()),
    }
}
