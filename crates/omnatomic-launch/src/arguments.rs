//! What the host may give for each argument that a kernel declares.

use crate::{Binding, Buffer, Cells, Error, Result};
use bytemuck::{NoUninit, Pod};
use omnatomic::space::Global;
use omnatomic::value::Summand;
use omnatomic::{Atomic, AtomicSum, Packed, Value, View};
use omnatomic_kernel::{DynamicShared, LiesIn};

/// What a launch may be given for an argument that the kernel declares as `Declared`.
///
/// | The kernel declares | The launch is given |
/// |---|---|
/// | parameters `P` | a `P`, which is `bytemuck::NoUninit` |
/// | `&[T]` | `&Buffer<T>` |
/// | `&[C]`, where `C` is [made of cells](LiesIn) | `&Cells<C>` |
/// | `&[Atomic<T>]`, `&[AtomicSum<T>]`, `&[View<T>]` or `&[Packed<T>]` | that, or `&mut Buffer<T>` |
/// | `&mut T` or `&mut [T]` | `&mut Buffer<T>` or `&mut Cells<T>` |
/// | a `dynamic_shared` array | a [`SharedLen`], last |
///
/// # Safety
/// Only this crate implements it.
#[diagnostic::on_unimplemented(
    message = "the kernel takes `{Declared}`, and `{Self}` does not fit that",
    note = "`&[T]` takes `&Buffer<T>` or `&Cells<T>`, and `&mut T` and `&mut [T]` take `&mut` of either",
    note = "`&[Atomic<T>]` also takes `&mut Buffer<T>`",
    note = "a `dynamic_shared` array takes `SharedLen(elements)`",
    note = "parameters are passed by value, and must be `bytemuck::NoUninit`"
)]
pub unsafe trait Argument<Declared> {
    #[doc(hidden)]
    fn add_to<'a>(&'a self, given: &mut Given<'a>) -> Result<()>;
}

/// A tuple with an [`Argument`] for each that the kernel declares, in order.
///
/// # Safety
/// Only this crate implements it.
#[diagnostic::on_unimplemented(
    message = "the kernel takes `{Declared}`, and `{Self}` is not a tuple of as many",
    note = "one argument is written `(argument,)`, and none `()`"
)]
pub unsafe trait Arguments<Declared> {
    #[doc(hidden)]
    fn given(&self) -> Result<Given<'_>>;
}

/// The number of elements in a kernel's `dynamic_shared` array, in each workgroup.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SharedLen(pub usize);

/// A launch's arguments, without their types.
#[derive(Default)]
pub struct Given<'a> {
    pub(crate) params: &'a [u8],
    pub(crate) buffers: Vec<Binding<'a>>,
    pub(crate) shared_len: usize,
}

impl<'a> Given<'a> {
    /// Those of an `unsafe` launch.
    pub(crate) fn unchecked(params: &'a [u8], buffers: &[Binding<'a>]) -> Self {
        Self {
            params,
            buffers: buffers.to_vec(),
            shared_len: 0,
        }
    }

    /// Checks what the types cannot: borrowed memory lies wherever its owner put it.
    fn add(&mut self, buffer: Binding<'a>, align: usize) -> Result<()> {
        let n = self.buffers.len();
        if buffer.bytes() > 0 && buffer.alignment() < align {
            return Err(Error::Invalid(format!(
                "buffer {n} is aligned to {} bytes, and its elements need {align}",
                buffer.alignment()
            )));
        }
        let clashes = |other: &Binding<'_>| {
            buffer.is_an_alias_of(*other)
                && !(buffer.access().only_read && other.access().only_read)
        };
        if let Some(other) = self.buffers.iter().position(clashes) {
            return Err(Error::Invalid(format!(
                "buffers {other} and {n} overlap, and the kernel may write one of them"
            )));
        }
        self.buffers.push(buffer);
        Ok(())
    }

    /// A GPU updates a narrow cell through the whole word around it.
    fn add_cells<C>(&mut self, buffer: Binding<'a>) -> Result<()> {
        if !buffer.bytes().is_multiple_of(4) {
            return Err(Error::Invalid(format!(
                "buffer {} holds cells, so it must be whole 32-bit words, not {} bytes",
                self.buffers.len(),
                buffer.bytes()
            )));
        }
        self.add(buffer, align_of::<C>().max(4))
    }
}

/// A cell that is laid out as plain values, any of which it may hold.
pub trait Overlay: LiesIn<Global> {
    type Plain: Pod;
}

