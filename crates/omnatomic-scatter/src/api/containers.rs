//! Slices, device arrays, and whatever holds one.

use super::view::{AsView, AsViewMut, Place, Sealed, View, ViewMut};
use crate::array::{Form, Stored, Strided};
#[cfg(feature = "gpu")]
use crate::gpu::{array::DeviceArray, view::DeviceView};
use std::borrow::Cow;
use std::rc::Rc;
use std::sync::Arc;

/// # Safety
/// The elements can be read for `'a`.
unsafe fn vector<'a, T: Stored>(start: *const T, len: usize) -> View<'a> {
    let form = Form {
        dtype: T::STORED_AS,
        shape: &[len],
    };
    // SAFETY: the caller's promise.
    View::at(Place::Host(unsafe {
        Strided::standard(start.cast(), form)
    }))
}

impl<T> Sealed for [T] {}

impl<T: Stored> AsView for [T] {
    type Element = T;

    fn as_view(&self) -> View<'_> {
        // SAFETY: the slice lends these elements.
        unsafe { vector(self.as_ptr(), self.len()) }
    }

    #[inline]
    fn as_plain(&self) -> Option<&[T]> {
        Some(self)
    }
}

impl<T: Stored> AsViewMut for [T] {
    fn as_view_mut(&mut self) -> ViewMut<'_> {
        // SAFETY: the slice gives sole use of these elements.
        unsafe { ViewMut::of(vector(self.as_mut_ptr(), self.len())) }
    }

    #[inline]
    fn as_plain_mut(&mut self) -> Option<&mut [T]> {
        Some(self)
    }
}

#[cfg(feature = "gpu")]
impl<T> Sealed for DeviceArray<T> {}

#[cfg(feature = "gpu")]
impl<T: Stored + bytemuck::Pod> AsView for DeviceArray<T> {
    type Element = T;

    fn as_view(&self) -> View<'_> {
        View::at(Place::Device(DeviceView::new(self, T::STORED_AS)))
    }
}

#[cfg(feature = "gpu")]
impl<T: Stored + bytemuck::Pod> AsViewMut for DeviceArray<T> {
    fn as_view_mut(&mut self) -> ViewMut<'_> {
        // SAFETY: the array owns its buffers, and is borrowed exclusively.
        unsafe { ViewMut::of((*self).as_view()) }
    }
}

/// Each row is a type that coerces to an array.
macro_rules! readable {
    ($([$($generics:tt)*] $holder:ty => $held:ty;)*) => {$(
        impl<$($generics)*> Sealed for $holder {}

        impl<$($generics)*> AsView for $holder {
            type Element = <$held as AsView>::Element;

            fn as_view(&self) -> View<'_> {
                <$held>::as_view(self)
            }

            #[inline]
            fn as_plain(&self) -> Option<&[Self::Element]> {
                <$held>::as_plain(self)
            }
        }
    )*};
}

readable! {
    [T: Stored, const N: usize] [T; N] => [T];
    [T: Stored] Vec<T> => [T];
    [T: Stored] Cow<'_, [T]> => [T];
    [A: AsView + ?Sized] &A => A;
    [A: AsView + ?Sized] &mut A => A;
    [A: AsView + ?Sized] Box<A> => A;
    [A: AsView + ?Sized] Rc<A> => A;
    [A: AsView + ?Sized] Arc<A> => A;
}

macro_rules! writable {
    ($([$($generics:tt)*] $holder:ty => $held:ty;)*) => {$(
        impl<$($generics)*> AsViewMut for $holder {
            fn as_view_mut(&mut self) -> ViewMut<'_> {
                <$held>::as_view_mut(self)
            }

            #[inline]
            fn as_plain_mut(&mut self) -> Option<&mut [Self::Element]> {
                <$held>::as_plain_mut(self)
            }
        }
    )*};
}

writable! {
    [T: Stored, const N: usize] [T; N] => [T];
    [T: Stored] Vec<T> => [T];
    [A: AsViewMut + ?Sized] &mut A => A;
    [A: AsViewMut + ?Sized] Box<A> => A;
}
