//! NVIDIA: no more SASS instructions than the better of libcu++ and the CUDA builtin.

use super::idioms::{self, IDIOMS};
use super::{c_order, c_type, kernel};
use crate::verify::cell::{Cell, Holder, Op, Order, Scope, Space, Ty};
use crate::verify::read::ptx;
use crate::verify::source::{self, Address};
use crate::verify::target::Target;
use crate::verify::{Findings, listing, report};
use anyhow::{Context, Result, ensure};
use omnatomic_gpu_build as gpu;
use omnatomic_gpu_build::output;
use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::process::Command;

const PRELUDE: &str = r#"#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/latch>
#include <cuda/semaphore>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#define KERNEL extern "C" __global__ void
#define THREAD (unsigned long)threadIdx.x
#define TILE __shared__ __align__(16) char tile[16384]
#define REF(p) cuda::atomic_ref<T, cuda::thread_scope_device>(*(p))
#define AS(kind) ((cuda::kind<cuda::thread_scope_device> *)p)
namespace cg = cooperative_groups;
using f16 = __half;
using bf16 = __nv_bfloat16;
template <class T, class F> __device__ T retry(T *p, T seen, F f) {
  T old;
  do { old = seen; seen = atomicCAS(p, old, f(old)); } while (seen != old);
  return old;
}
"#;

const TYPES: [Ty; 12] = [
    Ty::U8,
    Ty::U16,
    Ty::I16,
    Ty::U32,
    Ty::I32,
    Ty::U64,
    Ty::I64,
    Ty::U128,
    Ty::F16,
    Ty::Bf16,
    Ty::F32,
    Ty::F64,
];

const VECTORS: [(Ty, usize, &str); 4] = [
    (Ty::F32, 2, "float2"),
    (Ty::F32, 4, "float4"),
    (Ty::F16, 2, "__half2"),
    (Ty::Bf16, 2, "__nv_bfloat162"),
];

fn libcudacxx(cell: Cell) -> Option<String> {
    let scope = match cell.scope {
        Scope::Workgroup => "cuda::thread_scope_block",
        Scope::Device => "cuda::thread_scope_device",
        _ => "cuda::thread_scope_system",
    };
    let order = format!("cuda::memory_order_{}", c_order(cell.order));
    let at = format!("cuda::atomic_ref<T, {scope}>(*p)");
    Some(match cell.op {
        _ if matches!(cell.ty, Ty::F16 | Ty::Bf16) || cell.lanes() > 1 => return None,
        Op::IncMod | Op::DecMod => return None,
        Op::Fence => format!("cuda::atomic_thread_fence({order}, {scope})"),
        Op::Load => format!("{at}.load({order})"),
        Op::Store => format!("{at}.store(x, {order})"),
        Op::Swap => format!("{at}.exchange(x, {order})"),
        // Its 128-bit compare-exchange is short because it is wrong: it never loads the expected value.
        Op::CompareExchange if cell.ty == Ty::U128 => return None,
        op if cell.ty == Ty::U128 => {
            let new = match op {
                Op::Max => "old > x ? old : x",
                _ => "old + x",
            };
            format!("retry(p, {at}.load({order}), [=](T old) {{ return {new}; }})")
        }
        Op::CompareExchange => {
            format!("({at}.compare_exchange_strong(y, x, {order}, cuda::memory_order_relaxed), y)")
        }
        op => format!("{at}.fetch_{op}(x, {order})"),
    })
}

/// The builtins are relaxed.
fn builtin(cell: Cell) -> Option<String> {
    let word = cell.ty.is_integer() && cell.ty.bytes() >= 4;
    let (name, operands) = match cell.op {
        _ if cell.order != Order::Relaxed => return None,
        Op::Add if word || cell.ty.is_float() => ("Add", "x"),
        Op::Sub if word || cell.ty.is_float() => ("Add", "-x"),
        Op::Swap if word || matches!(cell.ty, Ty::F32 | Ty::U128) => ("Exch", "x"),
        Op::CompareExchange if word || matches!(cell.ty, Ty::U16 | Ty::U128) => ("CAS", "y, x"),
        Op::IncMod if cell.ty == Ty::U32 => ("Inc", "x"),
        Op::DecMod if cell.ty == Ty::U32 => ("Dec", "x"),
        Op::Min | Op::Max | Op::And | Op::Or | Op::Xor if word => (&*format!("{:?}", cell.op), "x"),
        _ => return None,
    };
    let suffix = match cell.scope {
        Scope::Workgroup if cell.space != Space::Shared => "_block",
        Scope::System => "_system",
        _ => "",
    };
    Some(format!("atomic{name}{suffix}(p, {operands})"))
}

