//! 8 and 16-bit values in 32-bit words.

use core::fmt;
use core::marker::PhantomData;

use crate::Atomic;
use crate::access::{Access, basics};
use crate::backend::Address;
use crate::backend::emulate::Subword;
use crate::op::Operation;
use crate::order::Relaxed;
use crate::scope::{Device, Scope};
use crate::space::{Generic, Space};

/// An 8 or 16-bit number.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a lane of `Packed`",
    note = "lanes are 8 and 16-bit integers, and with the `half` feature `f16` and `bf16`; wider values go in `Atomic`"
)]
pub trait Narrow: sealed::Narrow {}

mod sealed {
    /// Any bits are a valid value.
    pub trait Narrow: crate::value::Encoded {}

    pub trait Slice {}
}

macro_rules! narrow {
    ($($ty:ty),*) => {$(
        impl sealed::Narrow for $ty {}
        impl Narrow for $ty {}
    )*};
}

narrow!(u8, i8, u16, i16);
#[cfg(feature = "half")]
narrow!(half::f16, half::bf16);

/// A 32-bit word of four 8-bit or two 16-bit lanes, laid out as an array of them.
///
/// It is how Vulkan, which has no narrow atomics, gets them, and it works the same everywhere.
/// Each [`Lane`] has all the methods of an [`Atomic`], and never disturbs its neighbours. On SPIR-V
/// the build needs the `Int8` or `Int16` capability to compute with `T`.
///
/// ```
/// use omnatomic::{Packed, PackedSlice, order::Relaxed};
///
/// let mut words = [0_u32; 2];
/// let counts = Packed::<u8>::from_mut_slice(&mut words);
/// assert_eq!(counts.elements(), 8);
/// counts.at(5).sub(1, Relaxed);
/// assert_eq!(words[1].to_ne_bytes(), [0, 255, 0, 0]);
/// ```
#[repr(transparent)]
pub struct Packed<T, S = Device, M = Generic> {
    word: Atomic<u32, S, M>,
    marker: PhantomData<fn(T) -> T>,
}

impl<T: Narrow> Packed<T> {
    /// Lanes holding the bytes of `word`.
    #[inline(always)]
    pub const fn new(word: u32) -> Self {
        Self {
            word: Atomic::new(word),
            marker: PhantomData,
        }
    }

    /// Lends plain words as lanes.
    #[inline(always)]
    pub fn from_mut_slice(words: &mut [u32]) -> &[Self] {
        // SAFETY: transparent over `Atomic<u32>`, and any bits are valid lanes.
        unsafe { &*(Atomic::from_mut_slice(words) as *const [Atomic<u32>] as *const [Self]) }
    }
}

impl<T: Narrow, S: Scope, M: Space> Packed<T, S, M> {
    /// The lanes in a word.
    pub const LANES: usize = 4 / size_of::<T>();

    /// Views a word, of any scope and space, as lanes.
    #[inline(always)]
    pub const fn from_word(word: &Atomic<u32, S, M>) -> &Self {
        // SAFETY: transparent over it, accessed at the same width, and any bits are valid lanes.
        unsafe { &*(word as *const Atomic<u32, S, M>).cast() }
    }

    /// All the lanes at once.
    #[inline(always)]
    pub const fn word(&self) -> &Atomic<u32, S, M> {
        &self.word
    }

    /// The lane at `index`, in address order.
    ///
    /// # Panics
    /// If `index` is not below [`LANES`](Self::LANES).
    #[inline(always)]
    pub fn lane(&self, index: usize) -> Lane<'_, T, S, M> {
        assert!(index < Self::LANES, "lane out of range");
        let place = if cfg!(target_endian = "little") {
            index
        } else {
            Self::LANES - 1 - index
        };
        Lane {
            word: self,
            shift: (8 * size_of::<T>() * place) as u32,
        }
    }
}

/// Indexes a slice of [`Packed`] words by element.
pub trait PackedSlice<T, S, M>: sealed::Slice {
    /// The number of elements.
    fn elements(&self) -> usize;

    /// The element at `index`.
    ///
    /// # Panics
    /// If `index` is not below [`elements`](Self::elements).
    fn at(&self, index: usize) -> Lane<'_, T, S, M>;
}

impl<T, S, M> sealed::Slice for [Packed<T, S, M>] {}

impl<T: Narrow, S: Scope, M: Space> PackedSlice<T, S, M> for [Packed<T, S, M>] {
    #[inline(always)]
    fn elements(&self) -> usize {
        self.len() * Packed::<T, S, M>::LANES
    }

    #[inline(always)]
    fn at(&self, index: usize) -> Lane<'_, T, S, M> {
        self[index / Packed::<T, S, M>::LANES].lane(index % Packed::<T, S, M>::LANES)
    }
}

/// One element of a [`Packed`] word.
#[derive(Clone, Copy)]
pub struct Lane<'a, T, S = Device, M = Generic> {
    word: &'a Packed<T, S, M>,
    shift: u32,
}

type LaneAccess<T, S, M> =
    Access<T, Subword<Address<u32, S, M>, <T as crate::value::Encoded>::Bits>>;

impl<T: Narrow, S: Scope, M: Space> Lane<'_, T, S, M> {
    /// Whether all three forms of `O` are one atomic instruction in this build.
    pub const fn is_native<O: Operation<T>>() -> bool {
        LaneAccess::<T, S, M>::is_native::<O>()
    }

    basics!();

    #[inline(always)]
    fn access(&self) -> LaneAccess<T, S, M> {
        // SAFETY: any bits are a valid `T`.
        unsafe { Access::new(Subword::new(self.word.word.place(), self.shift)) }
    }
}

impl<T: Narrow> Default for Packed<T> {
    fn default() -> Self {
        Self::new(0)
    }
}

/// A new word, from a relaxed load.
impl<T: Narrow> Clone for Packed<T> {
    fn clone(&self) -> Self {
        Self::new(self.word.load(Relaxed))
    }
}

impl<T: Narrow + fmt::Debug, S: Scope, M: Space> fmt::Debug for Packed<T, S, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list()
            .entries((0..Self::LANES).map(|i| self.lane(i)))
            .finish()
    }
}

impl<T: Narrow + fmt::Debug, S: Scope, M: Space> fmt::Debug for Lane<'_, T, S, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.load(Relaxed).fmt(f)
    }
}
