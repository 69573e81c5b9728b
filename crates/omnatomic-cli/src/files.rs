//! Paths on the command line, treated as a shell user expects.

use crate::interrupts::Hold;
use anyhow::{Context, Result, bail, ensure};
use atomic_write_file::AtomicWriteFile;
use same_file::Handle;
use std::fs::{self, File};
use std::io::{self, Write};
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

pub(crate) fn open(path: &Path) -> Result<File> {
    if is_dash(path) {
        #[cfg(unix)]
        let own = std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned();
        #[cfg(windows)]
        let own = std::os::windows::io::AsHandle::as_handle(&io::stdin()).try_clone_to_owned();
        return Ok(own?.into());
    }
    let file = File::open(path)?;
    ensure!(!file.metadata()?.is_dir(), "it is a directory");
    Ok(file)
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

/// Whether the output would replace or change the file that `input` is read from, by any name.
pub(crate) fn overwrites(output: &Path, input: &Path) -> bool {
    let regular_file = |path: &Path, dash: fn() -> io::Result<Handle>| {
        // Opening a named pipe would disturb its other end.
        let handle = match is_dash(path) {
            true => dash(),
            false => Handle::from_path(path.is_file().then_some(path)?),
        };
        let is_file = |handle: &Handle| handle.as_file().metadata().is_ok_and(|it| it.is_file());
        handle.ok().filter(is_file)
    };
    let output = regular_file(output, Handle::stdout);
    output.is_some() && output == regular_file(input, Handle::stdin)
}

/// Whether two outputs would go to one place, even if no file is there yet.
pub(crate) fn collide(a: &Path, b: &Path) -> bool {
    let place = |path| {
        let path = Path::new(".").join(target(path).ok()?);
        Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
    };
    match (is_standard_output(a), is_standard_output(b)) {
        (false, false) => overwrites(a, b) || place(a).is_some_and(|a| Some(a) == place(b)),
        (a, b) => a && b,
    }
}

/// What writes a file.
pub(crate) type Contents<'a> = &'a dyn Fn(&mut dyn Write) -> Result<()>;

/// Writes files whole or not at all. Each is complete before the first takes its place, so after an error
/// or an interrupt they are as they were, with nothing beside them. Interrupts are still held when this returns.
pub(crate) fn replace(files: &[(&Path, Contents)]) -> Result<Hold> {
    let about = |path: &Path| format!("cannot write {}", name(path, "to standard output"));
    let mut regular = Vec::new();
    for &(path, contents) in files {
        if !write_if_stream(path, contents).with_context(|| about(path))? {
            regular.push((path, contents));
        }
    }
    let hold = Hold::start();
    let mut complete = Vec::new();
    for (path, contents) in regular {
        let file = write_beside(path, contents, &hold).with_context(|| about(path))?;
        complete.push((path, file));
    }
    ensure!(!hold.is_interrupted(), "interrupted");
    for (path, file) in complete {
        commit(path, file).with_context(|| about(path))?;
    }
    Ok(hold)
}

/// Writes standard output, a pipe or a device, which renaming would destroy. Any other file is only checked.
fn write_if_stream(path: &Path, contents: Contents) -> Result<bool> {
    if is_standard_output(path) {
        let mut stdout = io::stdout().lock();
        contents(&mut stdout)?;
        stdout.flush()?;
        return Ok(true);
    }
    let Ok(old) = fs::metadata(path) else {
        return Ok(false);
    };
    ensure!(!old.permissions().readonly(), "it is write-protected");
    let mut file = File::options().write(true).open(path)?;
    if !old.is_file() {
        contents(&mut file)?;
    }
    Ok(!old.is_file())
}

fn write_beside(path: &Path, contents: Contents, hold: &Hold) -> Result<AtomicWriteFile> {
    // A symbolic link stays, and its target is replaced.
    let mut file = AtomicWriteFile::open(target(path)?)?;
    contents(&mut Interruptible {
        file: &mut file,
        hold,
    })?;
    // The slow part of a commit, while it can still be given up.
    file.sync_all()?;
    Ok(file)
}

fn commit(path: &Path, file: AtomicWriteFile) -> Result<()> {
    let new = Handle::from_file(file.try_clone()?)?;
    match file.commit() {
        // Only the folder's sync has failed, which follows the rename.
        Err(_) if Handle::from_path(path).is_ok_and(|now| now == new) => Ok(()),
        committed => Ok(committed?),
    }
}

/// Writes a piece at a time, so that an interrupt need not wait for gigabytes.
struct Interruptible<'a> {
    file: &'a mut AtomicWriteFile,
    hold: &'a Hold,
}

impl Write for Interruptible<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        const PIECE_BYTES: usize = 16 << 20;
        if self.hold.is_interrupted() {
            // Not of the kind `Interrupted`, which callers retry.
            return Err(io::Error::other("interrupted"));
        }
        self.file.write(&bytes[..bytes.len().min(PIECE_BYTES)])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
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