macro_rules! overlays {
    ($($Cell:ident<T: $Bound:path>),*) => {$(
        impl<T: Pod + $Bound, S, M> Overlay for $Cell<T, S, M> where Self: LiesIn<Global> {
            type Plain = T;
        }
    )*};
}

overlays!(Atomic<T: Value>, AtomicSum<T: Summand>, Packed<T: Sized>, View<T: Sized>);

// SAFETY: it is the kernel's own type, and all its bytes may be copied to any thread.
#[diagnostic::do_not_recommend]
unsafe impl<P: NoUninit + Sync> Argument<P> for P {
    fn add_to<'a>(&'a self, given: &mut Given<'a>) -> Result<()> {
        given.params = bytemuck::bytes_of(self);
        Ok(())
    }
}

// SAFETY: any bits are a valid `T`, and it has no cell through which to change them.
unsafe impl<T: Pod> Argument<&'static [T]> for &Buffer<T> {
    fn add_to<'a>(&'a self, given: &mut Given<'a>) -> Result<()> {
        given.add(self.bind().only_read(), align_of::<T>())
    }
}

// SAFETY: any bits are a valid `C`, and every other view of it in this launch is of `C`s too.
unsafe impl<C: LiesIn<Global>> Argument<&'static [C]> for &Cells<C> {
    fn add_to<'a>(&'a self, given: &mut Given<'a>) -> Result<()> {
        given.add_cells::<C>(self.bind())
    }
}

// SAFETY: it is the launch's only view of the buffer, and any bits are valid for both types.
unsafe impl<C: Overlay> Argument<&'static [C]> for &mut Buffer<C::Plain> {
    fn add_to<'a>(&'a self, given: &mut Given<'a>) -> Result<()> {
        given.add_cells::<C>(self.bind())
    }
}

// SAFETY: the launch refuses a length that does not fit, and the kernel sees the one that it has.
unsafe impl<T> Argument<DynamicShared<T>> for SharedLen {
    fn add_to<'a>(&'a self, given: &mut Given<'a>) -> Result<()> {
        given.shared_len = self.0;
        Ok(())
    }
}

macro_rules! exclusive {
    ($($Declared:ty: $Holder:ident<T: $Bound:path>;)*) => {$(
        // SAFETY: any bits are a valid `T`, it is the launch's only view of the buffer, and `kernel!`
        // gives each element to one invocation.
        unsafe impl<T: $Bound> Argument<&'static mut $Declared> for &mut $Holder<T> {
            fn add_to<'a>(&'a self, given: &mut Given<'a>) -> Result<()> {
                given.add(self.bind(), align_of::<T>())
            }
        }
    )*};
}

exclusive! {
    T: Buffer<T: Pod>;
    [T]: Buffer<T: Pod>;
    T: Cells<T: LiesIn<Global>>;
    [T]: Cells<T: LiesIn<Global>>;
}

macro_rules! tuples {
    ($(($($n:tt $Given:ident $Declared:ident),*))*) => {$(
        // SAFETY: each argument fits its own.
        unsafe impl<$($Declared, $Given: Argument<$Declared>),*> Arguments<($($Declared,)*)> for ($($Given,)*) {
            fn given(&self) -> Result<Given<'_>> {
                #[allow(unused_mut)]
                let mut given = Given::default();
                $(self.$n.add_to(&mut given)?;)*
                Ok(given)
            }
        }
    )*};
}

tuples! {
    ()
    (0 G0 D0)
    (0 G0 D0, 1 G1 D1)
    (0 G0 D0, 1 G1 D1, 2 G2 D2)
    (0 G0 D0, 1 G1 D1, 2 G2 D2, 3 G3 D3)
    (0 G0 D0, 1 G1 D1, 2 G2 D2, 3 G3 D3, 4 G4 D4)
    (0 G0 D0, 1 G1 D1, 2 G2 D2, 3 G3 D3, 4 G4 D4, 5 G5 D5)
    (0 G0 D0, 1 G1 D1, 2 G2 D2, 3 G3 D3, 4 G4 D4, 5 G5 D5, 6 G6 D6)
    (0 G0 D0, 1 G1 D1, 2 G2 D2, 3 G3 D3, 4 G4 D4, 5 G5 D5, 6 G6 D6, 7 G7 D7)
    (0 G0 D0, 1 G1 D1, 2 G2 D2, 3 G3 D3, 4 G4 D4, 5 G5 D5, 6 G6 D6, 7 G7 D7, 8 G8 D8)
    (0 G0 D0, 1 G1 D1, 2 G2 D2, 3 G3 D3, 4 G4 D4, 5 G5 D5, 6 G6 D6, 7 G7 D7, 8 G8 D8, 9 G9 D9)
}
