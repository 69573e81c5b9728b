//! A call with a plan. `make` makes the `plan` with the launches of `build`, and `run` folds its bins.

mod build;
mod dot;
mod fold;
mod make;
mod plan;
mod run;
mod spread;

pub(crate) use plan::GpuPlan;
pub(super) use plan::Weighting;
pub(super) use run::Job;
pub(super) use spread::Spread;
