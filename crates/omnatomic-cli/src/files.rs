//! Paths on the command line, treated as a shell user expects.

use anyhow::{Context, Result, bail, ensure};
use atomic_write_file::AtomicWriteFile;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

/// Whether it stands for standard input or output.
pub(crate) fn is_dash(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// The path, for a message.
pub(crate) fn name(path: &Path, dash: &str) -> String {
    if is_dash(path) {
        dash.into()
    } else {
        path.display().to_string()
    }
}

/// A reader, and the length of what it reads if that is known.
pub(crate) fn open(path: &Path) -> Result<(Box<dyn Read>, Option<u64>)> {
    if is_dash(path) {
        return Ok((Box::new(io::stdin()), None));
    }
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    ensure!(!metadata.is_dir(), "it is a directory");
    Ok((Box::new(file), metadata.is_file().then_some(metadata.len())))
}

/// Whether writing to it is writing to standard output, under any name.
pub(crate) fn is_standard_output(path: &Path) -> bool {
    #[cfg(unix)]
    {
        use std::os::{fd::AsFd, unix::fs::MetadataExt};
        // It must not open the path: the reader of a named pipe would take the close for the end.
        let stdout = io::stdout()
            .as_fd()
            .try_clone_to_owned()
            .and_then(|fd| File::from(fd).metadata());
        if let (Ok(a), Ok(b)) = (fs::metadata(path), stdout) {
            return is_dash(path) || (a.dev(), a.ino()) == (b.dev(), b.ino());
        }
    }
    is_dash(path)
}

/// Writes a file whole or not at all. Until it is whole it has no name, where the system allows
/// that, so an interrupt leaves nothing behind.
pub(crate) fn replace(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let write = || {
        if is_standard_output(path) {
            let mut stdout = io::stdout().lock();
            let result = fill(&mut stdout).and_then(|()| Ok(stdout.flush()?));
            // As for text, a reader that has gone away is no error.
            let gone = |error: &anyhow::Error| {
                error
                    .downcast_ref()
                    .is_some_and(|error: &io::Error| error.kind() == ErrorKind::BrokenPipe)
            };
            return result.or_else(|error| if gone(&error) { Ok(()) } else { Err(error) });
        }
        if let Ok(old) = fs::metadata(path) {
            ensure!(!old.permissions().readonly(), "it is write-protected");
            let mut file = File::options().write(true).open(path)?;
            if !old.is_file() {
                // Renaming over a pipe or a device would destroy it.
                return fill(&mut file);
            }
        }
        // A symbolic link stays, and its target is replaced.
        let mut file = AtomicWriteFile::open(target(path)?)?;
        fill(&mut file)?;
        Ok(file.commit()?)
    };
    write().with_context(|| format!("cannot write {}", name(path, "to standard output")))
}

/// Where a chain of symbolic links ends, even if no file is there yet.
fn target(path: &Path) -> Result<PathBuf> {
    const MOST_LINKS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        match fs::read_link(&path) {
            Ok(next) => path = path.parent().unwrap_or(&path).join(next),
            Err(_) => return Ok(path),
        }
    }
    bail!("it is a loop of symbolic links")
}
