//! The stand-in against the vendors' own headers.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// The statements must compile after the prelude, and must not with any of the edits.
fn assert_agree(compiler: &[&str], prelude: &str, statements: &str, edits: &[(&str, &str)]) {
    let source = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{}-header.c", compiler[0]));
    let objection = |statements: &str| {
        fs::write(&source, format!("{prelude}{statements}")).unwrap();
        let output = Command::new(compiler[0])
            .args(&compiler[1..])
            .args([Path::new("-c"), &source, Path::new("-o")])
            .arg(source.with_extension("o"))
            .output()
            .expect("the compiler is on the path");
        (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into_owned())
    };
    if let Some(objection) = objection(statements) {
        panic!("{objection}");
    }
    for (right, wrong) in edits {
        let objection = objection(&statements.replace(right, wrong)).unwrap_or_default();
        assert!(
            objection.contains("static assertion failed"),
            "{wrong}: {objection}"
        );
    }
}

#[test]
#[ignore = "needs nvcc"]
fn every_signature_and_constant_is_cudas() {
    assert_agree(
        &["nvcc"],
        // Without this macro the header renames a function to its newest version, and an old symbol
        // with the new signature would pass.
        "#define __CUDA_API_VERSION_INTERNAL\n#include <cuda.h>\n",
        &omnatomic_stand_in::cuda::assertions(),
        &[
            ("NOT_READY == 600", "NOT_READY == 601"),
            (
                "CUresult(CUdeviceptr *, size_t)",
                "CUresult(CUdeviceptr *, unsigned)",
            ),
            ("(cuMemAlloc_v2)", "(cuMemAlloc)"),
            ("sizeof(CUdeviceptr) == 8", "sizeof(CUdeviceptr) == 4"),
        ],
    );
}

#[test]
#[ignore = "needs HIP's headers"]
fn every_signature_constant_and_field_is_hips() {
    let headers = env::var("HIP_HEADERS").expect("tools/install-test-tools sets this");
    assert_agree(
        &["clang-22", "-D__HIP_PLATFORM_AMD__", "-I", &headers],
        "#include <stddef.h>\n#include <hip/hip_runtime_api.h>\n",
        &omnatomic_stand_in::hip::assertions(),
        &[
            ("hipErrorNotReady == 600", "hipErrorNotReady == 601"),
            ("(void * *, size_t)", "(void * *, unsigned)"),
            ("(hipMemsetD32Async)", "(hipMemsetD8Async)"),
            (", gcnArchName)", ", gcnArch)"),
        ],
    );
}
