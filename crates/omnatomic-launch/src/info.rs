//! What a device is and what it can do.

use std::collections::BTreeSet;

/// A description of a device.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Info {
    /// What [`Device::open`](crate::Device::open) calls it: `cpu`, `vulkan:0`, `cuda:1`, `hip:0`. A
    /// [borrowed](crate::Device::borrow_vulkan) one is `vulkan:borrowed`.
    pub id: String,
    /// The maker's name for it.
    pub name: String,
    /// The driver and its version.
    pub driver: String,
    /// Whether it is a GPU imitated on the CPU, whose times say nothing of a real one.
    pub emulated: bool,
    /// The code it runs.
    pub target: Target,
    /// The sizes it can handle.
    pub limits: Limits,
    /// Why an atomic's ordering would be accepted and then ignored, if it would.
    pub(crate) drops_orderings: Option<&'static str>,
    /// Whether kernels run despite a [known fault](Self::known_fault).
    pub(crate) under_test: bool,
}

impl Info {
    /// Describes an emulated device with the default limits, for a driver to amend.
    #[doc(hidden)]
    pub fn new(id: impl Into<String>, name: impl Into<String>, target: Target) -> Self {
        Self {
            id: id.into(),
            name: name.into(),
            driver: String::new(),
            emulated: true,
            target,
            limits: Limits::default(),
            drops_orderings: None,
            under_test: false,
        }
    }

    /// What this version of the driver is known to get wrong.
    #[doc(hidden)]
    pub fn known_fault(&self) -> Option<&'static str> {
        let (major, _) = self
            .driver
            .strip_prefix("llvmpipe Mesa ")?
            .split_once('.')?;
        (major.parse::<u32>().ok()? <= 22).then_some(
            "lavapipe of Mesa 22 or earlier gives wrong results: it cuts long loops short, \
             and abandons invocations that retry an acquiring or releasing atomic",
        )
    }
}

/// The kind of code that a device runs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// Kernel bodies compiled into this program.
    Cpu,
    /// PTX.
    Ptx {
        /// The compute capability, such as 90 for `sm_90`.
        sm: u32,
        /// The newest PTX that the driver reads, such as 83 for 8.3.
        version: u32,
    },
    /// SPIR-V.
    SpirV {
        /// The optional features that are switched on, by their Vulkan names, such as
        /// `shaderBufferInt64Atomics`. Subgroup operations are `subgroupBallot` and the like.
        features: BTreeSet<&'static str>,
    },
    /// AMD code objects.
    AmdGpu {
        /// The one chip that they must be built for, such as `gfx942`.
        chip: String,
        /// The newest version of their format that the runtime loads, such as 6.
        version: u32,
    },
}

/// The sizes that a device can handle. The default is what every Vulkan desktop driver offers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Bytes in one buffer.
    pub buffer_bytes: u64,
    /// Bytes of device memory.
    pub memory_bytes: u64,
    /// Workgroups along one axis of a launch.
    pub groups: u32,
    /// Invocations in one workgroup.
    pub workgroup_size: u32,
    /// Bytes of memory that a workgroup shares.
    pub shared_bytes: u32,
    /// Invocations in a subgroup, or warp.
    pub subgroup_size: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            buffer_bytes: 1 << 27,
            memory_bytes: 1 << 30,
            groups: 65_535,
            workgroup_size: 1024,
            shared_bytes: 32 << 10,
            subgroup_size: 32,
        }
    }
}

impl Limits {
    /// The tighter of each size. The subgroup is a fact, not a limit, and stays as it is.
    pub(crate) fn min(self, other: Self) -> Self {
        Self {
            buffer_bytes: self.buffer_bytes.min(other.buffer_bytes),
            memory_bytes: self.memory_bytes.min(other.memory_bytes),
            groups: self.groups.min(other.groups),
            workgroup_size: self.workgroup_size.min(other.workgroup_size),
            shared_bytes: self.shared_bytes.min(other.shared_bytes),
            subgroup_size: self.subgroup_size,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_driver_with_a_known_fault_runs_kernels_only_to_be_tested() {
        let info = Info {
            driver: "llvmpipe Mesa 22.3.6 (LLVM 15.0.6)".into(),
            ..crate::cpu::info()
        };
        let mut device = crate::cpu::open();
        device.info = info.into();
        // SAFETY: it is the CPU, which needs no image.
        let prepare = |device: &crate::Device| unsafe {
            device.kernel(&[], omnatomic_scatter_kernels::clear())
        };
        let refusal = prepare(&device).unwrap_err().to_string();
        assert!(refusal.contains("gives wrong results"), "{refusal}");
        prepare(&device.despite_known_fault()).unwrap();
    }

    #[test]
    fn only_an_old_lavapipe_has_a_known_fault() {
        let is_faulty = |driver: &str| {
            let info = Info {
                driver: driver.into(),
                ..Info::new("", "", Target::Cpu)
            };
            info.known_fault().is_some()
        };
        assert!(is_faulty("llvmpipe Mesa 22.3.6 (LLVM 15.0.6)"));
        assert!(!is_faulty("llvmpipe Mesa 26.2.3 (LLVM 23.1.1)") && !is_faulty("radv Mesa 22.3.6"));
    }
}
