//! Runs the PTX that rustc emits on the CPU, as a [`Device`], so that tests need no GPU.
//!
//! It models threads, warps that diverge, barriers and the state spaces. An unknown instruction, a
//! misaligned or out-of-bounds access, an atomic on the stack and a deadlock are errors. Registers
//! and memory that were never written hold garbage.
//!
//! It checks values, not orderings: memory is sequentially consistent, so a missing fence goes
//! unnoticed. Its times say nothing about a GPU.
//!
//! ```
//! use omnatomic_ptx_interpreter::{Interpreter, Schedule};
//!
//! let device = Interpreter { sm: 60, schedule: Schedule::LockStep, ..Interpreter::default() }.device();
//! assert_eq!(device.upload(&[7u32])?.to_vec()?, [7]);
//! # Ok::<(), omnatomic_launch::Error>(())
//! ```

mod decode;
mod driver;
mod machine;
mod memory;
mod program;
mod run;
mod settings;
mod syntax;
mod types;

use omnatomic_launch::{Device, Info, Target};

pub use machine::Machine;
pub use settings::{Interpreter, Schedule};

impl Interpreter {
    /// Opens a device with these settings.
    pub fn device(self) -> Device {
        let name = format!(
            "PTX interpreter (sm_{}, {:?}, seed {})",
            self.sm, self.schedule, self.seed
        );
        let mut info = Info::new(
            "ptx",
            name,
            Target::Ptx {
                sm: self.sm,
                version: 90,
            },
        );
        info.limits.shared_bytes = 48 << 10;
        Device::from_driver(info, Machine::new(self))
    }
}
