//! The stand-in against NVIDIA's own `cuda.h`.

use std::path::Path;
use std::process::Command;

/// What the compiler says, if it refuses the statements.
fn objection(statements: &str) -> Option<String> {
    let source = Path::new(env!("CARGO_TARGET_TMPDIR")).join("stand-in-header.c");
    // Without this macro the header renames a function to its newest version, and an old symbol
    // with the new signature would pass.
    let prelude = "#define __CUDA_API_VERSION_INTERNAL\n#include <cuda.h>\n";
    std::fs::write(&source, format!("{prelude}{statements}")).unwrap();
    let mut nvcc = Command::new("nvcc");
    let object = source.with_extension("o");
    let output = nvcc.arg("-c").arg(source).arg("-o").arg(object).output();
    let output = output.expect("nvcc is on the path");
    (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into())
}

#[test]
#[ignore = "needs nvcc"]
fn every_signature_and_constant_is_the_headers() {
    let statements = omnatomic_stand_in::cuda::assertions();
    if let Some(objection) = objection(&statements) {
        panic!("{objection}");
    }
    for (right, wrong) in [
        ("NOT_READY == 600", "NOT_READY == 601"),
        (
            "CUresult(CUdeviceptr *, size_t)",
            "CUresult(CUdeviceptr *, unsigned)",
        ),
        ("(cuMemAlloc_v2)", "(cuMemAlloc)"),
        ("sizeof(CUdeviceptr) == 8", "sizeof(CUdeviceptr) == 4"),
    ] {
        let objection = objection(&statements.replace(right, wrong)).unwrap_or_default();
        assert!(
            objection.contains("static assertion failed"),
            "{wrong}: {objection}"
        );
    }
}
