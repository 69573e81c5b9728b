//! Sets `cfg(gpu)` and `cfg(has_128)`, asks the compiler how it treats barriers, and on AMDGPU links
//! the bitcode shim.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

const COPIES_CALLS: &str = "this compiler may copy a function that holds a barrier, vote or shuffle into both \
    arms of a branch. Add to RUSTFLAGS: -Cllvm-args=-force-attribute=convergent \
    -Cllvm-args=-callsite-splitting-duplication-threshold=0 -Zmir-enable-passes=-JumpThreading";

/// A crate that needs no `core`, which `-Zbuild-std` may not have built yet. Its IR shows whether
/// a function counts as convergent.
const PROBE: &str = r#"
    #![feature(lang_items, no_core)]
    #![no_core]
    #[lang = "pointee_sized"] pub trait PointeeSized {}
    #[lang = "meta_sized"] pub trait MetaSized: PointeeSized {}
    #[lang = "sized"] pub trait Sized: MetaSized {}
    #[lang = "copy"] pub trait Copy {}
    extern "C" { fn unknown(); }
    #[no_mangle] pub unsafe fn probe() { unknown() }
"#;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(gpu, has_128)");
    let (arch, flags) = (var("CARGO_CFG_TARGET_ARCH"), var("CARGO_ENCODED_RUSTFLAGS"));
    if matches!(&*arch, "nvptx64" | "amdgpu" | "spirv") {
        println!("cargo::rustc-cfg=gpu");
    }
    if has_128(&arch) {
        println!("cargo::rustc-cfg=has_128");
    }
    // Rust-CUDA brings a code generator of its own, which rustc's LLVM flags do not reach.
    if matches!(&*arch, "nvptx64" | "amdgpu") && !flags.contains("codegen-backend") {
        convergence(&flags);
    }
    if arch == "amdgpu" {
        amdgpu(&flags);
    }
}

/// Whether the build has a 128-bit compare-exchange.
fn has_128(arch: &str) -> bool {
    let features = var("CARGO_CFG_TARGET_FEATURE");
    let has = |name| features.split(',').any(|feature| feature == name);
    let usual =
        var("CARGO_CFG_TARGET_ENDIAN") == "little" && var("CARGO_CFG_TARGET_POINTER_WIDTH") == "64";
    usual
        && match arch {
            "x86_64" => has("cmpxchg16b"),
            "aarch64" => true,
            "nvptx64" => has("sm_90") && has("ptx83") || has("sm_100") || has("compute_100"),
            _ => false,
        }
}

/// Fails where calls can be copied; see `src/backend/together.rs`. A warning would not do: cargo
/// hides those of a crate from a registry or from git.
fn convergence(flags: &str) {
    // The project's own check compiles without the flags, to show that the compiler does copy.
    if flags.contains("omnatomic_convergence_control") {
        return;
    }
    let convergent = match probe(flags) {
        Some(ir) => ir
            .lines()
            .any(|line| line.starts_with("attributes") && line.contains(" convergent ")),
        None => flags.contains("force-attribute=convergent"),
    };
    // The mark stops only one of three ways to copy a call.
    let others = [
        "callsite-splitting-duplication-threshold=0",
        "-JumpThreading",
    ];
    if !convergent || !others.iter().all(|flag| flags.contains(flag)) {
        println!("cargo::error={COPIES_CALLS}");
    }
}

/// The LLVM IR of [`PROBE`] under the build's own flags, if it compiles.
fn probe(flags: &str) -> Option<String> {
    let out = var("OUT_DIR");
    let source = Path::new(&out).join("probe.rs");
    fs::write(&source, PROBE).ok()?;
    let built = Command::new(var("RUSTC"))
        .arg(&source)
        .args(flags.split('\x1f').filter(|flag| !flag.is_empty()))
        .args(["--target", &var("TARGET"), "--out-dir", &out])
        .args(["--crate-type=rlib", "--emit=llvm-ir", "--cap-lints=allow"])
        .args(["-Copt-level=1", "-Ccodegen-units=1"])
        .output()
        .ok()?;
    built.status.success().then_some(())?;
    fs::read_to_string(source.with_extension("ll")).ok()
}

fn amdgpu(flags: &str) {
    // rustc has no cfg for the chip, but cargo passes on the flag that names it.
    let chip = flags
        .rsplit('\x1f')
        .find_map(|flag| Some(flag.split_once("target-cpu=")?.1));
    // There `ds_bpermute` reaches only its own half of a 64-lane wavefront.
    let halved = chip.is_some_and(|chip| chip.starts_with("gfx1"));
    if halved && flags.contains("+wavefrontsize64") {
        println!("cargo::error=omnatomic does not support +wavefrontsize64 on gfx10 and later");
    }
    println!(
        "cargo::rustc-env=OMNATOMIC_GFX={}",
        chip.unwrap_or_default()
    );

    let shim = format!("{}/src/backend/amdgpu/generated", var("CARGO_MANIFEST_DIR"));
    println!("cargo::rerun-if-changed={shim}");
    println!("cargo::rustc-link-search=native={shim}");
    println!("cargo::rustc-link-lib=static=omnatomic_shim");
}

fn var(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
