//! What a workgroup or a subgroup does together must not be copied into the arms of a branch.
//!
//! Each collective is compiled in each of the shapes that tempt the compiler, with the recipe's flags
//! and with none, and its instructions are counted.

use super::target::{Kernel, Target, Told};
use super::{copies, source};
use anyhow::{Result, ensure};
use omnatomic_gpu_build::Convergence;

/// What surrounds a collective, `@`. Each but the first invites a different pass to copy it.
const SHAPES: [&str; 5] = [
    "let x = y; @",
    "let x = if l == 0 { cell.fetch_inc(Relaxed) } else { 0 }; @",
    "let first = l == 0; if first { *out.add(2) = x } @ if first { cell.store(y, Relaxed) } else { *out.add(1) = n }",
    "let seen = if l == 0 { Some(cell.load(Relaxed)) } else { None }; @ if let Some(seen) = seen { *out.add(1) = seen }",
    "if l == 0 { *out.add(2) = x } @ not_inlined(out, l);",
];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// The whole workgroup or subgroup meets in it, so there must be no second one.
    Workgroup,
    /// It acts among whichever lanes call it, so a copy is right if it is whole.
    Subgroup,
    /// The user's own function around a barrier, which only the flags protect. It is the control.
    Wrapped,
}

/// `v` differs among lanes. LLVM drops a shuffle of a value that does not, which would upset the counts.
const COLLECTIVES: [(Kind, &str); 16] = [
    (Kind::Workgroup, "workgroup::barrier();"),
    (
        Kind::Workgroup,
        "workgroup::with_memory(|slot: &AtomicU32| slot.store(x, Relaxed));",
    ),
    (
        Kind::Workgroup,
        "let _ = Tile::open(op::Add, many::<AtomicU32>(cells), l, x as usize);",
    ),
    (Kind::Workgroup, "tile.flush(many::<AtomicU32>(cells), l);"),
    (
        Kind::Workgroup,
        "*out = tile.close().sum::<usize>() as u32;",
    ),
    (
        Kind::Subgroup,
        "*out = aggregate::ticket(many::<AtomicU32>(cells), x as usize);",
    ),
    (
        Kind::Subgroup,
        "*out = (aggregate::ticket(many::<AtomicU64>(cells), x as usize) >> 16) as u32;",
    ),
    (
        Kind::Subgroup,
        "*out = aggregate::reserve(many::<AtomicU32>(cells), v as usize % 64, x ^ v);",
    ),
    (
        Kind::Workgroup,
        "*out = subgroup::shuffle(x ^ v, subgroup::ballot(x > v).count() ^ v);",
    ),
    (
        Kind::Workgroup,
        "*out = subgroup::scan(op::Add, subgroup::reduce(op::Max, x ^ v));",
    ),
    (
        Kind::Subgroup,
        "aggregate::min(many::<AtomicF32>(cells), l, x as f32);",
    ),
    (
        Kind::Subgroup,
        "aggregate::add(many::<AtomicSum<[f64; 3]>>(cells), l, [x as f64; 3]);",
    ),
    (
        Kind::Subgroup,
        "aggregate::fold(n, x, |a, b| if a > b { a / 3 } else { b }, |total| *out = total);",
    ),
    (
        Kind::Subgroup,
        "many::<Locked<u32>>(cells)[0].with(|value| if *value == 0 { *value = x });",
    ),
    (Kind::Wrapped, "*out = broadcast(cell, l, x);"),
    (Kind::Wrapped, "wait();"),
];

const HELPERS: &str = "
use aggregate::Tile;
#[inline(always)]
unsafe fn many<'a, C>(cells: *mut u8) -> &'a [C; 64] { &*cells.cast() }
#[inline(never)]
unsafe fn not_inlined(out: *mut u32, l: usize) { out.add(l).write_volatile(1) }
unsafe fn broadcast(slot: &AtomicU32, l: usize, x: u32) -> u32 {
    if l == 0 { slot.store(x, Relaxed) }
    workgroup::barrier();
    let x = slot.load(Relaxed);
    workgroup::barrier();
    x
}
unsafe fn wait() { workgroup::barrier() }
";

/// The barriers, votes, shuffles, matches and declarations of workgroup memory.
fn count(kernel: &Kernel) -> [usize; 5] {
    let kinds: [&[&str]; 5] = [
        &["bar.sync", "barrier.sync", "s_barrier"],
        &["vote."],
        &["shfl.", "ds_bpermute"],
        &["match."],
        &["omnatomic_shared"],
    ];
    kinds.map(|words| {
        let has = |line: &&String| words.iter().any(|word| line.contains(word));
        kernel.code.lines.iter().filter(has).count()
    })
}

fn build(target: Target, convergence: Convergence) -> Result<Vec<Kernel>> {
    let bodies = COLLECTIVES.iter().flat_map(|(_, collective)| {
        let tile = if collective.contains("tile.") {
            "let tile = Tile::open(op::Add, many::<AtomicU32>(cells.add(256)), l, 32);"
        } else {
            ""
        };
        SHAPES.map(|shape| {
            format!(
                "let l = thread(); let v = *out.add(8 + l); {tile} {}",
                shape.replace('@', collective)
            )
        })
    });
    let kernels: String = bodies
        .enumerate()
        .map(|(index, body)| source::kernel(target, index, "AtomicU32", "u32", "argument", &body))
        .collect();
    let count = COLLECTIVES.len() * SHAPES.len();
    target.build_with(convergence, &(kernels + HELPERS), count)
}

/// Checks one target of each way to write the collectives, and says so.
pub(super) fn check(target: Target) -> Result<&'static str> {
    let (Target::Amd("gfx942")
    | Target::Ptx {
        sm: 60 | 70,
        told: Told::Chip,
        ..
    }
    | Target::Ptx {
        told: Told::Version,
        ..
    }) = target
    else {
        return Ok("");
    };
    let flagged = build(target, Convergence::Flags)?;
    let bare = build(target, Convergence::NoFlags)?;
    let mut problems = Vec::new();
    let mut controls = 0;
    let mut found = 0;
    let kernels = flagged.chunks(SHAPES.len()).zip(bare.chunks(SHAPES.len()));
    for ((kind, collective), (flagged, bare)) in COLLECTIVES.into_iter().zip(kernels) {
        let once = count(&flagged[0]);
        for (shape, (flagged, bare)) in SHAPES.iter().zip(flagged.iter().zip(bare)) {
            let mut copied = |kernel, flags| {
                let code = shape.replace('@', collective);
                let got = count(kernel);
                problems.push(format!("{flags}, {got:?} for {once:?} in `{code}`"));
            };
            if count(flagged) != once {
                copied(flagged, "with the flags");
            }
            let is_times = |times: usize| count(bare) == once.map(|n| n * times);
            match kind {
                _ if is_times(1) => {}
                Kind::Subgroup if is_times(2) => {}
                Kind::Wrapped => {
                    controls += 1;
                    found += usize::from(copies::in_ptx_kernel(&bare.code).is_some());
                }
                _ => copied(bare, "with no flag"),
            }
        }
    }
    ensure!(problems.is_empty(), "copied:\n{}", problems.join("\n"));
    ensure!(controls > 0, "the control was not copied");
    ensure!(
        found == controls || matches!(target, Target::Amd(_)),
        "the search of the images finds {found} of {controls} copied controls"
    );
    Ok("; convergent with no flag")
}
