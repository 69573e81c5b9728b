//! 128-bit cells, which only some builds have. A host without them still describes their kernels,
//! for its GPU to run.

pub(super) use cell::{ON_THIS_CPU, Wide};

#[cfg(any(
    all(target_arch = "aarch64", target_endian = "little"),
    target_feature = "cmpxchg16b",
    target_feature = "sm_90"
))]
mod cell {
    pub(crate) use omnatomic::Atomic as Wide;

    pub(crate) const ON_THIS_CPU: bool = true;
}

#[cfg(not(any(
    all(target_arch = "aarch64", target_endian = "little"),
    target_feature = "cmpxchg16b",
    target_feature = "sm_90"
)))]
mod cell {
    use core::marker::PhantomData;

    use omnatomic::op::Operation;
    use omnatomic::scope::Device;
    use omnatomic::space::Generic;

    use crate::cell::{Cell, Layout, Operate};
    use crate::run::Run;

    pub(crate) const ON_THIS_CPU: bool = false;

    /// It has the cell's layout, and is never operated on.
    #[repr(C, align(16))]
    pub(crate) struct Wide<T, S = Device, M = Generic>([u64; 2], PhantomData<fn(T, S, M)>);

    impl<T, S, M> Layout for Wide<T, S, M> {}

    impl<T, S, M> Cell<T> for Wide<T, S, M> {
        fn get(&self, _: usize) -> T {
            refuse()
        }

        fn set(&self, _: usize, _: T) {
            refuse()
        }

        fn exchanges<const OPS: u32>(&self, _: &mut Run<T>) {
            refuse()
        }
    }

    impl<T, S, M> Operate<T> for Wide<T, S, M> {
        fn operate<O: Operation<T>>(&self, _: O::Operand, _: u32, _: &mut Run<T>) {
            refuse()
        }
    }

    fn refuse() -> ! {
        panic!("this build has no 128-bit cells")
    }
}
