//! The compiled kernels behind the interface that real devices have. Buffers are host memory.

use std::collections::HashMap;
use std::fmt::Display;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, ptr};

use libloading::Library;
use omnatomic_launch::driver::{Driver, Handle, Launch};
use omnatomic_launch::{Entry, Error, Image, Result};

use crate::retarget;
use crate::workgroup::{self, Ask, Call, Scheduler};

/// What buffers and workgroup memory hold before they are written.
const GARBAGE: u8 = 0xcd;
/// The size of `emulator.lds` in the prelude.
const LDS_BYTES: usize = 64 << 10;

pub(crate) struct Emulator {
    library: Library,
    signatures: HashMap<String, Vec<String>>,
    scheduler: Scheduler,
    /// By address. The elements give the alignment that drivers promise.
    buffers: HashMap<Handle, Vec<u128>>,
}

fn failure(error: impl Display) -> Error {
    Error::Driver(error.to_string())
}

impl Emulator {
    /// # Safety
    /// As for [`crate::device`].
    pub(crate) unsafe fn compile(ir: &str, wave_size: usize) -> Result<Self> {
        let module = retarget::for_host(ir);
        let folder = tempfile::tempdir().map_err(failure)?;
        let [source, object] = ["kernels.ll", "kernels.so"].map(|name| folder.path().join(name));
        fs::write(&source, module.text).map_err(failure)?;
        // Unoptimised, so that the code that runs is the code that was given. A kernel must not lose
        // its name to a function of the C library.
        let clang = Command::new("clang-22")
            .args(["-O0", "-w", "-shared", "-fPIC", "-Wl,-Bsymbolic", "-o"])
            .args([&object, &source])
            .output()
            .map_err(|error| failure(format_args!("could not run clang-22: {error}")))?;
        if !clang.status.success() {
            return Err(failure(String::from_utf8_lossy(&clang.stderr)));
        }
        Ok(Self {
            // SAFETY: the module has no constructors.
            library: unsafe { Library::new(object) }.map_err(failure)?,
            signatures: module.signatures,
            scheduler: Scheduler::new(wave_size),
            buffers: HashMap::new(),
        })
    }

    /// # Safety
    /// `T` is a pointer to what the symbol is.
    unsafe fn symbol<T: Copy>(&self, name: &str) -> Result<T> {
        // SAFETY: the caller's promise.
        Ok(*unsafe { self.library.get::<T>(name.as_bytes()) }.map_err(failure)?)
    }
}

fn pointer(buffer: Handle, offset: usize) -> *mut u8 {
    ptr::with_exposed_provenance_mut(buffer as usize + offset)
}

impl Driver for Emulator {
    fn alloc(&mut self, bytes: usize) -> Result<Handle> {
        let mut buffer = vec![u128::from_ne_bytes([GARBAGE; 16]); bytes.div_ceil(16)];
        let address = buffer.as_mut_ptr().expose_provenance() as Handle;
        self.buffers.insert(address, buffer);
        Ok(address)
    }

    fn free(&mut self, buffer: Handle) {
        self.buffers.remove(&buffer);
    }

    fn fill(&mut self, buffer: Handle, words: usize, word: u32) -> Result<()> {
        self.write(buffer, 0, &word.to_ne_bytes().repeat(words))
    }

    fn write(&mut self, buffer: Handle, offset: usize, data: &[u8]) -> Result<()> {
        // SAFETY: the range lies in a live buffer.
        unsafe { pointer(buffer, offset).copy_from(data.as_ptr(), data.len()) };
        Ok(())
    }

    fn read(&mut self, buffer: Handle, offset: usize, data: &mut [u8]) -> Result<()> {
        // SAFETY: the range lies in a live buffer.
        unsafe { pointer(buffer, offset).copy_to(data.as_mut_ptr(), data.len()) };
        Ok(())
    }

    /// The image is only the launcher's list of names, and a launch finds its kernel by name.
    fn load(&mut self, _: Image) -> Result<Handle> {
        Ok(0)
    }

    fn kernel(&mut self, _: Handle, entry: &Entry) -> Result<Handle> {
        // The parameter block, an address and a length for each buffer, and the number of workgroups.
        match self.signatures.get(entry.name) {
            Some(types) if types.len() == 2 * entry.buffers + 2 => Ok(0),
            types => Err(failure(format_args!(
                "{} takes {types:?} in the IR",
                entry.name
            ))),
        }
    }

    unsafe fn launch(&mut self, launch: &Launch<'_>) -> Result<Duration> {
        let (name, started) = (launch.entry.name, Instant::now());
        let mut params = launch.params.to_vec();
        params.resize(params.len().next_power_of_two(), 0);
        let mut arguments = vec![params.as_ptr() as u64];
        for &(buffer, bytes) in launch.buffers {
            arguments.extend([buffer, bytes as u64]);
        }
        arguments.push(launch.grid[0].into());

        // SAFETY: the prelude and `retarget` define these symbols with these types, and the caller
        // vouches for the launch.
        unsafe {
            *self.symbol::<*mut Ask>("emulator.ask")? = workgroup::ask;
            let lds = self.symbol::<*mut u8>("emulator.lds")?;
            let call = Call {
                start: self.symbol(&format!("{name}.start"))?,
                arguments: arguments.as_ptr(),
            };
            let size = launch.entry.workgroup_size as usize;
            for group in 0..launch.grid[0] {
                lds.write_bytes(GARBAGE, LDS_BYTES);
                self.scheduler.run(call, group, size, launch.timeout)?;
            }
        }
        Ok(started.elapsed())
    }
}
