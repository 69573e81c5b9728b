//! The shim as LLVM IR. Each function is a `switch` on its selector, with one atomic in each case.

use super::Code;
use super::table::{LDS_LIMIT, LDS_STEP, RMW, selector};

/// The functions are `convergent` so that the linker's LLVM does not split a call of one, and copy a
/// shuffle or a barrier along with it.
const HEADER: &str = r#"target triple = "amdgcn-amd-amdhsa"
target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
attributes #0 = { alwaysinline convergent nounwind }
!0 = !{}
"#;

// In the order that `selector` counts them.
const ORDERS: [&str; 5] = ["monotonic", "acquire", "release", "acq_rel", "seq_cst"];
/// A cluster widens to the agent, and the system scope has no name.
const SCOPES: [&str; 6] = [
    "singlethread",
    "wavefront",
    "workgroup",
    "agent",
    "agent",
    "",
];
/// The pointer, and the promises that a read-modify-write makes about its allocation.
const SPACES: [(&str, &str); 3] = [
    ("ptr %generic", ""),
    (
        "ptr addrspace(1) %global",
        ", !amdgpu.no.fine.grained.memory !0, !amdgpu.no.remote.memory !0",
    ),
    ("ptr addrspace(3) %shared", ""),
];

/// Lets gfx90a use its f32 add, which flushes subnormals. Later chips keep them regardless.
const MAY_FLUSH: &str = ", !amdgpu.ignore.denormal.mode !0";

const LOADS: &[usize] = &[0, 1, 4];
const STORES: &[usize] = &[0, 2, 4];
const FENCES: &[usize] = &[1, 2, 3, 4];
const ALL: &[usize] = &[0, 1, 2, 3, 4];

/// A selector, and the instructions for it. Names that end in `$` are made unique to the case.
type Case = (u32, String);

/// One combination of ordering, scope and space.
struct Variant {
    order: &'static str,
    /// The scope and the ordering, as they follow the operands.
    sync: String,
    ptr: &'static str,
    promises: &'static str,
}

fn cases(
    code: Code,
    orders: &[usize],
    spaces: usize,
    body: impl Fn(&Variant) -> String,
) -> Vec<Case> {
    let mut cases = Vec::new();
    for &o in orders {
        for (s, scope) in SCOPES.iter().enumerate() {
            for (m, &(ptr, promises)) in SPACES.iter().enumerate().take(spaces) {
                let order = ORDERS[o];
                let sync = format!("syncscope(\"{scope}\") {order}");
                cases.push((
                    selector(code, o, s, m),
                    body(&Variant {
                        order,
                        sync,
                        ptr,
                        promises,
                    }),
                ));
            }
        }
    }
    cases
}

fn function(signature: &str, prelude: &str, cases: &[Case]) -> String {
    let labels: String = cases
        .iter()
        .map(|(n, _)| format!(" i32 {n}, label %case{n}"))
        .collect();
    let blocks: String = cases
        .iter()
        .map(|(n, body)| format!("case{n}:\n{}\n", body.replace('$', &n.to_string())))
        .collect();
    format!(
        "define hidden {signature} #0 {{\n{prelude}switch i32 %selector, label %none [{labels} ]\nnone:\nunreachable\n{blocks}}}\n"
    )
}

/// A function on a cell of `bits` bits. Its operands and result travel as `i64`.
fn access(name: &str, bits: usize, operands: &[&str], cases: &[Case]) -> String {
    let mut signature = format!("i64 @omnatomic_{name}_{bits}(i32 %selector, ptr %generic");
    let mut prelude = "%global = addrspacecast ptr %generic to ptr addrspace(1)\n\
                       %shared = addrspacecast ptr %generic to ptr addrspace(3)\n"
        .to_string();
    for operand in operands {
        signature += &format!(", i64 %wide_{operand}");
        prelude += &format!(
            "%{operand} = {} i64 %wide_{operand} to i{bits}\n",
            if bits == 64 { "bitcast" } else { "trunc" }
        );
    }
    function(&(signature + ")"), &prelude, cases)
}

fn accesses(bits: usize) -> String {
    let int = format!("i{bits}");
    let align = format!("align {}", bits / 8);
    let widen = if bits == 64 { "bitcast" } else { "zext" };
    let ret = format!("%wide$ = {widen} {int} %old$ to i64\nret i64 %wide$");

    let loads = cases(Code::None, LOADS, 3, |v| {
        format!(
            "%old$ = load atomic {int}, {} {}, {align}\n{ret}",
            v.ptr, v.sync
        )
    });
    let stores = cases(Code::None, STORES, 3, |v| {
        format!(
            "store atomic {int} %value, {} {}, {align}\nret i64 0",
            v.ptr, v.sync
        )
    });
    let exchanges = cases(Code::None, ALL, 3, |v| {
        let failure = match v.order {
            "release" => "monotonic",
            "acq_rel" => "acquire",
            same => same,
        };
        format!(
            "%pair$ = cmpxchg {}, {int} %current, {int} %new {} {failure}, {align}\n\
             %old$ = extractvalue {{ {int}, i1 }} %pair$, 0\n{ret}",
            v.ptr, v.sync
        )
    });
    let rows = RMW
        .iter()
        .filter(|(_, _, widths, _)| widths.contains(&bits));
    let updates: Vec<_> = rows
        .flat_map(|&(code, op, _, float)| {
            cases(code, ALL, 3, |Variant { sync, ptr, promises, .. }| match float {
                None => format!("%old$ = atomicrmw {op} {ptr}, {int} %operand {sync}, {align}{promises}\n{ret}"),
                Some(ty) => {
                    let flush = if ty == "float" && !promises.is_empty() { MAY_FLUSH } else { "" };
                    format!(
                        "%x$ = bitcast {int} %operand to {ty}\n\
                         %y$ = atomicrmw {op} {ptr}, {ty} %x$ {sync}, {align}{promises}{flush}\n\
                         %old$ = bitcast {ty} %y$ to {int}\n{ret}"
                    )
                }
            })
        })
        .collect();

    access("load", bits, &[], &loads)
        + &access("store", bits, &["value"], &stores)
        + &access("compare_exchange", bits, &["current", "new"], &exchanges)
        + &access("rmw", bits, &["operand"], &updates)
}

/// A variable of each size. A kernel pays only for the one that it names.
fn workgroup_memory() -> String {
    let steps = 0..=(LDS_LIMIT / LDS_STEP) as u32;
    let variables: String = steps
        .clone()
        .map(|n| {
            format!(
                "@lds{n} = internal addrspace(3) global [{} x i8] poison, align {LDS_STEP}\n",
                n.max(1) as usize * LDS_STEP
            )
        })
        .collect();
    let cases: Vec<_> = steps
        .map(|n| {
            (
                n,
                "ret ptr addrspacecast (ptr addrspace(3) @lds$ to ptr)".to_string(),
            )
        })
        .collect();
    variables + &function("ptr @omnatomic_lds(i32 %selector)", "", &cases)
}

pub(super) fn module() -> String {
    let fences = cases(Code::None, FENCES, 1, |v| {
        format!("fence {}\nret void", v.sync)
    });
    let accesses: String = [8, 16, 32, 64].map(accesses).concat();
    HEADER.to_string()
        + &accesses
        + &function("void @omnatomic_fence(i32 %selector)", "", &fences)
        + &workgroup_memory()
}
