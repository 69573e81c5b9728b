//! What is asked, wherever its arrays are, and the checks that hold on every device.

mod description;
mod dot;
pub(crate) mod shapes;

pub(crate) use description::{Description, Role, Waiting};
pub(crate) use dot::check_dot;
