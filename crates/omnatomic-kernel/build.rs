//! On SPIR-V, asks rust-gpu what it calls its attribute. The name holds its version, as in
//! `rust_gpu::spirv_v0_10`, and it refuses any other. Also refuses Rust-CUDA.

use std::error::Error;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

const NO_RUST_GPU: &str = "a build for SPIR-V needs rust-gpu's -Zcodegen-backend in RUSTFLAGS";
const RUST_CUDA: &str = "Rust-CUDA makes no entry point of an `extern \"gpu-kernel\"` function, so it \
    cannot build `kernel!`. Use omnatomic's cells in a `#[cuda_std::kernel]`, without this crate, or \
    build with omnatomic-build";

/// rust-gpu's complaint about this names the attribute that it wants.
const PROBE: &str = "
    #![no_std]
    #![feature(register_tool)]
    #![register_tool(rust_gpu)]
    #[rust_gpu::unknown] pub fn probe() {}
";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS")?;
    let backend = flags
        .rsplit('\x1f')
        .find_map(|flag| Some(flag.split_once("codegen-backend=")?.1));
    match (&*env::var("CARGO_CFG_TARGET_ARCH")?, backend) {
        ("spirv", Some(backend)) => name_attribute(backend)?,
        ("spirv", None) => println!("cargo::error={NO_RUST_GPU}"),
        ("nvptx64", Some(backend)) if backend.contains("codegen_nvvm") => {
            println!("cargo::error={RUST_CUDA}")
        }
        _ => {}
    }
    Ok(())
}

/// Writes the macro `__with_attribute!`.
fn name_attribute(backend: &str) -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={backend}");

    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("probe.rs"), PROBE)?;
    let probe = Command::new(env::var("RUSTC")?)
        .arg(out.join("probe.rs"))
        .args(["--crate-type=rlib", "--emit=metadata", "--out-dir"])
        .arg(&out)
        .arg(format!("-Zcodegen-backend={backend}"))
        .output()?;
    let complaint = String::from_utf8_lossy(&probe.stderr);
    let attribute = complaint
        .split('`')
        .find_map(|quote| quote.strip_prefix("rust_gpu::spirv"));
    let version = attribute.ok_or(format!(
        "this rust-gpu does not name its attribute:\n{complaint}"
    ))?;

    let forward = format!(
        "#[doc(hidden)] #[macro_export] macro_rules! __with_attribute {{
            ($($rest:tt)*) => {{ $crate::__entry_point! {{ @define spirv{version} $($rest)* }} }};
        }}"
    );
    Ok(fs::write(out.join("attribute.rs"), forward)?)
}
