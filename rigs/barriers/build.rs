//! Takes the kernels that have barriers out of the manual and the starters, so that the tests run those
//! and not copies of them.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

/// The calls that hold a barrier.
const BARRIERS: [&str; 4] = ["barrier()", "Tile::open(", ".flush(", ".close()"];
const OPEN: &str = "Device::open(\"cpu\")?";

fn main() {
    let out = env::var("OUT_DIR").unwrap();
    let write = |name: &str, code| fs::write(Path::new(&out).join(name), code).unwrap();
    write("manual.rs", manual());
    for starter in ["amd", "nvidia", "portable"] {
        let mut found = glob::glob(&format!("../../starters/{starter}/**/src/lib.rs")).unwrap();
        let source = read(found.next().expect(starter).unwrap().to_str().unwrap());
        write(&format!("{starter}.rs"), for_the_host(&source));
    }
}

fn read(path: &str) -> String {
    println!("cargo::rerun-if-changed={path}");
    fs::read_to_string(path).expect(path).replace("\r\n", "\n")
}

/// An array with each doc test that has a barrier: its page, its count of them, and its code as a closure.
fn manual() -> String {
    println!("cargo::rerun-if-changed=../../docs");
    let pages = glob::glob("../../docs/**/*.md").unwrap();
    let pages = pages.map(|page| page.unwrap().display().to_string());
    let mut array = String::new();
    for page in pages.chain(["../../README.md".into()]) {
        for rest in read(&page).split("\n```rust\n").skip(1) {
            let (block, _) = rest.split_once("\n```").unwrap();
            let count = BARRIERS.map(|call| block.matches(call).count());
            let count: usize = count.iter().sum();
            if count > 0 {
                let body = on_the_given_device(block);
                writeln!(array, "({page:?}, {count}, |under_test| {{ {body} }}),").unwrap();
            }
        }
    }
    format!("[{array}]")
}

fn on_the_given_device(block: &str) -> String {
    let shown = block.replace("\n# ", "\n");
    if !shown.contains(OPEN) {
        return shown + "\nlaunch_it!(under_test)";
    }
    shown
        .replace(&format!("omnatomic_launch::{OPEN}"), OPEN)
        .replace(OPEN, "under_test.clone()")
}

/// A starter's kernel without what only its GPU can compile.
fn for_the_host(source: &str) -> String {
    let start = source.find("use omnatomic::").unwrap();
    let end = source.find("#[panic_handler]").unwrap_or(source.len());
    source[start..end]
        .replace("#[unsafe(no_mangle)]\n", "")
        .replace("extern \"gpu-kernel\" ", "")
}
