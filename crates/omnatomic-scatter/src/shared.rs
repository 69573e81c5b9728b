//! Tables that threads update through [`omnatomic`].

use omnatomic::Atomic;
use omnatomic::order::Relaxed;

/// Combines a value into the cell at an offset.
pub(crate) trait Update<N>: Fn(usize, N) + Sync {}
impl<N, F: Fn(usize, N) + Sync> Update<N> for F {}

/// A number that may have atomic operations. Each method gives `None` if it does not.
pub(crate) trait Shared: Sized {
    fn adder(_cells: &mut [Self]) -> Option<impl Update<Self>> {
        None::<fn(usize, Self)>
    }
    fn multiplier(_cells: &mut [Self]) -> Option<impl Update<Self>> {
        None::<fn(usize, Self)>
    }
    fn maximizer(_cells: &mut [Self]) -> Option<impl Update<Self>> {
        None::<fn(usize, Self)>
    }
}

macro_rules! shared {
    ($($number:ty),*) => {$(
        impl Shared for $number {
            shared!(@ adder: add, multiplier: mul, maximizer: max);
        }
    )*};
    (@ $($name:ident: $operation:ident),*) => {$(
        fn $name(cells: &mut [Self]) -> Option<impl Update<Self>> {
            let cells = Atomic::from_mut_slice(cells);
            Some(move |offset: usize, value| cells[offset].$operation(value, Relaxed))
        }
    )*};
}
shared!(f32, u32);
impl Shared for u128 {}

// Some 32-bit targets align these less strictly than their atomics.
#[cfg(target_pointer_width = "64")]
shared!(f64, u64);
#[cfg(not(target_pointer_width = "64"))]
impl Shared for f64 {}
#[cfg(not(target_pointer_width = "64"))]
impl Shared for u64 {}
