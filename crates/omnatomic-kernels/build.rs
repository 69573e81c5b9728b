//! Gives these sources a name. An AMD code object is built apart from the program, and bears the name,
//! so that the program can refuse one whose kernels are not those that it expects.

use std::path::Path;
use std::{fs, io};

/// FNV-1a, because the hasher of `std` may change from one compiler to the next.
fn hash(mut state: u64, path: &Path) -> io::Result<u64> {
    if path.is_dir() {
        let entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
        let mut paths = entries.collect::<io::Result<Vec<_>>>()?;
        paths.sort();
        return paths
            .iter()
            .try_fold(state, |state, path| hash(state, path));
    }
    if path.extension().is_some_and(|extension| extension == "rs") {
        // Git may have changed the ends of the lines.
        for byte in fs::read(path)?.into_iter().filter(|&byte| byte != b'\r') {
            state = (state ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        }
    }
    Ok(state)
}

fn main() -> io::Result<()> {
    let hash = hash(0xcbf2_9ce4_8422_2325, Path::new("src"))?;
    let version = env!("CARGO_PKG_VERSION").replace(['.', '-', '+'], "_");
    println!("cargo::rustc-env=SOURCES=omnatomic_kernels_{version}_{hash:016x}");
    println!("cargo::rerun-if-changed=src");
    Ok(())
}
