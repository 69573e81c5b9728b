//! Which cells may lie in a buffer, and which in workgroup memory.

/// Cells that safe code may be given in a buffer, as `LiesIn<Global>`, or in a `shared` array, as
/// `LiesIn<Shared>`.
///
/// | Memory | The cell's scope | Its space |
/// |---|---|---|
/// | `Global` | `Device` or `System` | `Generic` or `Global` |
/// | `Shared` | `Workgroup` or wider | `Generic` or `Shared` |
///
/// omnatomic's cells have it if their values are `bytemuck::Pod`. So do arrays of them, and the
/// structs that [`cells!`](crate::cells) declares.
///
/// # Safety
/// Any bits are a valid value, the layout is the same on every target, and the scopes and spaces
/// within are those of the table.
#[diagnostic::on_unimplemented(
    message = "a safe launch cannot put `{Self}` in `{Memory}` memory",
    note = "a cell's value must be `bytemuck::Pod`, and a struct of cells must be declared in `omnatomic_kernel::cells!`",
    note = "in a buffer a cell's scope is `Device` or `System`, and its space is not `Shared`",
    note = "in a `shared` array its scope is `Workgroup` or wider, and its space is not `Global`"
)]
pub unsafe trait LiesIn<Memory> {}

// SAFETY: an array adds nothing to its elements.
unsafe impl<Memory, C: LiesIn<Memory>, const N: usize> LiesIn<Memory> for [C; N] {}

#[cfg(feature = "bytemuck")]
mod library {
    use super::LiesIn;
    use bytemuck::Pod;
    use omnatomic::opencl::AtomicFlag;
    use omnatomic::scope::{Cluster, Device, System, Workgroup};
    use omnatomic::space::{Generic, Global, Shared};
    use omnatomic::sync::{Barrier, Latch, Semaphore};
    use omnatomic::value::{ExactFloat, Summand};
    use omnatomic::{Atomic, AtomicSum, ExactSum, Locked, Packed, Value, View};

    /// A scope that holds all who can reach this memory, or a space that includes it.
    #[allow(unreachable_pub)]
    pub trait Suits<Memory> {}

    impl Suits<Global> for Device {}
    impl Suits<Global> for System {}
    impl Suits<Global> for Generic {}
    impl Suits<Global> for Global {}

    impl Suits<Shared> for Workgroup {}
    impl Suits<Shared> for Cluster {}
    impl Suits<Shared> for Device {}
    impl Suits<Shared> for System {}
    impl Suits<Shared> for Generic {}
    impl Suits<Shared> for Shared {}

    macro_rules! library {
        ($($Cell:ident $(<$T:ident: [$($bound:tt)+]>)?;)*) => {$(
            // SAFETY: it holds plain numbers. A lock or a count that is out of order makes its users
            // wait, and nothing worse.
            #[diagnostic::do_not_recommend]
            unsafe impl<Memory, $($T: $($bound)+,)? S, M> LiesIn<Memory> for $Cell<$($T,)? S, M>
            where
                S: Suits<Memory>,
                M: Suits<Memory>,
            {
            }
        )*};
    }

    library! {
        Atomic<T: [Value + Pod]>;
        AtomicSum<T: [Summand + Pod]>;
        ExactSum<T: [ExactFloat]>;
        Locked<T: [Pod]>;
        Packed<T: [Sized]>;
        View<T: [Pod]>;
        AtomicFlag;
        Barrier;
        Latch;
        Semaphore;
    }
}
