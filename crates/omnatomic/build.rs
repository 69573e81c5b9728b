//! Sets `cfg(gpu)`, `cfg(cpu_device)` and `cfg(has_128)`, asks the compiler how it treats barriers, and
//! on AMDGPU links the bitcode shim.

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
    println!("cargo::rustc-check-cfg=cfg(cpu_device, gpu, has_128)");
    let (arch, flags) = (var("CARGO_CFG_TARGET_ARCH"), var("CARGO_ENCODED_RUSTFLAGS"));
    if matches!(&*arch, "nvptx64" | "amdgpu" | "spirv") {
        println!("cargo::rustc-cfg=gpu");
    } else if env::var_os("CARGO_FEATURE_CPU_DEVICE").is_some() {
        println!("cargo::rustc-cfg=cpu_device");
    }
    if has_128(&arch) {
        println!("cargo::rustc-cfg=has_128");
    }
    // Rust-CUDA brings a code generator of its own, which rustc's LLVM flags do not reach.
    let is_rust_cuda = generator(&flags).is_some_and(|name| name.contains("codegen_nvvm"));
    if matches!(&*arch, "nvptx64" | "amdgpu") && !is_rust_cuda {
        convergence(&flags);
    }
    if arch == "amdgpu" {
        amdgpu(&flags);
    }
    if !matches!(&*arch, "nvptx64" | "amdgpu" | "spirv") {
        cpu(&flags);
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
            // Not Rust-CUDA's `compute_100`: it compiles a kernel with such a cell to a trap.
            "nvptx64" => has("sm_90") && has("ptx83") || has("sm_100"),
            _ => false,
        }
}

/// The name, or the file's name, of the code generator that the flags choose.
fn generator(flags: &str) -> Option<&str> {
    let backend = flags
        .rsplit('\x1f')
        .find_map(|flag| Some(flag.split_once("codegen-backend=")?.1))?;
    backend.rsplit(['/', '\\']).next()
}

/// Fails under a code generator that may compile the CPU's back end for a GPU. cuda-oxide does: it
/// takes its kernels out of a build for the host. It can have any name, so the CPUs' are listed.
fn cpu(flags: &str) {
    let Some(name) = generator(flags) else { return };
    let is_for_cpus = ["cranelift", "gcc", "llvm"]
        .iter()
        .any(|known| name.contains(known));
    if !is_for_cpus && !flags.contains("omnatomic_host_only") {
        println!(
            "cargo::error={name} compiles with the host's `cfg`, so a GPU kernel would get \
            omnatomic's CPU back end, which has no barriers, scopes or subgroups. cuda-oxide is not \
            supported for that reason: build kernels with omnatomic-build. If only host code uses \
            omnatomic, add to RUSTFLAGS: --cfg omnatomic_host_only"
        );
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
