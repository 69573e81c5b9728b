//! The shared libraries that this process already holds.

use std::path::PathBuf;

/// The path of the first whose file's name starts with `prefix`.
#[cfg(target_os = "linux")]
pub(super) fn library(prefix: &str) -> Option<PathBuf> {
    use std::ffi::{CStr, OsStr, c_int, c_void};
    use std::os::unix::ffi::OsStrExt;

    unsafe extern "C" fn note(
        info: *mut libc::dl_phdr_info,
        _: usize,
        paths: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader describes one library, whose name is null or a C string, and passes on
        // the vector below.
        unsafe {
            if !(*info).dlpi_name.is_null() {
                let path = OsStr::from_bytes(CStr::from_ptr((*info).dlpi_name).to_bytes());
                (*paths.cast::<Vec<PathBuf>>()).push(path.into());
            }
        }
        0
    }

    let mut paths = Vec::<PathBuf>::new();
    // SAFETY: the callback takes that vector, and has finished when this returns.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut paths).cast()) };
    paths.into_iter().find(|path| {
        let name = path.file_name().unwrap_or_default();
        name.as_bytes().starts_with(prefix.as_bytes())
    })
}

/// Windows itself prefers a loaded library of the same name.
#[cfg(not(target_os = "linux"))]
pub(super) fn library(_prefix: &str) -> Option<PathBuf> {
    None
}
