//! What holds the memory and does the work, once a stream lets it.

use std::collections::HashMap;
use std::ptr;

use omnatomic_launch::Error;

use crate::handle::Handle;
use crate::pinned::Pinned;
use crate::refusal::{Fault, Refusal, Result};
use crate::settings::trace;
use crate::stream::Work;

/// One vendor's memory and code. It numbers its own modules and kernels.
pub(crate) trait Machine: Send {
    /// Allocates garbage.
    fn allocate(&mut self, bytes: usize) -> u64;

    /// Frees the allocation that starts at `address`, if there is one, and returns its size.
    fn release(&mut self, address: u64) -> Option<usize>;

    /// The bytes at an address, if they all lie in one allocation.
    fn memory(&mut self, address: u64, bytes: usize) -> Option<&mut [u8]>;

    fn load(&mut self, code: &[u8]) -> Result<usize>;

    fn find(&mut self, module: usize, name: &str) -> Result<usize>;

    fn parameter_sizes(&self, kernel: usize) -> Vec<usize>;

    fn run(
        &mut self,
        kernel: usize,
        grid: [u32; 3],
        threads: u32,
        dynamic_shared_bytes: u32,
        arguments: &[Vec<u8>],
    ) -> omnatomic_launch::Result<()>;
}

pub(crate) struct Chip {
    pub machine: Box<dyn Machine>,
    pub pinned: Pinned,
    /// The machine's number for each.
    pub modules: HashMap<Handle, usize>,
    functions: HashMap<Handle, Function>,
}

struct Function {
    name: String,
    module: Handle,
    kernel: usize,
}

impl Chip {
    pub(crate) fn new(machine: impl Machine + 'static) -> Self {
        Self {
            machine: Box::new(machine),
            pinned: Pinned::default(),
            modules: HashMap::new(),
            functions: HashMap::new(),
        }
    }

    pub(crate) fn load(&mut self, handle: Handle, code: &[u8]) -> Result {
        let module = self.machine.load(code)?;
        self.modules.insert(handle, module);
        Ok(())
    }

    pub(crate) fn find(&mut self, handle: Handle, module: Handle, name: &str) -> Result {
        let number = *self.modules.get(&module).ok_or(Refusal::DeadHandle)?;
        let kernel = self.machine.find(number, name)?;
        let name = name.into();
        self.functions.insert(
            handle,
            Function {
                name,
                module,
                kernel,
            },
        );
        Ok(())
    }

    pub(crate) fn unload(&mut self, module: Handle) -> Result {
        self.functions
            .retain(|_, function| function.module != module);
        self.modules
            .remove(&module)
            .map(drop)
            .ok_or(Refusal::DeadHandle)
    }

    pub(crate) fn parameter_sizes(&self, function: Handle) -> Result<Vec<usize>> {
        let function = self.functions.get(&function).ok_or(Refusal::DeadHandle)?;
        Ok(self.machine.parameter_sizes(function.kernel))
    }

    /// The range was inside an allocation when the work was submitted.
    fn memory(&mut self, address: u64, bytes: usize) -> std::result::Result<&mut [u8], Fault> {
        let memory = self.machine.memory(address, bytes);
        memory.ok_or(Fault::IllegalAddress)
    }

    pub(crate) fn run(&mut self, work: Work) -> std::result::Result<(), Fault> {
        match work {
            Work::Fill { to, words, word } => {
                let (words, _) = self.memory(to, 4 * words)?.as_chunks_mut();
                words.fill(word.to_le_bytes());
            }
            Work::Copy { from, to, bytes } => {
                let data = self.memory(from, bytes)?.to_vec();
                self.memory(to, bytes)?.copy_from_slice(&data);
            }
            Work::FromHost {
                from: host, bytes, ..
            }
            | Work::ToHost {
                to: host, bytes, ..
            } if self.pinned.is_misused(host, bytes) => {
                return Err(Fault::IllegalAddress);
            }
            Work::FromHost { from, to, bytes } => {
                let to = self.memory(to, bytes)?.as_mut_ptr();
                // SAFETY: a caller keeps the host's end of a copy valid until it has waited for it.
                unsafe { to.copy_from(ptr::with_exposed_provenance(from), bytes) };
            }
            Work::ToHost { from, to, bytes } => {
                let from = self.memory(from, bytes)?.as_ptr();
                // SAFETY: likewise.
                unsafe { from.copy_to(ptr::with_exposed_provenance_mut(to), bytes) };
            }
            Work::Launch {
                function,
                grid,
                threads,
                dynamic_shared_bytes,
                arguments,
            } => {
                // Its module may have been unloaded too early.
                let function = self.functions.get(&function);
                let Function { name, kernel, .. } = function.ok_or(Fault::IllegalAddress)?;
                let blocks: u32 = grid.iter().product();
                trace(format_args!("launched {name}, {blocks} of {threads}"));
                let ran =
                    self.machine
                        .run(*kernel, grid, threads, dynamic_shared_bytes, &arguments);
                ran.map_err(|error| fault(name, &error))?;
            }
        }
        Ok(())
    }
}

/// A card says only what kind of fault it was. The interpreter's own account is worth printing.
fn fault(kernel: &str, error: &Error) -> Fault {
    let account = error.to_string();
    eprintln!("stand-in: {kernel}: {account}");
    match error {
        Error::TimedOut(_) => Fault::Watchdog,
        _ if account.contains("misaligned") => Fault::Misaligned,
        _ if account.contains("out-of-bounds") => Fault::IllegalAddress,
        _ => Fault::Other,
    }
}
