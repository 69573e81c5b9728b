//! Where an array's bytes are. Those in a file are paged in and out by the system, so they may be
//! more than the memory holds.

use anyhow::{Context, Result};
use memmap2::{Mmap, MmapMut, MmapOptions};
use std::fs::File;
use std::io;
use std::ops::Deref;

/// The largest copy of an input that is kept in memory.
const LARGEST_COPY: usize = 256 << 20;

/// Where an input may be kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Keep {
    /// So that no timed run waits for a disk, and the file is not held.
    InMemory,
    Anywhere,
}

/// Aligned for any element, and unlike a `Vec` it reports a refusal and can have huge pages.
pub(crate) enum Memory {
    Own(MmapMut),
    /// A part of an input file.
    Lent(Mmap),
}

impl Memory {
    pub(crate) fn zeros(len: usize) -> io::Result<Self> {
        let memory = MmapMut::map_anon(len)?;
        // As NumPy does. It is only advice, so a refusal does not matter.
        #[cfg(target_os = "linux")]
        let _ = memory.advise(memmap2::Advice::HugePage);
        Ok(Self::Own(memory))
    }

    /// Zeros, for a copy of an input. A large one is in a temporary file, which has no name.
    pub(crate) fn for_copy(len: usize, keep: Keep) -> Result<Self> {
        let in_memory = || Self::zeros(len).context("the memory has no room for it");
        match keep {
            Keep::InMemory => in_memory(),
            Keep::Anywhere if len <= LARGEST_COPY => in_memory().or_else(|_| Self::on_disk(len)),
            Keep::Anywhere => Self::on_disk(len).or_else(|error| in_memory().map_err(|_| error)),
        }
    }

    fn on_disk(len: usize) -> Result<Self> {
        let make = || {
            let file = tempfile::tempfile()?;
            // Where the system can, it says now that the disk is too full, and not in the middle of the copy.
            fs4::FileExt::allocate(&file, len as u64)?;
            explain_faults();
            // SAFETY: no other program can find the file.
            unsafe { MmapOptions::new().len(len).map_mut(&file) }
        };
        let memory = make()
            .context("neither the memory nor the folder for temporary files has room for it")?;
        Ok(Self::Own(memory))
    }

    /// `None` if the file cannot be mapped, or its bytes would not be aligned.
    pub(crate) fn of_file(file: &File, start: u64, len: usize) -> Option<Self> {
        explain_faults();
        // SAFETY: the program never writes to an input. If another does, the engine gives a wrong result
        // or an error, as it promises for any array that changes.
        let map = unsafe { MmapOptions::new().offset(start).len(len).map(file) };
        let is_aligned = |map: &Mmap| map.as_ptr().cast::<u128>().is_aligned();
        map.ok().filter(is_aligned).map(Self::Lent)
    }

    pub(crate) fn as_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Own(memory) => memory,
            Self::Lent(_) => unreachable!("the program never writes to an input"),
        }
    }
}

impl Deref for Memory {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Own(memory) => memory,
            Self::Lent(memory) => memory,
        }
    }
}

/// Has a page that cannot be read end the program as any error does. Inputs are read before any output is begun.
fn explain_faults() {
    #[cfg(unix)]
    {
        extern "C" fn explain(_signal: std::ffi::c_int) {
            let text =
                b"error: an input was cut short while it was being read, or its disk failed\n";
            // SAFETY: a handler may call both, and the text has this length.
            unsafe {
                libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len());
                libc::_exit(1)
            }
        }
        let handler: extern "C" fn(_) = explain;
        // SAFETY: the handler only writes and exits.
        unsafe { libc::signal(libc::SIGBUS, handler as libc::sighandler_t) };
    }
}
