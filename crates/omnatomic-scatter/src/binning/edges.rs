//! Where an axis is cut.

use super::Column;
use crate::array::convert;
use crate::runtime::memory::zeroed_vec;
use crate::{Dtype, Error};
use bytemuck::{bytes_of, bytes_of_mut};

/// The edges of one axis: at least one, never decreasing, and none of them NaN.
#[derive(Clone, Debug)]
pub(crate) struct Edges {
    floats: Vec<f64>,
    /// The same, where they and the coordinates are integers that an `f64` could round.
    pub(super) whole: Option<Whole>,
}

#[derive(Clone, Debug)]
pub(super) enum Whole {
    Signed(Vec<i64>),
    Unsigned(Vec<u64>),
}

/// The dtype that NumPy gives a sample, when it joins these columns in one array.
pub(crate) fn common_dtype(columns: &[Column]) -> Dtype {
    let holds_all = |dtype: &Dtype| columns.iter().all(|column| dtype.holds(column.dtype()));
    let candidates = Dtype::ALL.iter().copied().filter(holds_all);
    candidates
        .min_by_key(|dtype| (dtype.is_float(), dtype.size()))
        .unwrap_or(Dtype::F64)
}

impl Edges {
    /// Given edges, for a sample whose [`common_dtype`] is `sample`.
    pub(crate) fn given(edges: Column, sample: Dtype) -> Result<Self, Error> {
        if edges.len() == 0 {
            return Err(Error::shape("the edges", &[0], "at least one edge"));
        }
        let floats = edges.to_vec::<f64>()?;
        let ends = [floats[0], floats[floats.len() - 1]];
        let may_round = ends.iter().any(|end| end.abs() >= (1u64 << 53) as f64);
        let whole = match edges.dtype() {
            dtype if !may_round || !dtype.holds(sample) => None,
            Dtype::I64 => Some(Whole::Signed(edges.to_vec()?)),
            Dtype::U64 => Some(Whole::Unsigned(edges.to_vec()?)),
            _ => None,
        };
        Self { floats, whole }.checked()
    }

    /// What `numpy.linspace` gives between two numbers of `dtype`, which is a float.
    pub(crate) fn even(count: usize, range: [f64; 2], dtype: Dtype) -> Result<Self, Error> {
        if count == 0 {
            return Err(Error::Unsupported("an axis needs at least one bin"));
        }
        // Rounding an operation's `f64` result gives what the narrower operation does.
        let round = |number: f64| rounded(number, dtype);
        let [low, high] = match range {
            [low, high] if low > high => {
                return Err(Error::Unsupported("a range ends below its start"));
            }
            [low, high] if low == high => [round(low - 0.5), round(high + 0.5)],
            _ => range,
        };
        let (length, parts) = (round(high - low), round(count as f64));
        if !length.is_finite() {
            return Err(Error::Unsupported(
                "a range must be finite, and so must its length",
            ));
        }
        let step = round(length / parts);
        let mut floats = zeroed_vec(count + 1)?;
        for (nth, edge) in floats.iter_mut().enumerate() {
            let offset = match step == 0.0 {
                true => round(round(nth as f64) / parts) * length,
                false => round(nth as f64) * step,
            };
            *edge = round(round(offset) + low);
        }
        floats[count] = high;
        let whole = None;
        Self { floats, whole }.checked()
    }

    /// Even edges from a column's least coordinate to its greatest. `sample` is as for [`Self::given`].
    pub(crate) fn spanning(count: usize, column: Column, sample: Dtype) -> Result<Self, Error> {
        let (range, dtype) = match column.len() {
            0 => ([0.0, 1.0], Dtype::F64),
            _ if sample.is_float() => (column.extent(), sample),
            _ => (column.extent(), Dtype::F64),
        };
        if !range.iter().all(|end| end.is_finite()) {
            return Err(Error::Unsupported(
                "the sample holds NaN or an infinity, so its range must be given",
            ));
        }
        Self::even(count, range, dtype)
    }

    pub(crate) fn floats(&self) -> &[f64] {
        &self.floats
    }

    pub(crate) fn bins(&self) -> usize {
        self.floats.len() - 1
    }

    fn checked(self) -> Result<Self, Error> {
        let is_sorted = match &self.whole {
            Some(Whole::Signed(edges)) => edges.is_sorted(),
            Some(Whole::Unsigned(edges)) => edges.is_sorted(),
            None => self.floats.is_sorted() && !self.floats[0].is_nan(),
        };
        let refusal = Error::Unsupported("edges must not decrease, nor be NaN");
        is_sorted.then_some(self).ok_or(refusal)
    }
}

#[inline]
fn rounded(mut number: f64, dtype: Dtype) -> f64 {
    if dtype != Dtype::F64 {
        let mut word = 0u32;
        let narrow = &mut bytes_of_mut(&mut word)[..dtype.size()];
        convert(Dtype::F64, bytes_of(&number), dtype, narrow);
        convert(dtype, narrow, Dtype::F64, bytes_of_mut(&mut number));
    }
    number
}
