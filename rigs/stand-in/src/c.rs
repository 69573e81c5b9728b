//! What both C interfaces are made with. Each declaration also makes a claim about itself in C.

use std::ffi::{CStr, c_char, c_void};
use std::slice;

use crate::MISUSE;
use crate::refusal::Refusal::{self, BadValue, NotModelled};
use crate::refusal::{Result, require};

/// A type that C can spell.
pub(crate) trait CType {
    fn spelling() -> String;
}

impl<T: CType> CType for *mut T {
    fn spelling() -> String {
        format!("{} *", T::spelling())
    }
}

impl<T: CType> CType for *const T {
    fn spelling() -> String {
        format!("{} const *", T::spelling())
    }
}

/// A type whose constants have names, each of which ends in a NUL.
pub(crate) trait Named: PartialEq + Sized + 'static {
    const NAMES: &[(Self, &str)];

    fn name(self) -> Option<*const c_char> {
        let found = Self::NAMES.iter().find(|(value, _)| *value == self);
        found.map(|(_, name)| name.as_ptr().cast())
    }
}

macro_rules! spell {
    ($($rust:ty: $c:expr),*) => {$(
        impl CType for $rust {
            fn spelling() -> String {
                $c.into()
            }
        }
    )*};
}
pub(crate) use spell;

spell!(c_void: "void", c_char: "char", i32: "int", u32: "unsigned", usize: "size_t", u64: "unsigned long long", f32: "float");

/// C's enums are integers here, since a caller may pass any value.
macro_rules! types {
    ($($name:ident($inner:ty) { $($constant:ident = $value:literal,)* })*) => {
        $(
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
            #[repr(transparent)]
            pub struct $name(pub $inner);
            spell!($name: stringify!($name));
            impl Named for $name {
                const NAMES: &[(Self, &str)] = &[$(($constant, concat!(stringify!($constant), "\0"))),*];
            }
            $(pub const $constant: $name = $name($value);)*
        )*

        pub(super) fn claims() -> Vec<String> {
            vec![$(
                format!("sizeof({}) == {}", stringify!($name), size_of::<$name>()),
                $(format!("{} == {}", stringify!($constant), $value),)*
            )*]
        }
    };
}
pub(crate) use types;

/// Every call ends here. A status of zero is success.
pub(crate) fn answer<S>(function: &str, body: impl FnOnce() -> Result) -> S
where
    S: Default + for<'a> From<&'a Refusal>,
{
    let Err(refusal) = body() else {
        return S::default();
    };
    match &refusal {
        BadValue(why) | NotModelled(why) => eprintln!("{MISUSE} of {function}: {why}"),
        _ if refusal.is_misuse() => eprintln!("{MISUSE} of {function}: {refusal:?}"),
        _ => {}
    }
    (&refusal).into()
}

/// Functions that return one type of status.
macro_rules! exports {
    ($status:ident; $(fn $name:ident($($argument:ident: $ty:ty),* $(,)?) $body:block)*) => {
        $(
            /// # Safety
            /// Each pointer is null, or valid as the vendor's documentation of this function asks.
            #[unsafe(no_mangle)]
            #[allow(unused_unsafe)]
            pub unsafe extern "C" fn $name($($argument: $ty),*) -> $status {
                // SAFETY: the bodies use pointers only as that documentation says a driver does.
                $crate::c::answer(stringify!($name), || unsafe { $body })
            }
        )*

        pub(super) fn claims() -> Vec<String> {
            vec![$($crate::c::signature(stringify!($name), stringify!($status), &[$(<$ty>::spelling()),*])),*]
        }
    };
}
pub(crate) use exports;

/// The claim that a function has this type.
pub(crate) fn signature(name: &str, result: &str, arguments: &[String]) -> String {
    let arguments = arguments.join(", ");
    format!("__builtin_types_compatible_p(__typeof__({name}), {result}({arguments}))")
}

pub(crate) fn assertions(claims: &[Vec<String>]) -> String {
    let assert = |claim: &String| format!("_Static_assert({claim}, \"{claim}\");\n");
    claims.iter().flatten().map(assert).collect()
}

pub(crate) fn not_null<T>(pointer: *const T) -> Result<*const T> {
    require(!pointer.is_null(), BadValue("a null pointer")).map(|()| pointer)
}

/// # Safety
/// `to` is null or can be written.
pub(crate) unsafe fn put<T>(to: *mut T, value: T) -> Result {
    not_null(to)?;
    // SAFETY: the caller's promise.
    unsafe { to.write(value) };
    Ok(())
}

/// Copies as much of `text` as fits before a NUL.
///
/// # Safety
/// `to` is null or has room for `room` bytes.
pub(crate) unsafe fn put_text(to: *mut c_char, room: usize, text: &str) -> Result {
    not_null(to)?;
    let length = room.checked_sub(1).ok_or(BadValue("no room for text"))?;
    let length = length.min(text.len());
    // SAFETY: the caller's promise.
    unsafe {
        to.copy_from(text.as_ptr().cast(), length);
        put(to.add(length), 0)
    }
}

/// # Safety
/// `from` is null or a C string that outlives the result.
pub(crate) unsafe fn text<'a>(from: *const c_char) -> Result<&'a str> {
    // SAFETY: the caller's promise.
    let text = unsafe { CStr::from_ptr(not_null(from)?) }.to_str();
    text.map_err(|_| NotModelled("text that is not UTF-8"))
}

/// Refuses the kinds of launch that the stand-in has yet to learn.
pub(crate) fn plain_launch(block_y_and_z: [u32; 2], extra: *mut *mut c_void) -> Result {
    require(
        block_y_and_z == [1; 2],
        NotModelled("a block of two dimensions"),
    )?;
    require(extra.is_null(), NotModelled("arguments in one buffer"))
}

/// # Safety
/// `arguments` is null, or at `position` has a pointer that is null or to `size` bytes.
pub(crate) unsafe fn argument(
    arguments: *mut *mut c_void,
    position: usize,
    size: usize,
) -> Result<Vec<u8>> {
    // SAFETY: the caller's promise.
    unsafe {
        let argument = not_null(*not_null(arguments)?.add(position))?;
        Ok(slice::from_raw_parts(argument.cast::<u8>(), size).to_vec())
    }
}
