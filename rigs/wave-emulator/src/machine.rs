//! Memory by address and kernels by name: what a driver is built on. Its memory is the host's.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::process::Command;
use std::time::Duration;
use std::{fs, ptr, slice};

use libloading::Library;
use omnatomic_launch::{Error, Result};

use crate::retarget;
use crate::workgroup::{self, Ask, Call, Scheduler};

/// What buffers and workgroup memory hold before they are written.
const GARBAGE: u8 = 0xcd;
/// The size of `emulator.lds` in the prelude.
pub(crate) const LDS_BYTES: usize = 64 << 10;

/// An emulated chip with no launcher around it. Modules are numbered from 0.
pub struct Machine {
    scheduler: Scheduler,
    modules: Vec<Module>,
    /// Each allocation's length and storage, by its address. The elements give the alignment that drivers promise.
    allocations: BTreeMap<u64, (usize, Vec<u128>)>,
}

struct Module {
    library: Library,
    /// The type of each parameter of each kernel.
    signatures: HashMap<String, Vec<String>>,
}

fn failure(error: impl Display) -> Error {
    Error::Driver(error.to_string())
}

impl Machine {
    /// A chip with waves of `lanes`, and with nothing allocated or loaded.
    pub fn new(lanes: u32) -> Self {
        Self {
            scheduler: Scheduler::new(lanes as usize),
            modules: Vec::new(),
            allocations: BTreeMap::new(),
        }
    }

    /// Allocates garbage.
    pub fn allocate(&mut self, bytes: usize) -> u64 {
        let mut storage = vec![u128::from_ne_bytes([GARBAGE; 16]); bytes.div_ceil(16)];
        let address = storage.as_mut_ptr().expose_provenance() as u64;
        self.allocations.insert(address, (bytes, storage));
        address
    }

    /// Frees the allocation that starts at `address`, if there is one, and returns its size.
    pub fn release(&mut self, address: u64) -> Option<usize> {
        self.allocations.remove(&address).map(|(bytes, _)| bytes)
    }

    /// The bytes at an address, if they all lie in one allocation.
    pub fn memory(&mut self, address: u64, bytes: usize) -> Option<&mut [u8]> {
        let (start, &(length, _)) = self.allocations.range(..=address).next_back()?;
        let left = length.checked_sub((address - start) as usize)?;
        let pointer = ptr::with_exposed_provenance_mut(address as usize);
        // SAFETY: the range lies in a live allocation, which `self` lends.
        (bytes <= left).then(|| unsafe { slice::from_raw_parts_mut(pointer, bytes) })
    }

    /// Compiles a module with `clang-22`.
    ///
    /// # Safety
    /// The IR becomes native code in this process.
    pub unsafe fn compile(&mut self, ir: &str) -> Result<usize> {
        let module = retarget::for_host(ir);
        let folder = tempfile::tempdir().map_err(failure)?;
        let [source, object] = ["kernels.ll", "kernels.so"].map(|name| folder.path().join(name));
        fs::write(&source, module.text).map_err(failure)?;
        // Unoptimised, so that the code that runs is the code that was given. A kernel must not lose
        // its name to a function of the C library.
        let clang = Command::new("clang-22")
            .args(["-O0", "-w", "-shared", "-fPIC", "-Wl,-Bsymbolic", "-o"])
            .args([&object, &source])
            .arg("-lm")
            .output()
            .map_err(|error| failure(format_args!("could not run clang-22: {error}")))?;
        if !clang.status.success() {
            return Err(failure(String::from_utf8_lossy(&clang.stderr)));
        }
        self.modules.push(Module {
            // SAFETY: the module has no constructors.
            library: unsafe { Library::new(object) }.map_err(failure)?,
            signatures: module.signatures,
        });
        Ok(self.modules.len() - 1)
    }

    /// How many parameters a kernel has, if the module holds it.
    pub fn parameters(&self, module: usize, kernel: &str) -> Option<usize> {
        self.modules[module].signatures.get(kernel).map(Vec::len)
    }

    /// Runs a kernel on the bytes of its arguments. The time-out is for each workgroup.
    ///
    /// # Safety
    /// Each argument is at least as long as its parameter, and the kernel stays within its buffers.
    pub unsafe fn run(
        &mut self,
        module: usize,
        kernel: &str,
        [columns, rows, layers]: [u32; 3],
        size: u32,
        arguments: &[Vec<u8>],
        timeout: Duration,
    ) -> Result<()> {
        if self.parameters(module, kernel) != Some(arguments.len()) {
            let count = arguments.len();
            return Err(failure(format_args!(
                "the IR has no {kernel} with {count} parameters"
            )));
        }
        let module = &self.modules[module];
        let arguments = Vec::from_iter(arguments.iter().map(|bytes| bytes.as_ptr()));
        // SAFETY: the prelude and `retarget` define these symbols with these types, and the caller
        // vouches for the launch.
        unsafe {
            *module.symbol::<*mut Ask>("emulator.ask")? = workgroup::ask;
            let lds = module.symbol::<*mut u8>("emulator.lds")?;
            let call = Call {
                start: module.symbol(&format!("{kernel}.start"))?,
                arguments: arguments.as_ptr(),
            };
            for n in 0..columns * rows * layers {
                let group = [n % columns, n / columns % rows, n / columns / rows];
                lds.write_bytes(GARBAGE, LDS_BYTES);
                self.scheduler.run(call, group, size as usize, timeout)?;
            }
        }
        Ok(())
    }
}

impl Module {
    /// # Safety
    /// `T` is a pointer to what the symbol is.
    unsafe fn symbol<T: Copy>(&self, name: &str) -> Result<T> {
        // SAFETY: the caller's promise.
        Ok(*unsafe { self.library.get::<T>(name.as_bytes()) }.map_err(failure)?)
    }
}
