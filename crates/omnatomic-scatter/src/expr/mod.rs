//! Expressions over the edges of a graph, and their translation for the CPU's interpreter.
//!
//! An expression is a list of `node`s. `lower` checks their shapes and turns them into `step`s, which
//! are loops over rows. `code` puts the steps in order and gives their values places, and a `program`
//! holds the outcome. `docs/internals/scatter-cpu.md` follows an expression through them.

mod code;
mod lower;
mod node;
mod program;
mod step;

pub(crate) use code::{Access, Code, Home, Instruction, Stage};
pub use node::{Along, Binary, Destination, Node, Side, Unary};
pub use program::Program;
pub(crate) use step::{Arithmetic, Comparison, Gate, Interned, Kernel, LANES, Runs};
