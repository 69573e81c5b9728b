//! The float functions take about as many instructions as those of CUDA's and ROCm's libraries.

use super::cuda::counts;
use crate::verify::read::amd;
use crate::verify::{Findings, listing, report};
use anyhow::{Context, Result, ensure};
use omnatomic_gpu_build::{KernelCrate, disassemble, output, ptxas, root};
use std::collections::HashMap;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// Each method, its arguments after `x`, and the same in C. `F` names a function of the vendor's library.
const FUNCTIONS: [(&str, &str, &str); 35] = [
    ("floor", "", "F(floor)(x)"),
    ("ceil", "", "F(ceil)(x)"),
    ("round", "", "F(round)(x)"),
    ("round_ties_even", "", "F(rint)(x)"),
    ("trunc", "", "F(trunc)(x)"),
    ("fract", "", "x - F(trunc)(x)"),
    ("mul_add", "y, z", "F(fma)(x, y, z)"),
    (
        "div_euclid",
        "y",
        "F(trunc)(x / y) - (F(fmod)(x, y) < 0 ? y > 0 ? T(1) : T(-1) : T(0))",
    ),
    (
        "rem_euclid",
        "y",
        "(x = F(fmod)(x, y)) < 0 ? x + F(fabs)(y) : x",
    ),
    ("sqrt", "", "F(sqrt)(x)"),
    ("cbrt", "", "F(cbrt)(x)"),
    ("hypot", "y", "F(hypot)(x, y)"),
    ("powf", "y", "F(pow)(x, y)"),
    ("exp", "", "F(exp)(x)"),
    ("exp2", "", "F(exp2)(x)"),
    ("exp_m1", "", "F(expm1)(x)"),
    ("ln", "", "F(log)(x)"),
    ("log", "y", "F(log)(x) / F(log)(y)"),
    ("log2", "", "F(log2)(x)"),
    ("log10", "", "F(log10)(x)"),
    ("ln_1p", "", "F(log1p)(x)"),
    ("sin", "", "F(sin)(x)"),
    ("cos", "", "F(cos)(x)"),
    ("tan", "", "F(tan)(x)"),
    (
        "sin_cos",
        "",
        "({ T sin, cos; SIN_COS(x, sin, cos); own[2] = cos; sin; })",
    ),
    ("asin", "", "F(asin)(x)"),
    ("acos", "", "F(acos)(x)"),
    ("atan", "", "F(atan)(x)"),
    ("atan2", "y", "F(atan2)(x, y)"),
    ("sinh", "", "F(sinh)(x)"),
    ("cosh", "", "F(cosh)(x)"),
    ("tanh", "", "F(tanh)(x)"),
    ("asinh", "", "F(asinh)(x)"),
    ("acosh", "", "F(acosh)(x)"),
    ("atanh", "", "F(atanh)(x)"),
];

const TYPES: [(&str, &str); 2] = [("f32", "float"), ("f64", "double")];
const LIMIT: f64 = 1.25;

const MANIFEST: &str = r#"[package]
name = "math"
edition = "2024"
[workspace]
[dependencies]
"#;

const RUST: &str = r#"#![no_std]
#![feature(abi_gpu_kernel)]
#![cfg_attr(target_arch = "nvptx64", feature(stdarch_nvptx))]
#![cfg_attr(target_arch = "amdgpu", feature(stdarch_amdgpu))]
#![allow(warnings)]
#[cfg(target_arch = "amdgpu")]
use core::arch::amdgpu::workitem_id_x as thread;
#[cfg(target_arch = "nvptx64")]
use core::arch::nvptx::_thread_idx_x as thread;
use omnatomic_kernel::math::Float;
"#;

const CUDA: &str = "#define THREAD threadIdx.x
#define F(name) name
#define SIN_COS(x, sin, cos) sincos(x, &sin, &cos)
";

const HIP: &str = "#define THREAD __builtin_amdgcn_workitem_id_x()
#define JOIN(name, width) __ocml_##name##_##width
#define NAME(name, width) JOIN(name, width)
#define F(name) NAME(name, WIDTH)
#define SIN_COS(x, sin, cos) sin = F(sincos)(x, (__attribute__((address_space(5))) T *)&cos)
";

/// A kernel for each function and type, and one that only copies, in Rust and in C.
fn sources() -> (String, String) {
    let mut rust = RUST.to_string();
    let mut c = String::new();
    for (width, c_type) in TYPES {
        c += &format!("#undef WIDTH\n#define WIDTH {width}\n");
        for (name, arguments, c_call) in FUNCTIONS.into_iter().chain([("copy", "", "x")]) {
            let call = match name {
                "copy" => "own[3] = x".into(),
                "sin_cos" => "(own[3], own[2]) = x.sin_cos()".into(),
                _ => format!("own[3] = x.{name}({arguments})"),
            };
            rust += &format!(
                "#[unsafe(no_mangle)]
                pub unsafe extern \"gpu-kernel\" fn {name}_{width}(all: *mut [{width}; 4]) {{
                    let own = &mut *all.add(thread() as u32 as usize);
                    let [x, y, z, _] = *own; {call};
                }}\n"
            );
            c += &format!(
                "extern \"C\" __attribute__((global)) void {name}_{width}({c_type} *all) {{
                    using T = {c_type}; T *own = all + 4ul * THREAD;
                    T x = own[0], y = own[1], z = own[2]; own[3] = {c_call};
                }}\n"
            );
        }
    }
    (rust, c)
}

