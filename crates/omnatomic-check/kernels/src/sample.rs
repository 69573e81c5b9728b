//! The value types under test, and their passage through 32-bit words.

use half::{bf16, f16};
use num_complex::Complex;

use super::Words;

/// What the bits of a scalar mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An unsigned integer, or plain bits.
    Unsigned,
    /// A two's complement integer.
    Signed,
    /// 0 or 1.
    Bool,
    /// A binary float, with this many stored bits of fraction.
    Float(u32),
}

/// The description of a value type that the host's oracle works from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    /// The meaning of each lane.
    pub kind: Kind,
    /// The width of each lane.
    pub bits: u32,
    /// One for a scalar, two for a complex number, or the length of an array.
    pub lanes: u32,
}

pub(super) trait Sample: Copy {
    const FORMAT: Format;

    fn from_words(words: Words) -> Self;
    fn to_words(self) -> Words;
}

/// A user's own type.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Newtype(u32);

// SAFETY: four bytes of plain data, which the conversions keep.
unsafe impl omnatomic::Value for Newtype {
    type Repr = u32;

    #[inline(always)]
    fn into_repr(self) -> u32 {
        self.0
    }

    #[inline(always)]
    unsafe fn from_repr(repr: u32) -> Self {
        Self(repr)
    }
}

#[inline(always)]
fn join(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

#[inline(always)]
fn word(bits: u32) -> Words {
    Words(bits, 0, 0, 0)
}

#[inline(always)]
fn split(low: u64, high: u64) -> Words {
    Words(
        low as u32,
        (low >> 32) as u32,
        high as u32,
        (high >> 32) as u32,
    )
}

#[inline(always)]
fn halves(low: u16, high: u16) -> u32 {
    u32::from(high) << 16 | u32::from(low)
}

/// Rows of `type: kind, lanes, from words, to words`.
macro_rules! samples {
    ($($ty:ty: $kind:expr, $lanes:literal, |$w:ident| $from:expr, |$x:ident| $to:expr;)*) => {$(
        impl Sample for $ty {
            const FORMAT: Format =
                Format { kind: $kind, bits: 8 * size_of::<$ty>() as u32 / $lanes, lanes: $lanes };

            #[inline(always)]
            fn from_words($w: Words) -> Self { $from }
            #[inline(always)]
            fn to_words(self) -> Words { let $x = self; $to }
        }
    )*};
}

use Kind::{Bool, Float, Signed, Unsigned};

samples! {
    bool: Bool, 1, |w| w.0 != 0, |x| word(x.into());
    u8: Unsigned, 1, |w| w.0 as u8, |x| word(x.into());
    i8: Signed, 1, |w| w.0 as i8, |x| word(x as u32 & 0xff);
    u16: Unsigned, 1, |w| w.0 as u16, |x| word(x.into());
    i16: Signed, 1, |w| w.0 as i16, |x| word(x as u32 & 0xffff);
    u32: Unsigned, 1, |w| w.0, |x| word(x);
    i32: Signed, 1, |w| w.0 as i32, |x| word(x as u32);
    u64: Unsigned, 1, |w| join(w.0, w.1), |x| split(x, 0);
    i64: Signed, 1, |w| join(w.0, w.1) as i64, |x| split(x as u64, 0);
    i128: Signed, 1,
        |w| i128::from(join(w.2, w.3)) << 64 | i128::from(join(w.0, w.1)),
        |x| split(x as u64, (x >> 64) as u64);
    usize: Unsigned, 1, |w| join(w.0, w.1) as usize, |x| split(x as u64, 0);
    isize: Signed, 1, |w| join(w.0, w.1) as isize, |x| split(x as usize as u64, 0);
    *mut u8: Unsigned, 1,
        |w| core::ptr::without_provenance_mut(usize::from_words(w)),
        |x| x.addr().to_words();
    Newtype: Unsigned, 1, |w| Newtype(w.0), |x| word(x.0);
    f16: Float(10), 1, |w| f16::from_bits(w.0 as u16), |x| x.to_bits().to_words();
    bf16: Float(7), 1, |w| bf16::from_bits(w.0 as u16), |x| x.to_bits().to_words();
    f32: Float(23), 1, |w| f32::from_bits(w.0), |x| word(x.to_bits());
    f64: Float(52), 1, |w| f64::from_bits(join(w.0, w.1)), |x| split(x.to_bits(), 0);
    Complex<f32>: Float(23), 2,
        |w| Complex::new(f32::from_bits(w.0), f32::from_bits(w.1)),
        |x| Words(x.re.to_bits(), x.im.to_bits(), 0, 0);
    Complex<f64>: Float(52), 2,
        |w| Complex::new(f64::from_words(w), f64::from_bits(join(w.2, w.3))),
        |x| split(x.re.to_bits(), x.im.to_bits());
    [f32; 3]: Float(23), 3,
        |w| [f32::from_bits(w.0), f32::from_bits(w.1), f32::from_bits(w.2)],
        |x| Words(x[0].to_bits(), x[1].to_bits(), x[2].to_bits(), 0);
    [f32; 4]: Float(23), 4,
        |w| [f32::from_bits(w.0), f32::from_bits(w.1), f32::from_bits(w.2), f32::from_bits(w.3)],
        |x| Words(x[0].to_bits(), x[1].to_bits(), x[2].to_bits(), x[3].to_bits());
    [f16; 3]: Float(10), 3,
        |w| [w.0, w.0 >> 16, w.1].map(|bits| f16::from_bits(bits as u16)),
        |x| Words(halves(x[0].to_bits(), x[1].to_bits()), x[2].to_bits().into(), 0, 0);
    [bf16; 4]: Float(7), 4,
        |w| [w.0, w.0 >> 16, w.1, w.1 >> 16].map(|bits| bf16::from_bits(bits as u16)),
        |x| Words(halves(x[0].to_bits(), x[1].to_bits()), halves(x[2].to_bits(), x[3].to_bits()), 0, 0);
}
