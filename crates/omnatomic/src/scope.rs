//! Scopes: which threads an access is atomic with, and orders memory for.
//!
//! A back end may widen a scope and never narrows one. CPUs ignore them.

/// A set of threads.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a scope on this target",
    note = "use a type from `omnatomic::scope`; Vulkan has no `System`, so use `Device` there"
)]
pub trait Scope: sealed::Scope {}

pub(crate) mod sealed {
    pub trait Scope: Copy + 'static {
        const LEVEL: Level;
    }

    /// The scopes, from narrow to wide.
    #[derive(Clone, Copy)]
    pub enum Level {
        Thread,
        Subgroup,
        Workgroup,
        Cluster,
        Device,
        System,
    }
}

macro_rules! scopes {
    ($($(#[$doc:meta])* $name:ident $(: #[$cfg:meta])?;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct $name;

        impl sealed::Scope for $name {
            const LEVEL: sealed::Level = sealed::Level::$name;
        }
        $(#[$cfg])?
        impl Scope for $name {}
    )*};
}

scopes! {
    /// One thread.
    Thread;
    /// One warp or wavefront.
    Subgroup;
    /// One workgroup: a CUDA block.
    Workgroup;
    /// One cluster of workgroups on NVIDIA sm_90 and later; elsewhere the device.
    Cluster;
    /// One device. On Vulkan it is the queue family, unless the build has the
    /// `VulkanMemoryModelDeviceScope` capability.
    Device;
    /// All devices and the host. Vulkan does not have it.
    System: #[cfg(not(target_arch = "spirv"))];
}
