//! The builder of expressions.

use super::view::View;
use crate::Error;
use crate::expr::{Along, Binary, Destination, Interned, Node, Program, Side, Unary};
use std::ops::{Add, Div, Mul, Neg, Sub};
use std::sync::Arc;

/// A function of the rows at an edge's two ends and of the edge's own: a graph layer's message.
///
/// On each edge it is a small matrix of the shape `[heads, width]`. Operators and methods build it and
/// compute nothing. [`Plan::edge_reduce`](crate::Plan::edge_reduce) and
/// [`Plan::edge_map`](crate::Plan::edge_map) compute it a few edges at a time, in the cache, and report
/// any shapes that disagree. Where two values meet, an axis of length 1 is repeated to fit the other.
///
/// ```
/// use omnatomic_scatter::{Expr, Options, Plan, Reduction};
///
/// let (sources, targets) = ([0, 1, 1], [1, 0, 1]);
/// let graph = Plan::new(&targets, 2)?.with_sources(&sources, 2)?;
/// let (features, weights) = ([1.0, 5.0, 3.0, 2.0], [0.5, 2.0, 1.0]);
///
/// let x_j = Expr::source(&features, [1, 2]);
/// let x_i = Expr::target(&features, [1, 2]);
/// let message = (x_j - x_i).max(0.0) * Expr::edge(&weights, [1, 1]) + 1.0;
///
/// let mut out = [0.0; 4];
/// graph.edge_reduce(Reduction::Sum, &message, &mut out, &Options::new())?;
/// assert_eq!(out, [5.0, 1.0, 2.0, 3.5]);
/// # Ok::<(), omnatomic_scatter::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Expr<'a> {
    nodes: Interned<Node>,
    operands: Vec<Arc<Operand<'a>>>,
    root: usize,
}

#[derive(Debug)]
struct Operand<'a> {
    rows: View<'a>,
    side: Side,
    shape: [usize; 2],
}

macro_rules! functions {
    ($($name:ident $unary:ident $doc:literal,)*) => {$(
        #[doc = $doc]
        pub fn $name(&self) -> Self {
            self.then(|a| Node::Unary(Unary::$unary, a))
        }
    )*};
}

macro_rules! functions_of_two {
    ($($name:ident $binary:ident $doc:literal,)*) => {$(
        #[doc = $doc]
        pub fn $name(&self, other: impl Into<Self>) -> Self {
            self.clone().binary(Binary::$binary, &other.into())
        }
    )*};
}

impl<'a> Expr<'a> {
    /// The row of an edge's source. The array has the plan's [`rows`](crate::Plan::rows) along its first
    /// axis, or is flat, and each row is a matrix of `shape`.
    pub fn source(rows: impl Into<View<'a>>, shape: [usize; 2]) -> Self {
        Self::operand(rows.into(), Side::Source, shape)
    }

    /// The row of an edge's bin. The array has a row for each of the plan's [`bins`](crate::Plan::bins).
    pub fn target(rows: impl Into<View<'a>>, shape: [usize; 2]) -> Self {
        Self::operand(rows.into(), Side::Target, shape)
    }

    /// An edge's own row. The array has a row for each of the plan's [`items`](crate::Plan::items).
    pub fn edge(rows: impl Into<View<'a>>, shape: [usize; 2]) -> Self {
        Self::operand(rows.into(), Side::Edge, shape)
    }

    /// One row for all edges, such as a layer's parameters.
    pub fn shared(row: impl Into<View<'a>>, shape: [usize; 2]) -> Self {
        Self::operand(row.into(), Side::Shared, shape)
    }

    functions! {
        abs Abs "The magnitude.",
        sign Sign "1 for a positive number, -1 for a negative one, and 0 for zero or NaN.",
        exp Exp "The exponential.",
        ln Log "The natural logarithm.",
        ln_1p Log1p "`ln(1 + x)`, which is accurate near 0.",
        sqrt Sqrt "The square root.",
        sin Sin "The sine.",
        cos Cos "The cosine.",
        tanh Tanh "The hyperbolic tangent.",
        sigmoid Sigmoid "`1 / (1 + exp(-x))`.",
        erf Erf "The error function.",
    }

    functions_of_two! {
        max Max "The greater of two numbers, or NaN if either is.",
        min Min "The lesser of two numbers, or NaN if either is.",
        gt Gt "1 where this is greater than `other`, and 0 elsewhere.",
        ge Ge "1 where this is at least `other`, and 0 elsewhere.",
        equals Eq "1 where this equals `other`, and 0 elsewhere.",
    }

    /// A power of each number.
    pub fn powf(&self, exponent: f64) -> Self {
        self.then(|a| Node::Pow(a, exponent.into()))
    }

    /// `yes` where this is not 0, and `no` elsewhere. A NaN on the other side does no harm.
    pub fn select(&self, yes: impl Into<Self>, no: impl Into<Self>) -> Self {
        let mut all = self.clone();
        let [yes, no] = [yes.into(), no.into()].map(|it| all.absorb(&it));
        all.then(|condition| Node::Select(condition, yes, no))
    }

