//! Waiting, `sync`, subgroups and the bit operations, which are not cells of the matrix.

use crate::verify::listing::Listing;
use crate::verify::source;
use crate::verify::target::Target;
use anyhow::{Result, ensure};

/// One use of the library, beside the vendors' ways to do it. Each is the body of a kernel on `u32`,
/// whose cell is `cell` in Rust and `p` in C++.
pub(super) struct Idiom {
    pub(super) rust: &'static str,
    /// What its PTX must hold.
    pub(super) ptx: &'static [&'static str],
    pub(super) cuda: &'static str,
    /// Where clang has builtins for it.
    pub(super) hip: Option<&'static str>,
    /// Why it may be longer than CUDA's, if it may.
    pub(super) excuse: Option<&'static str>,
}

/// `l` is the thread's number, and `v` a value that differs among threads. `all` are the cells.
const RUST_LOCALS: &str = "let l = thread(); let v = x ^ l as u32; let out = out.add(l); \
    let all = &*cells.cast::<[Atomic<u32, Device, Global>; 64]>(); \
    let latch = &*cell.as_ptr().cast::<sync::Latch<Device, Global>>(); \
    let barrier = &*cell.as_ptr().cast::<sync::Barrier<Device, Global>>(); \
    let semaphore = &*cell.as_ptr().cast::<sync::Semaphore<Device, Global>>(); \
    let float = &*cell.as_ptr().cast::<Atomic<f32, Device, Global>>();";
const C_LOCALS: &str = "unsigned v = x ^ THREAD; out += THREAD;";

const fn idiom(
    rust: &'static str,
    ptx: &'static [&'static str],
    cuda: &'static str,
    hip: Option<&'static str>,
) -> Idiom {
    Idiom {
        rust,
        ptx,
        cuda,
        hip,
        excuse: None,
    }
}

const POLLS: &[&str] = &["ld.acquire.gpu.global", "nanosleep"];

#[rustfmt::skip]
pub(super) const IDIOMS: &[Idiom] = &[
    idiom("cell.wait(x, Acquire)", POLLS, "REF(p).wait(x, cuda::memory_order_acquire)",
        Some("while (LOAD(p) == x) SLEEP")),
    idiom("cell.notify_all()", &[], "REF(p).notify_all()", Some("")),
    idiom("latch.count_down(x)", &["red.release.gpu.global.add"], "AS(latch)->count_down(x)",
        Some("RMW(sub, p, x, RELEASE)")),
    idiom("latch.wait()", POLLS, "AS(latch)->wait()", Some("while (LOAD(p) != 0) SLEEP")),
    idiom("barrier.arrive_and_wait()", &["atom.release.gpu.global.add", "ld.acquire.gpu.global"],
        "AS(barrier)->arrive_and_wait()", None),
    idiom("semaphore.acquire()", &["atom.acquire.gpu.global.cas", "nanosleep"], "AS(counting_semaphore)->acquire()", None),
    idiom("semaphore.release(x)", &["red.release.gpu.global.add"], "AS(counting_semaphore)->release(x)",
        Some("RMW(add, p, x, RELEASE)")),
    idiom("if cell.bit_set(x, Relaxed) { *out = v }", &["global.or.b32"], "if (atomicOr(p, 1u << x % 32) & 1u << x % 32) *out = v",
        Some("if (RMW(or, p, 1u << x % 32, RELAXED) >> x % 32 & 1) *out = v")),
    Idiom {
        excuse: Some("LLVM makes the number with a second shift, so `ptxas` keeps the count's mask"),
        ..idiom("*out = cell.bit_set(x, Relaxed) as u32", &["global.or.b32"], "*out = (atomicOr(p, 1u << x % 32) & 1u << x % 32) != 0", None)
    },
    idiom("float.neg(Relaxed)", &["red.relaxed.gpu.global.xor"], "atomicXor(p, 1u << 31)", Some("RMW(xor, p, 1u << 31, RELAXED)")),
    idiom("float.abs(Relaxed)", &["red.relaxed.gpu.global.and"], "atomicAnd(p, ~0u >> 1)", Some("RMW(and, p, ~0u >> 1, RELAXED)")),
    idiom("*out = subgroup::ballot(v > y).count()", &["vote.sync.ballot"], "*out = __popc(__ballot_sync(~0u, v > y))",
        Some("*out = __builtin_popcountl(__builtin_amdgcn_ballot_w64(v > y))")),
    idiom("*out = subgroup::shuffle(v, y)", &["shfl.sync.idx"], "*out = __shfl_sync(~0u, v, y)",
        Some("*out = __builtin_amdgcn_ds_bpermute(4 * y, v)")),
    idiom("*out = subgroup::reduce(op::Add, v)", &["redux.sync.add"], "*out = __reduce_add_sync(~0u, v)", None),
    // These allow for lanes that have returned, as a coalesced group does and a tile does not.
    idiom("*out = subgroup::reduce(op::Add, v as f32) as u32", &["shfl.sync"],
        "*out = cg::reduce(cg::coalesced_threads(), (float)v, cg::plus<float>())", None),
    idiom("*out = subgroup::scan(op::Add, v)", &["shfl.sync"], "*out = cg::inclusive_scan(cg::coalesced_threads(), v)", None),
    idiom("*out = aggregate::ticket(all, 0)", &["global.add.u32"], "*out = atomicAdd(cells, 1)", None),
    idiom("*out = aggregate::ticket(all, v as usize % 64)", &["global.add.u32"], "*out = atomicAdd(cells + v % 64, 1)", None),
    idiom("*out = aggregate::reserve(all, v as usize % 64, v)", &["match.any.sync", "global.add.u32"],
        "auto peers = cg::labeled_partition(cg::coalesced_threads(), v % 64); auto end = REF(cells + v % 64); \
         *out = cg::exclusive_scan_update(peers, end, v)", None),
];

/// A kernel for each idiom, named from `k{first}` on.
pub(super) fn kernels<'a>(
    target: Target,
    first: usize,
    idioms: impl IntoIterator<Item = &'a Idiom>,
) -> String {
    let kernel = |(index, idiom): (usize, &Idiom)| {
        let holder = "Atomic<u32, Device, Global>";
        let body = idiom.rust;
        let body = format!("{RUST_LOCALS} {body};");
        source::kernel(target, index, holder, "u32", "argument", &body)
    };
    (first..).zip(idioms).map(kernel).collect()
}

/// A C++ kernel shaped as the Rust one is.
pub(super) fn c_kernel(name: &str, body: &str) -> String {
    super::shaped(
        name,
        "unsigned",
        &format!("T *p = cells + THREAD; {C_LOCALS} {body}"),
    )
}

impl Idiom {
    pub(super) fn check_ptx(&self, code: &Listing) -> Result<()> {
        for wanted in self.ptx {
            ensure!(code.find(&[wanted]).is_some(), "it has no `{wanted}`");
        }
        ensure!(
            code.find(&["call", "__local_depot"]).is_none(),
            "it calls, or keeps values on the stack"
        );
        Ok(())
    }
}