/// What ROCm's headers would declare.
fn ocml_declarations() -> String {
    let mut text = String::new();
    for (_, _, call) in FUNCTIONS {
        for rest in call.split("F(").skip(1) {
            let name = rest.split(')').next().unwrap_or_default();
            let parameters = match name {
                "fma" => "T, T, T",
                "fmod" | "hypot" | "pow" | "atan2" => "T, T",
                _ => "T",
            };
            text += &format!("T __ocml_{name}_WIDTH({parameters});\n");
        }
    }
    text += "T __ocml_sincos_WIDTH(T, __attribute__((address_space(5))) T *);\n";
    let text = text.replace("T __", "extern \"C\" __attribute__((device)) T __");
    let typed = TYPES.map(|(width, c_type)| text.replace("WIDTH", width).replace('T', c_type));
    typed.concat()
}

/// The instructions of each kernel, less those that only wait, and the zeros that pad it.
fn amd_counts(elf: &Path) -> Result<HashMap<String, usize>> {
    let text = disassemble(elf)?;
    fs::write(elf.with_extension("s"), &text)?;
    let waits = [
        "s_nop",
        "s_waitcnt",
        "...",
        "v_cndmask_b32_e32 v0, s0, v0, vcc",
    ];
    let works =
        |line: &&String| !line.ends_with(':') && !waits.iter().any(|wait| line.starts_with(wait));
    let kernels = listing::parse(&text, &amd::MACHINE).into_iter();
    Ok(kernels
        .map(|(name, code)| (name, code.lines.iter().filter(works).count()))
        .collect())
}

pub(in crate::verify) fn compare(findings: &mut Findings) -> Result<()> {
    let dir = &root().join("target/gpu/verify/math");
    let (rust, c) = sources();
    fs::create_dir_all(dir.join("src"))?;
    // Not a relative path, since `target` may be a link.
    let kernel = root().join("crates/omnatomic-kernel");
    let manifest = format!("{MANIFEST}omnatomic-kernel.path = '{}'\n", kernel.display());
    fs::write(dir.join("Cargo.toml"), manifest)?;
    fs::write(dir.join("src/lib.rs"), rust)?;
    fs::write(dir.join("peer.cu"), [CUDA, &c].concat())?;
    fs::write(
        dir.join("peer.hip"),
        [HIP, &ocml_declarations(), &c].concat(),
    )?;

    let nvcc = "-w -O3 -arch=sm_90 -cubin peer.cu -o peer.cubin";
    output(Command::new("nvcc").current_dir(dir).args(nvcc.split(' ')))?;
    let ocml = env::var("OCML").context("OCML is not set: eval \"$(tools/install-gpu-tools)\"")?;
    let clang = "-xhip -O3 -w -nogpuinc --offload-device-only --no-gpu-bundle-output \
        --offload-arch=gfx942 peer.hip -o peer.elf";
    output(
        Command::new("clang-22")
            .current_dir(dir)
            .args(clang.split(' '))
            .arg(format!("--rocm-device-lib-path={ocml}")),
    )?;
    let ours = KernelCrate::new(dir);
    let chips = [
        (
            "sm_90",
            counts(&ptxas(&ours.nvptx(90, 83)?, 90)?)?,
            counts(&dir.join("peer.cubin"))?,
        ),
        (
            "gfx942",
            amd_counts(&ours.amdgpu("gfx942")?)?,
            amd_counts(&dir.join("peer.elf"))?,
        ),
    ];

    let mut rows = Vec::new();
    for (name, ..) in FUNCTIONS {
        let mut row = vec![format!("`{name}`")];
        for (chip, ours, theirs) in &chips {
            for (width, _) in TYPES {
                let net = |counts: &HashMap<String, usize>| {
                    counts[&format!("{name}_{width}")]
                        .saturating_sub(counts[&format!("copy_{width}")])
                };
                let ours = net(ours);
                let theirs = net(theirs);
                ensure!(
                    ours > 0 && theirs > 0,
                    "{chip}: {width} {name} was optimised away"
                );
                if ours as f64 > LIMIT * theirs as f64 {
                    findings.problems.push(format!(
                        "{chip}: {width} {name} takes {ours} instructions, and the vendor's {theirs}"
                    ));
                }
                row.push(format!("{ours} / {theirs}"));
            }
        }
        rows.push(row);
    }
    let head = [
        "Function",
        "sm_90, `f32`",
        "sm_90, `f64`",
        "gfx942, `f32`",
        "gfx942, `f64`",
    ];
    findings
        .tables
        .push(("math", report::table(&head.map(String::from), rows)));
    println!("math: {} functions beside nvcc and clang", FUNCTIONS.len());
    Ok(())
}
