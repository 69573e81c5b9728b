//! Exact sums whose parts are added somewhere else.

use crate::dtype::with_float;
use crate::reduce::{Exact, Recipe, Span};
use crate::runtime::float_mode;
use crate::runtime::memory::Buffer;
use crate::value::Value;
use crate::{Dtype, Error, View, ViewMut};

/// Floats as rows of `i64` limbs that add with no carries, for an exact sum across machines.
///
/// All parties agree on a format, encode their values, and add the limbs in any order: by an integer
/// scatter and an all-reduce, say. Decoding gives the bits of [`Options::exact`](crate::Options::exact).
///
/// ```
/// use omnatomic_scatter::{Dtype, FixedPoint, View, ViewMut};
///
/// let values = View::new(&[1e8f32, 1.0, -1e8], &[3])?;
/// let format = FixedPoint::new(Dtype::F32, FixedPoint::range(&values)?, 3)?;
/// let (mut limbs, n) = (vec![0; 3 * format.limbs()], format.limbs());
/// format.encode(&values, &mut limbs)?;
///
/// let total: Vec<i64> = (0..n).map(|limb| limbs[limb..].iter().step_by(n).sum()).collect();
/// let mut sum = [0.0f32];
/// format.decode(&total, &[1], &mut ViewMut::new(&mut sum, &[1])?)?;
/// assert_eq!(sum, [1.0]);
/// # Ok::<(), omnatomic_scatter::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct FixedPoint {
    dtype: Dtype,
    span: Span,
    addends: u64,
    limbs: usize,
}

/// Evaluates `$body`, a `Result`, with `$t` as the float type of a dtype.
macro_rules! with_real_float {
    ($dtype:expr, $t:ident => $body:expr) => {{
        let refuse = || Err(Error::dtype("the values", $dtype, "a real float type"));
        match $dtype.is_float() {
            true => with_float!($dtype, $t => $body, else refuse()),
            false => refuse(),
        }
    }};
}

impl FixedPoint {
    /// The magnitudes that occur in `values`. The range of several arrays is the elementwise maximum
    /// of theirs.
    ///
    /// # Errors
    /// The values are not real floats.
    pub fn range(values: &View) -> Result<[i64; 3], Error> {
        let copy = &mut Buffer::default();
        let column = values
            .in_host_memory()?
            .to_rows(values.shape().len(), copy)?;
        let span = with_real_float!(values.dtype(), T => Ok(Span::of::<T>(column.contiguous())))?;
        let least = i64::try_from(span.least).unwrap_or(i64::MAX);
        Ok([-least, span.greatest as i64, span.special.into()])
    }

    /// The format for sums of up to `addends` values within a [`range`](Self::range).
    ///
    /// # Errors
    /// The range is not one of this float dtype, or there are 2^48 addends or more.
    pub fn new(dtype: Dtype, range: [i64; 3], addends: u64) -> Result<Self, Error> {
        let ([least, greatest, special], addends) = (range, addends.max(1));
        with_real_float!(dtype, T => {
            let finite = Span::between::<T>(least.unsigned_abs(), greatest as u64);
            let finite = finite.filter(|_| addends < 1 << 48).ok_or(Error::Unsupported(
                "a fixed-point format needs a range of its dtype, and under 2^48 addends",
            ))?;
            let span = Span { special: special > 0, ..finite };
            let limbs = Exact::<T>::new(span, addends, true).lanes();
            Ok(Self { dtype, span, addends, limbs })
        })
    }

    /// The limbs of one value.
    pub fn limbs(&self) -> usize {
        self.limbs
    }

    /// Writes the limbs of each value, in row-major order.
    ///
    /// # Errors
    /// The dtype or the length is wrong, or a value is outside the range.
    pub fn encode(&self, values: &View, limbs: &mut [i64]) -> Result<(), Error> {
        let copy = &mut Buffer::default();
        let column = values
            .in_host_memory()?
            .to_rows(values.shape().len(), copy)?;
        self.check(values.dtype(), column.len(), limbs.len())?;
        with_real_float!(self.dtype, T => {
            let values = column.contiguous::<T>();
            self.check_span(Span::of(values))?;
            let cells = bytemuck::cast_slice_mut(limbs);
            float_mode::standard(|| self.recipe::<T>().encode(values, |nth| nth, cells));
            Ok(())
        })
    }

    /// Adds sums in another format, whose range is within this one's, to `totals`. Each counts as four addends.
    ///
    /// # Errors
    /// The dtype or a length is wrong, or the other range is not within this one.
    pub fn add(&self, totals: &mut [i64], other: &Self, limbs: &[i64]) -> Result<(), Error> {
        let count = limbs.len() / other.limbs;
        other.check(self.dtype, count, limbs.len())?;
        self.check(self.dtype, count, totals.len())?;
        self.check_span(other.span)?;
        let totals = bytemuck::cast_slice_mut(totals).chunks_mut(self.limbs);
        let sums = bytemuck::cast_slice(limbs).chunks(other.limbs);
        with_real_float!(self.dtype, T => {
            let (own, other) = (self.recipe::<T>(), other.recipe());
            totals.zip(sums).for_each(|(total, sum)| own.add_cells(total, &other, sum));
            Ok(())
        })
    }

    /// Rounds each sum of limbs once, after dividing it by its divisor: 1 for a sum, or the count for
    /// a mean. A divisor below 1 counts as 1.
    ///
    /// # Errors
    /// The dtype or a length is wrong.
    pub fn decode(&self, limbs: &[i64], divisors: &[i64], out: &mut ViewMut) -> Result<(), Error> {
        self.check(out.dtype(), divisors.len(), limbs.len())?;
        let mut out = out.in_host_memory()?;
        let mut out = out.standard(0)?;
        self.check(
            self.dtype,
            out.bytes().len() / self.dtype.size(),
            limbs.len(),
        )?;
        let sums = bytemuck::cast_slice(limbs).chunks(self.limbs).zip(divisors);
        with_real_float!(self.dtype, T => {
            let (recipe, out) = (self.recipe::<T>(), bytemuck::cast_slice_mut(out.bytes()));
            for (out, (cells, &divisor)) in out.iter_mut().zip(sums) {
                *out = recipe.decode(cells, None, divisor.max(1) as u64).unwrap_or_default();
            }
            Ok(())
        })
    }

    fn recipe<T: Value>(&self) -> Exact<T> {
        Exact::new(self.span, self.addends, true)
    }

    fn check_span(&self, other: Span) -> Result<(), Error> {
        let (range, both) = (self.span, self.span.union(other));
        let is_lower = both.least < range.least && range.greatest > 0;
        match is_lower || (both.greatest, both.special) != (range.greatest, range.special) {
            true => Err(Error::Unsupported(
                "a value is outside the fixed-point range",
            )),
            false => Ok(()),
        }
    }

    fn check(&self, dtype: Dtype, values: usize, limbs: usize) -> Result<(), Error> {
        if dtype != self.dtype {
            Err(Error::dtype("the values", dtype, self.dtype))
        } else if values.checked_mul(self.limbs) != Some(limbs) {
            let expected = format_args!("{} for each of {values} values", self.limbs);
            Err(Error::shape("the limbs", &[limbs], expected))
        } else {
            Ok(())
        }
    }
}
