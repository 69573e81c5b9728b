//! The CUDA driver API. Each type, constant and function is also described in C, by [`assertions`],
//! so that a compiler can hold them against NVIDIA's `cuda.h`.

#![allow(missing_docs, reason = "NVIDIA documents these")]
#![allow(non_snake_case, non_camel_case_types, reason = "NVIDIA names these")]

mod context;
mod exports;
mod jit;
mod machine;
mod types;

pub use exports::*;
pub use types::*;

/// C statements that compile after `#include <cuda.h>` only if this library agrees with it.
pub fn assertions() -> String {
    crate::c::assertions(&[types::claims(), exports::claims()])
}
