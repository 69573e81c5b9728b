//! The AMD code objects that `cargo xtask hip` installs. Not a stable interface.
//!
//! Each holds all of omnatomic's own kernels for one chip, so none is committed. It is built apart from
//! the program, which must therefore refuse one whose kernels are not those that it expects. So each
//! kernel crate's build script calls [`name_sources`], its AMDGPU build exports that name as a symbol,
//! and its host build gives the name to [`find`].

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{env, fs, io};

/// A code object, or why there is none.
pub type Found = Result<&'static [u8], &'static str>;

/// The code object for a chip, if it was built from the sources of this name.
pub fn find(chip: &str, sources: &'static str) -> Found {
    static KNOWN: Mutex<BTreeMap<(String, &str), Found>> = Mutex::new(BTreeMap::new());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    *known.entry((chip.into(), sources)).or_insert_with(|| {
        read(chip, sources.as_bytes()).map_err(|why| {
            &*format!("{why}: run `cargo xtask hip {chip}` in omnatomic's source").leak()
        })
    })
}

fn read(chip: &str, sources: &[u8]) -> Result<&'static [u8], String> {
    let folder = folder().ok_or("there is no home directory")?;
    let path = folder.join(format!("{chip}.elf"));
    let name = path.display();
    let code = fs::read(&path).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => format!("the kernels for {chip} are not at {name}"),
        _ => format!("cannot read {name} ({error})"),
    })?;
    if !code.windows(sources.len()).any(|text| text == sources) {
        return Err(format!("{name} was not built from this version's kernels"));
    }
    Ok(code.leak())
}

/// Where the code objects are: `OMNATOMIC_HIP_KERNELS`, or `omnatomic/hip` in the user's cache.
pub fn folder() -> Option<PathBuf> {
    let named = |variable| {
        let path = env::var_os(variable)?;
        (!path.is_empty()).then(|| PathBuf::from(path))
    };
    let cache = || named("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    named("OMNATOMIC_HIP_KERNELS").or_else(|| Some(cache()?.join("omnatomic/hip")))
}

/// For a build script: sets the crate's `SOURCES` to a name that changes with its Rust files.
pub fn name_sources(package: &str, version: &str) -> io::Result<()> {
    let hash = hash(0xcbf2_9ce4_8422_2325, Path::new("src"))?;
    let name = format!("{package}_{version}_{hash:016x}").replace(['.', '-', '+'], "_");
    println!("cargo::rustc-env=SOURCES={name}");
    println!("cargo::rerun-if-changed=src");
    Ok(())
}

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
