//! Address spaces: what is promised about where a cell lies.
//!
//! Naming the space lets a GPU use its cheapest instruction. CPUs ignore it.

/// A kind of memory.
pub trait Space: sealed::Space {}

pub(crate) mod sealed {
    pub trait Space: Copy + 'static {
        const REGION: Region;
    }

    #[derive(Clone, Copy)]
    #[allow(missing_docs, reason = "the spaces of these names have them")]
    pub enum Region {
        Generic,
        Global,
        Shared,
    }
}

macro_rules! spaces {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct $name;

        impl sealed::Space for $name {
            const REGION: sealed::Region = sealed::Region::$name;
        }
        impl Space for $name {}
    )*};
}

spaces! {
    /// Any address, the stack and host-mapped memory included.
    Generic;
    /// An ordinary allocation on the device that runs the kernel: on AMD, neither fine-grained
    /// nor remote.
    Global;
    /// The workgroup's own memory: CUDA's shared memory, AMD's LDS.
    Shared;
}
