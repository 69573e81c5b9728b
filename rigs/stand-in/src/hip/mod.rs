//! The HIP runtime. Each type, constant and function is also described in C, by [`assertions`], so
//! that a compiler can hold them against AMD's `hip_runtime_api.h`.

#![allow(missing_docs, reason = "AMD documents these")]
#![allow(
    non_snake_case,
    non_camel_case_types,
    non_upper_case_globals,
    reason = "AMD names these"
)]

mod devices;
mod exports;
mod machine;
mod metadata;
mod types;

pub use exports::*;
pub use types::*;

/// C statements that compile after `#include <hip/hip_runtime_api.h>` only if this library agrees with it.
pub fn assertions() -> String {
    crate::c::assertions(&[
        types::claims(),
        hipDeviceProp_t::claims(),
        exports::claims(),
        vec![crate::c::signature(
            "hipGetErrorName",
            "char const *",
            &["hipError_t".into()],
        )],
    ])
}