    /// The sum along an axis, whose length becomes 1. A dot product is `(a * b).sum(Along::Width)`.
    pub fn sum(&self, axis: Along) -> Self {
        self.then(|a| Node::Sum(a, axis))
    }

    /// The same, with each axis of length 1 repeated to fit `shape`.
    pub fn broadcast(&self, shape: [usize; 2]) -> Self {
        self.then(|a| Node::Broadcast(a, shape))
    }

    /// The same numbers in row-major order, as a matrix of `shape`.
    pub fn reshape(&self, shape: [usize; 2]) -> Self {
        self.then(|a| Node::Reshape(a, shape))
    }

    /// A part of the matrix.
    pub fn slice(&self, axis: Along, range: std::ops::Range<usize>) -> Self {
        self.then(|a| Node::Slice(a, axis, range.start, range.len()))
    }

    /// This and then `other` along an axis. They agree in the other axis.
    pub fn concat(&self, axis: Along, other: &Self) -> Self {
        let mut all = self.clone();
        let other = all.absorb(other);
        all.then(|a| Node::Concat(axis, vec![a, other]))
    }

    /// Its heads and its width.
    ///
    /// # Errors
    /// Shapes within it disagree.
    pub fn shape(&self) -> Result<[usize; 2], Error> {
        let (program, _) = Self::compile(&[(self, Destination::Edges)])?;
        Ok(program.outputs[0].1)
    }

    /// One program for all, and its operands.
    pub(super) fn compile(
        wanted: &[(&Self, Destination)],
    ) -> Result<(Program, Vec<View<'a>>), Error> {
        let mut all = Self::from(0.0);
        let outputs: Vec<_> = wanted
            .iter()
            .map(|&(expr, to)| (all.absorb(expr), to))
            .collect();
        let operands: Vec<_> = all.operands.iter().map(|it| (it.side, it.shape)).collect();
        let program = Program::new(&all.nodes.all, &operands, &outputs)?;
        Ok((
            program,
            all.operands.iter().map(|it| it.rows.clone()).collect(),
        ))
    }

    fn leaf(node: Node, operands: Vec<Arc<Operand<'a>>>) -> Self {
        let mut nodes = Interned::default();
        let root = nodes.add(node);
        Self {
            nodes,
            operands,
            root,
        }
    }

    fn operand(rows: View<'a>, side: Side, shape: [usize; 2]) -> Self {
        Self::leaf(
            Node::Operand(0),
            vec![Arc::new(Operand { rows, side, shape })],
        )
    }

    /// With one more node, which is given the last.
    fn then(&self, node: impl FnOnce(usize) -> Node) -> Self {
        let mut next = self.clone();
        next.root = next.nodes.add(node(self.root));
        next
    }

    fn binary(mut self, binary: Binary, other: &Self) -> Self {
        let other = self.absorb(other);
        self.root = self.nodes.add(Node::Binary(binary, self.root, other));
        self
    }

    /// Adds what this lacks of another's nodes, and returns the position of that one's value.
    fn absorb(&mut self, other: &Self) -> usize {
        let mut positions = Vec::with_capacity(other.nodes.all.len());
        for mut node in other.nodes.all.iter().cloned() {
            for argument in node.arguments_mut() {
                *argument = positions[*argument];
            }
            if let Node::Operand(number) = &mut node {
                let operand = &other.operands[*number];
                let known = self.operands.iter().position(|it| Arc::ptr_eq(it, operand));
                *number = known.unwrap_or_else(|| {
                    self.operands.push(operand.clone());
                    self.operands.len() - 1
                });
            }
            positions.push(self.nodes.add(node));
        }
        positions[other.root]
    }
}

/// The same number on every edge.
impl From<f64> for Expr<'_> {
    fn from(value: f64) -> Self {
        Self::leaf(Node::Constant(value.into()), Vec::new())
    }
}

impl From<&Self> for Expr<'_> {
    fn from(expr: &Self) -> Self {
        expr.clone()
    }
}

impl<'a> Neg for &Expr<'a> {
    type Output = Expr<'a>;
    fn neg(self) -> Expr<'a> {
        self.then(|a| Node::Unary(Unary::Neg, a))
    }
}

impl Neg for Expr<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        -&self
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        operators!(@ $operator $method: Expr<'a>, &Expr<'a>, f64);
        operators!(@ $operator $method: &Expr<'a>, &Expr<'a>, f64);
        operators!(@ $operator $method: f64, &Expr<'a>);
    )*};
    (@ $operator:ident $method:ident: $left:ty, $($right:ty),*) => {
        operators!(@@ $operator $method: $left, Expr<'a>);
        $(operators!(@@ $operator $method: $left, $right);)*
    };
    (@@ $operator:ident $method:ident: $left:ty, $right:ty) => {
        impl<'a> $operator<$right> for $left {
            type Output = Expr<'a>;
            fn $method(self, other: $right) -> Expr<'a> {
                Expr::from(self).binary(Binary::$operator, &Expr::from(other))
            }
        }
    };
}
operators!(Add add, Sub sub, Mul mul, Div div);
