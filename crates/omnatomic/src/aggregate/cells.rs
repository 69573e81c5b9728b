//! How the subgroup functions take their cells: as a slice, or on SPIR-V also as an array. rust-gpu
//! cannot make a slice of an array in workgroup memory.

#[cfg(not(target_arch = "spirv"))]
macro_rules! cells {
    ($cell:ty) => {
        [$cell]
    };
}

#[cfg(target_arch = "spirv")]
macro_rules! cells {
    ($cell:ty) => { impl cells::Cells<$cell> + ?Sized };
}

/// A slice or an array, or a reference to one.
#[allow(unreachable_pub, reason = "on SPIR-V it bounds public functions")]
pub trait Cells<C> {
    fn at(&self, index: usize) -> &C;
}

macro_rules! containers {
    ($([$($generics:tt)*] $ty:ty, |$cells:ident, $index:ident| $cell:expr;)*) => {$(
        impl<C, $($generics)*> Cells<C> for $ty {
            #[inline(always)]
            fn at(&self, $index: usize) -> &C {
                let $cells = self;
                $cell
            }
        }
    )*};
}

containers! {
    [] [C], |cells, index| &cells[index];
    [const N: usize] [C; N], |cells, index| &cells[index];
    [T: Cells<C> + ?Sized] &T, |cells, index| T::at(cells, index);
    [T: Cells<C> + ?Sized] &mut T, |cells, index| T::at(cells, index);
}
