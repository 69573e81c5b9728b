//! Sets `cfg(gpu)`, and on AMDGPU links the bitcode shim.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let arch = var("CARGO_CFG_TARGET_ARCH");
    println!("cargo::rustc-check-cfg=cfg(gpu)");
    if matches!(&*arch, "nvptx64" | "amdgpu" | "spirv") {
        println!("cargo::rustc-cfg=gpu");
    }

    if arch == "amdgpu" {
        // rustc has no cfg for the chip, but cargo passes on the flag that names it.
        let flags = var("CARGO_ENCODED_RUSTFLAGS");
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
}

fn var(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
