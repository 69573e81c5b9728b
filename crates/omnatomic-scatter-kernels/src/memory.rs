//! A caller's arrays, whose elements have any size.
//!
//! Vulkan promises only 32-bit words, and its buffers end on one. Borrowed CUDA memory is aligned only
//! for its elements and ends with the last, so there an element is read and written at its own size.

use super::params::{Bits, Encoding};
use omnatomic::{Atomic, order::Relaxed, scope::Device, space::Global};
pub(super) use target::{Input, Output};

/// A word of scratch that kernels write.
pub(super) type Word = Atomic<u32, Device, Global>;

impl Encoding {
    /// The `n`th of some cells of 32 or 64 bits.
    #[inline(always)]
    pub(super) fn load_cell(self, cells: &[u32], n: u32) -> Bits {
        if self.bits == 64 {
            Bits {
                high: cells[2 * n as usize + 1],
                low: cells[2 * n as usize],
            }
        } else {
            Bits::narrow(cells[n as usize])
        }
    }

    /// Writes what [`load_cell`](Self::load_cell) reads.
    #[inline(always)]
    pub(super) fn store_cell(self, cells: &[Word], n: u32, value: Bits) {
        if self.bits == 64 {
            cells[2 * n as usize].store(value.low, Relaxed);
            cells[2 * n as usize + 1].store(value.high, Relaxed);
        } else {
            cells[n as usize].store(value.high, Relaxed);
        }
    }
}

#[cfg(target_arch = "spirv")]
mod target {
    use super::{Bits, Encoding, Word};
    use omnatomic::order::Relaxed;

    pub(crate) type Input = u32;
    pub(crate) type Output = Word;

    impl Encoding {
        /// The word that holds the `n`th element of up to 32 bits.
        #[inline(always)]
        fn word(self, n: u32) -> usize {
            // The three sizes have 4, 2 and 1 elements in a word.
            (n >> (2 - self.bits / 16)) as usize
        }

        /// The bit of that word at which it starts.
        #[inline(always)]
        fn shift(self, n: u32) -> u32 {
            n.wrapping_mul(self.bits) % 32
        }

        #[inline(always)]
        pub(crate) fn load(self, words: &[Input], n: u32) -> Bits {
            if self.bits == 64 {
                self.load_cell(words, n)
            } else {
                Bits::narrow(words[self.word(n)] >> self.shift(n) << self.spare())
            }
        }

        #[inline(always)]
        pub(crate) fn load_output(self, words: &[Output], n: u32) -> Bits {
            if self.bits == 64 {
                Bits {
                    high: words[2 * n as usize + 1].load(Relaxed),
                    low: words[2 * n as usize].load(Relaxed),
                }
            } else {
                Bits::narrow(words[self.word(n)].load(Relaxed) >> self.shift(n) << self.spare())
            }
        }

        #[inline(always)]
        pub(crate) fn store(self, words: &[Output], n: u32, new: Bits) {
            if self.bits == 64 {
                words[2 * n as usize].store(new.low, Relaxed);
                words[2 * n as usize + 1].store(new.high, Relaxed);
            } else if self.bits == 32 {
                words[n as usize].store(new.high, Relaxed);
            } else {
                // Another invocation may be writing a neighbour in the same word.
                let change = (self.load_output(words, n).high ^ new.high) >> self.spare();
                words[self.word(n)].xor(change << self.shift(n), Relaxed);
            }
        }
    }
}

#[cfg(not(target_arch = "spirv"))]
mod target {
    use super::{Bits, Encoding};
    use core::cell::UnsafeCell;

    /// A byte of a buffer that is aligned for its elements.
    pub(crate) type Input = u8;

    /// A byte of a buffer that is aligned for its elements, each of which one invocation reads and writes.
    #[repr(transparent)]
    pub(crate) struct Output(UnsafeCell<u8>);

    // SAFETY: no two invocations touch one byte.
    unsafe impl Sync for Output {}

    /// Where the `n`th `T` lies.
    #[inline(always)]
    fn element<T, Byte>(bytes: &[Byte], n: u32) -> *mut T {
        assert!((n as usize) < bytes.len() / size_of::<T>());
        bytes
            .as_ptr()
            .cast::<T>()
            .wrapping_add(n as usize)
            .cast_mut()
    }

    impl Encoding {
        #[inline(always)]
        fn read<Byte>(self, bytes: &[Byte], n: u32) -> Bits {
            // SAFETY: in bounds and aligned, and nothing writes it meanwhile.
            unsafe {
                if self.bits == 32 {
                    Bits::narrow(*element(bytes, n))
                } else if self.bits == 64 {
                    Bits::wide(*element(bytes, n))
                } else if self.bits == 16 {
                    Bits::narrow(u32::from(*element::<u16, _>(bytes, n)) << 16)
                } else {
                    Bits::narrow(u32::from(*element::<u8, _>(bytes, n)) << 24)
                }
            }
        }

        #[inline(always)]
        pub(crate) fn load(self, bytes: &[Input], n: u32) -> Bits {
            self.read(bytes, n)
        }

        #[inline(always)]
        pub(crate) fn load_output(self, bytes: &[Output], n: u32) -> Bits {
            self.read(bytes, n)
        }

        #[inline(always)]
        pub(crate) fn store(self, bytes: &[Output], n: u32, new: Bits) {
            // SAFETY: in bounds, aligned, inside `UnsafeCell`s, and this invocation's alone.
            unsafe {
                if self.bits == 32 {
                    *element(bytes, n) = new.high;
                } else if self.bits == 64 {
                    *element(bytes, n) = new.joined();
                } else if self.bits == 16 {
                    *element(bytes, n) = (new.high >> 16) as u16;
                } else {
                    *element(bytes, n) = (new.high >> 24) as u8;
                }
            }
        }
    }
}
