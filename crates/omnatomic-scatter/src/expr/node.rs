//! The language: what an expression can say.

use crate::Reduction;

/// Which row of an array an edge takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Side {
    /// That of its source.
    Source,
    /// That of its bin.
    Target,
    /// Its own.
    Edge,
    /// The only one.
    Shared,
}

/// One of the two axes of an edge's value, which is a matrix of the shape `[heads, width]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Along {
    /// The first axis.
    Heads,
    /// The second axis, along which values are adjacent in memory.
    Width,
}

/// What becomes of the values that an expression has on the edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Destination {
    /// Those of each bin are reduced. The output has a row for each bin.
    Bins(Reduction),
    /// They are kept. The output has a row for each edge, which is 0 if the edge takes no part.
    Edges,
    /// They are all added up. The output has one row.
    Total,
}

/// A function of one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
#[expect(missing_docs, reason = "each is its name")]
pub enum Unary {
    Neg,
    Abs,
    Sign,
    Exp,
    Log,
    Log1p,
    Sqrt,
    Sin,
    Cos,
    Tanh,
    Sigmoid,
    Erf,
}

/// A function of two numbers. The extremes keep a NaN, and a comparison gives 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
#[expect(missing_docs, reason = "each is its name")]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Max,
    Min,
    Gt,
    Ge,
    Eq,
}

/// An `f64` that equals only one with the same bits, so that nodes can be hashed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Real(u64);

impl From<f64> for Real {
    fn from(value: f64) -> Self {
        Self(value.to_bits())
    }
}

impl Real {
    pub(crate) fn get(self) -> f64 {
        f64::from_bits(self.0)
    }
}

/// One operation of an expression. Its arguments are the positions of earlier nodes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// The edge's row of the operand with this number.
    Operand(usize),
    /// A matrix of one number.
    Constant(Real),
    /// A function of each value.
    Unary(Unary, usize),
    /// A power of each value.
    Pow(usize, Real),
    /// A function of each two values. An axis of length 1 is repeated to fit the other.
    Binary(Binary, usize, usize),
    /// The second argument where the first is not 0, and the third elsewhere.
    Select(usize, usize, usize),
    /// The sum along an axis, whose length becomes 1.
    Sum(usize, Along),
    /// The argument, with axes of length 1 repeated to this shape.
    Broadcast(usize, [usize; 2]),
    /// The same values in another shape.
    Reshape(usize, [usize; 2]),
    /// The part along an axis that has this start and this length.
    Slice(usize, Along, usize, usize),
    /// The arguments, one after another along an axis.
    Concat(Along, Vec<usize>),
}

impl Node {
    pub(crate) fn arguments_mut(&mut self) -> Vec<&mut usize> {
        match self {
            Self::Operand(_) | Self::Constant(_) => vec![],
            Self::Unary(_, a)
            | Self::Pow(a, _)
            | Self::Sum(a, _)
            | Self::Broadcast(a, _)
            | Self::Reshape(a, _)
            | Self::Slice(a, ..) => vec![a],
            Self::Binary(_, a, b) => vec![a, b],
            Self::Select(condition, a, b) => vec![condition, a, b],
            Self::Concat(_, parts) => parts.iter_mut().collect(),
        }
    }
}
