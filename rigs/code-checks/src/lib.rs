//! Checks of the code that the back ends generate, which need no GPU.
//!
//! A module with a `run` is a command of `cargo xtask`, whose `--help` says what it does.
//! `cargo xtask kernels` holds each image that it builds to [`hot_loop`] and [`verify::copies`].

#![allow(missing_docs, reason = "each module describes its command")]

pub mod execute;
pub mod hot_loop;
mod missing_flags;
pub mod portable;
pub mod snapshots;
pub mod starters;
pub mod verify;
