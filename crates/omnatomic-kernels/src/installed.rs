//! The AMD code objects that `cargo xtask hip` installs. Each serves one chip, so none is committed.

#[cfg(target_arch = "amdgpu")]
#[unsafe(export_name = env!("SOURCES"))]
static SOURCES: u32 = 0;

on_host! {
    extern crate std;

    use std::collections::BTreeMap;
    use std::path::PathBuf;
    use std::string::String;
    use std::sync::{Mutex, PoisonError};
    use std::{env, format, fs};

    /// All the kernels of this crate.
    pub(crate) const IMAGE: crate::Image = crate::Image::AmdGpuFor(find);

    type Found = Result<&'static [u8], &'static str>;

    /// The code object for a chip, or why there is none.
    pub fn find(chip: &str) -> Found {
        static KNOWN: Mutex<BTreeMap<String, Found>> = Mutex::new(BTreeMap::new());
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        *known.entry(chip.into()).or_insert_with(|| {
            read(chip).map_err(|why| {
                &*format!("{why}: run `cargo xtask hip {chip}` in omnatomic's source").leak()
            })
        })
    }

    fn read(chip: &str) -> Result<&'static [u8], String> {
        let path = folder().ok_or("there is no home directory")?.join(format!("{chip}.elf"));
        let (name, sources) = (path.display(), env!("SOURCES").as_bytes());
        let code = fs::read(&path).map_err(|error| match error.kind() {
            std::io::ErrorKind::NotFound => format!("the kernels for {chip} are not at {name}"),
            _ => format!("cannot read {name} ({error})"),
        })?;
        if !code.windows(sources.len()).any(|text| text == sources) {
            return Err(format!("{name} was not built from this version's kernels"));
        }
        Ok(code.leak())
    }

    fn folder() -> Option<PathBuf> {
        let named = |variable| env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
        let cache = || named("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        named("OMNATOMIC_HIP_KERNELS").or_else(|| Some(cache()?.join("omnatomic/hip")))
    }
}
