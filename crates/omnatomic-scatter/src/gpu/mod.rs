//! What a GPU has beyond [`Scatter`](crate::Scatter): streams, workspaces and tuning.

// The engine is here too. `lower` brings a problem down to a `call`, which sends each result to
// `oneshot` or to `planned`. `docs/internals/scatter-gpu.md` says how those work.
pub(crate) mod array;
mod budget;
mod call;
pub(crate) mod engine;
mod goal;
mod lower;
mod oneshot;
mod operand;
pub(crate) mod planned;
mod queue;
mod record;
pub(crate) mod view;
mod workspace;

pub use crate::api::{DevicePlan, GpuScatter, Problem as DeviceProblem};
pub use array::DeviceArray;
pub use omnatomic_launch::{Buffer, Device, Stream, VulkanHandles};
pub use oneshot::tuning::Tuning;
