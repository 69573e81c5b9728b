//! What a GPU's image records of a kernel beside its code: its signature, and its launch bounds.

/// Records the signature in a variable beside the kernel.
#[cfg(all(
    feature = "safe-launch",
    any(target_arch = "amdgpu", target_arch = "nvptx64")
))]
#[doc(hidden)]
#[macro_export]
macro_rules! __sign {
    ($name:ident $signature:expr) => {
        const _: () = {
            #[unsafe(export_name = concat!(stringify!($name), "__signature"))]
            static __SIGNATURE: u32 = $signature;
        };
    };
}

/// rust-gpu keeps only what a kernel uses, so the body tests a constant that only the driver can fold.
#[cfg(all(feature = "safe-launch", target_arch = "spirv"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __sign {
    ($name:ident $signature:expr) => {
        if $crate::entry::marks::is_respecialised::<{ $signature }>() {
            return;
        }
    };
}

/// Never true: the constant has no `SpecId`, by which to give it another value.
#[cfg(target_arch = "spirv")]
#[inline(always)]
pub fn is_respecialised<const SIGNATURE: u32>() -> bool {
    let mut recorded = 0_u32;
    // SAFETY: it stores a `u32` to one.
    unsafe {
        core::arch::asm!(
            "%u32 = OpTypeInt 32 0",
            "%signature = OpSpecConstant %u32 {signature}",
            "OpStore {recorded} %signature",
            signature = const SIGNATURE,
            recorded = in(reg) &mut recorded,
        );
    }
    recorded != SIGNATURE
}

#[cfg(not(all(
    feature = "safe-launch",
    any(target_arch = "amdgpu", target_arch = "nvptx64", target_arch = "spirv")
)))]
#[doc(hidden)]
#[macro_export]
macro_rules! __sign {
    ($($unused:tt)*) => {};
}

/// Leaves the bounds in the name of a symbol, for `omnatomic-build` to apply. SPIR-V always has its
/// workgroup's size.
#[doc(hidden)]
#[macro_export]
macro_rules! __bound {
    ($name:ident $shape:tt []) => {};
    ($name:ident [$($size:tt),+] [$groups:literal]) => {
        const _: () = {
            assert!($groups as u32 > 0, "`launch_bounds` takes at least 1 workgroup");
            #[cfg(any(target_arch = "amdgpu", target_arch = "nvptx64"))]
            #[unsafe(export_name = concat!(stringify!($name), "__bounds_", $($size, "x",)+ "_", $groups))]
            static BOUNDS: u8 = 1;
        };
    };
}
