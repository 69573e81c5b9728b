//! The CPU. `lower` brings a problem down to `flat` ones, and `engine` sends each to `oneshot` or to
//! `planned`. `docs/internals/scatter-cpu.md` follows a value through both.

pub(crate) mod accumulate;
pub(crate) mod cells;
mod engine;
pub(crate) mod flat;
pub(crate) mod kernel;
mod lower;
pub(crate) mod oneshot;
pub(crate) mod planned;
#[cfg(test)]
mod tests;

pub(crate) use engine::Cpu;
pub(crate) use lower::HostProblem;
