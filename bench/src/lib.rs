//! The Rust half of omnatomic's benchmark harness, which the `omnatomic` program links.
//! It serves the project's own crates, and its interface may change in any release.

#[cfg(feature = "devices")]
pub mod devices;
pub mod peers;
pub mod report;
pub mod timing;
pub mod workloads;
