//! Workgroup memory whose size the launch chooses.
//!
//! Its length follows the parameters, and it is declared as one more array after the kernel's others.
//! What that array stands for depends on the target:
//!
//! | Target | Declared length | The memory |
//! |---|---|---|
//! | CPU | more than the device allows | is the array |
//! | SPIR-V | [`PLACEHOLDER`] | is the array, once the launcher has given it its length |
//! | AMDGPU | 0 | starts there, since the runtime puts it after the kernel's only variable |
//! | NVPTX | 0 | is an `.extern` array |

/// Too long for any real array in workgroup memory.
pub const PLACEHOLDER: u32 = 65_521;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct WithLen<P> {
    pub params: P,
    pub len: u32,
}

#[repr(C)]
pub struct Tiles<Fixed, T, const N: usize> {
    pub fixed: Fixed,
    room: [T; N],
}

pub const fn declared_len<T>() -> usize {
    if cfg!(all(target_arch = "nvptx64", not(feature = "safe-launch"))) {
        panic!("`dynamic_shared` needs omnatomic-kernel's feature `safe-launch`");
    }
    assert!(
        size_of::<T>() > 0 && align_of::<T>() <= 16,
        "the elements of `dynamic_shared` must have a size, and be aligned to at most 16 bytes"
    );
    if cfg!(target_arch = "spirv") {
        PLACEHOLDER as usize
    } else if cfg!(any(target_arch = "amdgpu", target_arch = "nvptx64")) {
        0
    } else {
        (48 << 10) / size_of::<T>()
    }
}

// ptxas takes this declaration only outside a function.
#[cfg(all(feature = "safe-launch", target_arch = "nvptx64"))]
core::arch::global_asm!(".extern .shared .align 16 .b8 omnatomic_dynamic[];");

impl<Fixed, T, const N: usize> Tiles<Fixed, T, N> {
    /// # Safety
    /// This is the kernel's workgroup memory, and the launch has added `len` elements to it.
    #[cfg(not(any(target_arch = "amdgpu", target_arch = "nvptx64", target_arch = "spirv")))]
    #[inline(always)]
    pub unsafe fn room(&self, len: u32) -> &[T] {
        &self.room[..len as usize]
    }

    #[cfg(target_arch = "nvptx64")]
    #[inline(always)]
    pub unsafe fn room(&self, len: u32) -> &[T] {
        let start: *const T;
        // SAFETY: it takes the address of the launch's memory, which the caller promises.
        unsafe {
            core::arch::asm!(
                "mov.u64 {start}, omnatomic_dynamic; cvta.shared.u64 {start}, {start};",
                start = out(reg64) start,
                options(nomem, nostack),
            );
            core::slice::from_raw_parts(start, len as usize)
        }
    }

    #[cfg(target_arch = "amdgpu")]
    #[inline(always)]
    pub unsafe fn room(&self, len: u32) -> &[T] {
        // Through an integer, or LLVM would take it for an access past the end of the variable.
        let start = core::ptr::from_ref(self).expose_provenance() + size_of::<Self>();
        // SAFETY: the caller promises the memory, which no Rust allocation covers.
        unsafe {
            core::slice::from_raw_parts(core::ptr::with_exposed_provenance(start), len as usize)
        }
    }

    #[cfg(target_arch = "spirv")]
    #[inline(always)]
    pub unsafe fn room(&self, len: u32) -> Prefix<'_, T, N> {
        Prefix {
            array: &self.room,
            len: len as usize,
        }
    }
}

/// Stands for a `&[T]`, as SPIR-V has no slice of workgroup memory.
#[cfg(target_arch = "spirv")]
pub struct Prefix<'a, T, const N: usize> {
    array: &'a [T; N],
    len: usize,
}

#[cfg(target_arch = "spirv")]
impl<T, const N: usize> Prefix<'_, T, N> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }
}

#[cfg(target_arch = "spirv")]
impl<T, const N: usize> core::ops::Index<usize> for Prefix<'_, T, N> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: usize) -> &T {
        assert!(index < self.len);
        &self.array[index]
    }
}
