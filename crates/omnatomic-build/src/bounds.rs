//! Launch bounds, for which rustc has no attribute. `kernel!` leaves them in the name of a symbol, as
//! `NAME__bounds_16x8x_2`, and the build passes them on from there.

use std::collections::BTreeSet;

const MARK: &str = "__bounds_";

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Bounds {
    kernel: String,
    threads: u32,
    /// The least number of workgroups that must fit one multiprocessor.
    groups: u32,
}

/// Those that PTX or a code object names.
pub(crate) fn find(code: &[u8]) -> BTreeSet<Bounds> {
    let parse = |symbol: &str| {
        let (kernel, bounds) = symbol.rsplit_once(MARK)?;
        let (shape, groups) = bounds.split_once('_')?;
        let sizes = shape
            .split_terminator('x')
            .map(|size| size.parse::<u32>().ok());
        Some(Bounds {
            kernel: kernel.into(),
            threads: sizes.product::<Option<u32>>()?,
            groups: groups.parse().ok()?,
        })
    };
    let text = String::from_utf8_lossy(code);
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.filter_map(parse).collect()
}

/// Puts the directives between each kernel's parameters and its body. A launch always lays a workgroup
/// along x.
pub(crate) fn add_to_ptx(ptx: &mut String, all: &BTreeSet<Bounds>) {
    for bounds in all {
        let Some(entry) = ptx.find(&format!(".entry {}(", bounds.kernel)) else {
            continue;
        };
        let body = entry + ptx[entry..].find('{').unwrap_or_default();
        // Cargo leaves the file as it was if nothing has changed.
        if !ptx[entry..body].contains(".reqntid") {
            let Bounds {
                threads, groups, ..
            } = bounds;
            ptx.insert_str(
                body,
                &format!(".reqntid {threads}, 1, 1\n.minnctapersm {groups}\n"),
            );
        }
    }
}

/// The input of LLVM's pass `forceattrs`.
pub(crate) fn amd_attributes(all: &BTreeSet<Bounds>) -> String {
    let line = |Bounds {
                    kernel, threads, ..
                }: &Bounds| {
        format!("{kernel},amdgpu-flat-work-group-size={threads},{threads}\n")
    };
    all.iter().map(line).collect()
}

#[test]
fn bounds_reach_their_own_kernel_once() {
    let mut ptx = String::from(
        ".global .b8 blur__bounds_16x8x_2[1];\n.entry blur_more(a)\n{}\n.entry blur(a)\n{}\n",
    );
    let all = find(ptx.as_bytes());
    add_to_ptx(&mut ptx, &all);
    add_to_ptx(&mut ptx, &all);
    let bounded = "more(a)\n{}\n.entry blur(a)\n.reqntid 128, 1, 1\n.minnctapersm 2\n{}\n";
    assert!(ptx.ends_with(bounded), "{ptx}");
    assert_eq!(
        amd_attributes(&all),
        "blur,amdgpu-flat-work-group-size=128,128\n"
    );
}
