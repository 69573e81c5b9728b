//! Holds the loops of `f32` sums, as `ptxas` compiles them for sm_90, to their budgets.

use anyhow::{Context, Result, ensure};
use omnatomic_gpu_build::ptxas;
use omnatomic_gpu_build::{output, root};
use std::path::Path;
use std::process::Command;

const SPECIALISED: [&str; 2] = ["sum_f32_i32", "sum_f32_i64"];
/// The control: it does the same job for any type and width, and must not fit the budget.
const GENERAL: &str = "add_f64";
const MOST_FOR_AN_ITEM: f64 = 20.0;
const ATOMIC_ADDS: &[&str] = &["REDG.E.ADD.F64", "ATOMG.E.ADD.F64"];
/// They have the same names in `plain_rows.cu`.
const PLANNED: [&str; 2] = ["sum_rows", "sum_rows_by_four"];
const MOST_OVER_PLAIN: f64 = 1.25;

struct Instruction<'a> {
    address: u32,
    text: &'a str,
}

/// Checks the images from which an sm_90 card takes these kernels.
pub fn check(image: &str, ptx: &Path) -> Result<()> {
    match image {
        "scatter.items.sm_70.ptx" => specialised(ptx),
        "scatter.sums.sm_70.ptx" => general(ptx),
        "planned.sums.sm_60.ptx" => planned(ptx),
        _ => Ok(()),
    }
}

fn sass(cubin: &Path) -> Result<String> {
    output(Command::new("cuobjdump").arg("-sass").arg(cubin))
}

fn planned(ptx: &Path) -> Result<()> {
    let ours = sass(&ptxas(ptx, 90)?)?;
    let plain = ptx.with_extension("plain.cubin");
    let source = root().join("rigs/code-checks/src/plain_rows.cu");
    output(
        Command::new("nvcc")
            .args(["-cubin", "-arch=sm_90", "-o"])
            .args([&plain, &source]),
    )?;
    let plain = sass(&plain)?;
    for name in PLANNED {
        let measure = |sass| {
            for_an_add(&instructions(sass, name), &["FFMA"])
                .with_context(|| format!("{name} has no loop that scales and adds"))
        };
        let ours_take = measure(&ours)?;
        let plain_takes = measure(&plain)?;
        println!(
            "{name:32} {ours_take:.2} instructions a value on sm_90, and plain CUDA {plain_takes:.2}"
        );
        ensure!(
            ours_take <= MOST_OVER_PLAIN * plain_takes,
            "{name} is past {MOST_OVER_PLAIN} times a plain kernel"
        );
        ensure!(
            !spills(&instructions(&ours, name)),
            "{name} uses local memory"
        );
    }
    Ok(())
}

/// The instructions of a one-shot kernel's loop for each item.
fn for_an_item(sass: &str, name: &str) -> Result<f64> {
    let count = for_an_add(&instructions(sass, name), ATOMIC_ADDS)
        .with_context(|| format!("{name} has no loop that adds"))?;
    println!("{name:32} {count:.1} instructions an item on sm_90");
    Ok(count)
}

fn specialised(ptx: &Path) -> Result<()> {
    let sass = sass(&ptxas(ptx, 90)?)?;
    for name in SPECIALISED {
        ensure!(
            for_an_item(&sass, name)? <= MOST_FOR_AN_ITEM,
            "{name} is past {MOST_FOR_AN_ITEM} instructions an item"
        );
        ensure!(
            !spills(&instructions(&sass, name)),
            "{name} uses local memory"
        );
    }
    Ok(())
}

fn general(ptx: &Path) -> Result<()> {
    ensure!(
        for_an_item(&sass(&ptxas(ptx, 90)?)?, GENERAL)? > MOST_FOR_AN_ITEM,
        "the count does not tell the kernels apart"
    );
    Ok(())
}

fn instructions<'a>(sass: &'a str, kernel: &str) -> Vec<Instruction<'a>> {
    let mut functions = sass.split("Function : ");
    let function = functions.find(|text| text.split_whitespace().next() == Some(kernel));
    let instruction = |line: &'a str| {
        let (address, rest) = line.trim().strip_prefix("/*")?.split_once("*/")?;
        Some(Instruction {
            address: u32::from_str_radix(address, 16).ok()?,
            text: rest.split_once(';')?.0.trim(),
        })
    };
    function
        .unwrap_or_default()
        .lines()
        .filter_map(instruction)
        .collect()
}

/// The least instructions for each add, of the loops that load and have one of `adds`.
fn for_an_add(code: &[Instruction<'_>], adds: &[&str]) -> Option<f64> {
    let ratio = |end: usize| {
        let (opcode, target) = code[end].text.rsplit_once("0x")?;
        let target = u32::from_str_radix(target, 16)
            .ok()
            .filter(|_| opcode.contains("BRA"))?;
        let start = code[..end].iter().position(|line| line.address == target)?;
        let body = &code[start..=end];
        let count = |opcode| {
            body.iter()
                .filter(|line| line.text.contains(opcode))
                .count()
        };
        let adds = adds.iter().copied().map(count).sum::<usize>();
        (adds > 0 && count("LDG") > 0).then(|| body.len() as f64 / adds as f64)
    };
    (0..code.len()).filter_map(ratio).min_by(f64::total_cmp)
}

fn spills(code: &[Instruction<'_>]) -> bool {
    let mut words = code.iter().flat_map(|line| line.text.split([' ', '.']));
    words.any(|word| word == "STL" || word == "LDL")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_loop_is_counted_and_a_spill_is_found() {
        let sass = |before: &str| {
            format!(
                "Function : k\n/*0000*/ {before} ;\n/*0010*/ LDG.E.64 R2, [R4] ;\n\
                 /*0020*/ REDG.E.ADD.F64.RN [R6], R2 ;\n/*0030*/ @P1 BRA 0x70 ;\n\
                 /*0040*/ REDG.E.ADD.F64.RN [R8], R3 ;\n/*0050*/ @P0 BRA 0x10 ;\n/*0060*/ NOP ;\n/*0070*/ EXIT ;"
            )
        };
        let clean = sass("MOV R1, R2");
        let spilling = sass("STL.64 [R1], R2");
        assert_eq!(
            for_an_add(&instructions(&clean, "k"), ATOMIC_ADDS),
            Some(2.5)
        );
        assert_eq!(
            for_an_add(&instructions(&clean, "other"), ATOMIC_ADDS),
            None
        );
        assert!(!spills(&instructions(&clean, "k")) && spills(&instructions(&spilling, "k")));
    }
}