/// The instructions of each kernel, less the padding.
pub(super) fn counts(cubin: &Path) -> Result<HashMap<String, usize>> {
    let text = output(Command::new("cuobjdump").arg("-sass").arg(cubin))?;
    fs::write(cubin.with_extension("sass"), &text)?;
    let kernels = text.split("Function : ").skip(1).map(|kernel| {
        let code = kernel
            .lines()
            .filter(|line| line.contains(';') && !line.contains(" NOP"));
        (kernel.split_whitespace().take(1).collect(), code.count())
    });
    Ok(kernels.collect())
}

/// Why a cell may be longer than its peer, if it may.
fn excuse(cell: Cell) -> Option<&'static str> {
    match cell.op {
        Op::Min | Op::Max if cell.ty.is_float() => Some("the rule for NaN and zeros"),
        Op::Min | Op::Max if cell.ty.bytes() < 4 && !cell.returns() => {
            Some("it skips a write that cannot win")
        }
        Op::Add if cell.ty.bytes() < 4 && cell.space == Space::Generic && cell.returns() => {
            Some("the word's address is found so that the test for the stack folds away")
        }
        Op::Sub if cell.ty.is_float() => {
            Some("LLVM negates the operand with an `xor`, which `ptxas` does not fold")
        }
        _ => None,
    }
}

pub(in crate::verify) fn compare(target: Target, findings: &mut Findings) -> Result<String> {
    let mut cells = super::cells(target, &TYPES);
    cells.extend(VECTORS.map(|(ty, lanes, _)| Cell::new(Holder::Sum(lanes), ty, Op::Add)));
    cells.retain(|&cell| libcudacxx(cell).or(builtin(cell)).is_some());
    let source = source::kernels(target, &cells, Address::Known);
    let built = target.compile(&(source + &idioms::kernels(target, cells.len(), IDIOMS)))?;
    let ours = counts(&gpu::ptxas(&built, 90)?)?;
    let code = listing::parse(&fs::read_to_string(built)?, &ptx::SYNTAX);

    let mut text = PRELUDE.to_string();
    for (index, &cell) in cells.iter().enumerate() {
        let vector = VECTORS
            .iter()
            .find(|&&(ty, lanes, _)| (ty, lanes) == (cell.ty, cell.lanes()));
        let ty = vector.map_or(c_type(cell.ty), |vector| vector.2);
        for (prefix, call) in [('l', libcudacxx(cell)), ('b', builtin(cell))] {
            text.extend(call.map(|call| kernel(&format!("{prefix}{index}"), cell, ty, &call)));
        }
    }
    for (index, idiom) in (cells.len()..).zip(IDIOMS) {
        text += &idioms::c_kernel(&format!("l{index}"), idiom.cuda);
        findings.note(idiom.rust, idiom.check_ptx(&code[&format!("k{index}")]));
    }
    let dir = target.dir();
    fs::write(dir.join("peer.cu"), text)?;
    let flags = [
        "-w",
        "-O3",
        "-arch=sm_90",
        "-cubin",
        "peer.cu",
        "-o",
        "peer.cubin",
    ];
    output(Command::new("nvcc").current_dir(&dir).args(flags))?;
    let theirs = counts(&dir.join("peer.cubin"))?;

    let mut longer = Vec::new();
    let mut shorter = 0;
    let named = cells.iter().map(|&cell| (cell.to_string(), excuse(cell)));
    let named = named.chain(IDIOMS.iter().map(|idiom| (idiom.rust.into(), idiom.excuse)));
    for (index, (cell, excuse)) in named.enumerate() {
        let peers = ['l', 'b']
            .iter()
            .filter_map(|prefix| theirs.get(&format!("{prefix}{index}")));
        let ours = ours[&format!("k{index}")];
        let &best = peers.min().context("a peer's kernel is missing")?;
        shorter += usize::from(ours < best);
        match excuse {
            _ if ours <= best => {}
            Some(why) => longer.push(vec![
                format!("`{cell}`"),
                ours.to_string(),
                best.to_string(),
                why.into(),
            ]),
            None => findings.problems.push(format!(
                "{target}: {cell} (k{index}): {ours} instructions against {best}"
            )),
        }
    }
    ensure!(shorter > 0, "the counts do not tell kernels apart");
    let all = cells.len() + IDIOMS.len();
    let level = all - shorter - longer.len();
    let sentence = format!(
        "Of {all} cells, {shorter} are shorter than the better peer, {level} are level, and these are longer:\n\n"
    );
    let head = ["Cell", "Ours", "Peer", "Why"].map(String::from);
    findings
        .tables
        .push(("cuda", sentence + &report::table(&head, longer)));
    Ok(format!("; {all} beside nvcc"))
}
