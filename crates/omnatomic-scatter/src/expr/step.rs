//! The loops that the interpreter has, and the choice of one for an operation and those before it.
//!
//! A step knows no shapes: its value is a row of `len` numbers. No choice here changes a result's bits.

use super::node::{Binary, Real, Side, Unary};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::hash::Hash;

/// The numbers that a loop takes at once. A row of at least so many is *wide*, and is read where it lies.
pub(crate) const LANES: usize = 16;

/// What a value can differ by, and so how often it is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Level {
    Shared,
    Bin,
    Edge,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Comparison {
    Greater,
    AtLeast,
    Equal,
}

/// A cheap function of the numbers at one place in rows of the same length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Arithmetic {
    Binary(Binary),
    /// `a × b + c`, rounded twice.
    MulAdd,
    /// `(a - b) × c`, for the gradient of a sigmoid or a hyperbolic tangent.
    SubMul,
    /// `exp(a - b)`, as in a softmax.
    Exp,
    /// `sigmoid(a + b)`, as in a gate.
    Sigmoid,
    /// `if a != 0 { b } else { c }`
    Select,
    /// `if a compares to b { c } else { d }`
    Choose(Comparison),
    /// `if 0 >= gate { 0 } else { value }`: a ReLU, or its gradient.
    Cut(Gate),
    /// `if gate > 0 { value } else { value × slope }`: a leaky ReLU, or its gradient.
    Leak(Gate, Real),
}

/// How the inputs give a gate and a value. An activation's argument is most often a sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Gate {
    /// `a` and `b`
    Given,
    /// `a + b` and `c`
    Sum,
    /// `a + b` as both
    OwnSum,
}

/// `count` stretches of a row, `step` apart from `start` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Runs {
    pub(crate) count: usize,
    pub(crate) start: usize,
    pub(crate) step: usize,
}

impl Runs {
    pub(crate) const WHOLE: Self = Self {
        count: 1,
        start: 0,
        step: 0,
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kernel {
    Operand(usize, Side),
    Constant(Real),
    Function(Unary),
    Power(Real),
    Arithmetic(Arithmetic),
    /// Each wide head of the first input, times one number of the second.
    Scale,
    /// The same, plus a third input.
    ScaleAdd,
    /// Each number, so many times over that the row is full.
    Repeat,
    /// Some runs of the input, joined.
    Pick(Runs),
    /// Each input is cut into `runs` parts. The first parts come first, then the second, and so on.
    Interleave {
        runs: usize,
    },
    /// For each wide head of two inputs, [`LANES`] numbers that add up to their dot product.
    Products,
    /// The sums of adjacent numbers, of which each has at most [`LANES`].
    Collapse,
    /// For each segment of the plan, the sum of the products of two inputs, which [`Scale`](Self::Scale)
    /// makes if they differ in length.
    Fold,
}

impl Kernel {
    /// For how many operands, each as long as its first input, its loop has time to ask.
    pub(super) fn prefetches(self) -> usize {
        match self {
            Self::Arithmetic(Arithmetic::Exp | Arithmetic::Sigmoid) => 4,
            Self::Arithmetic(_) | Self::Scale | Self::ScaleAdd | Self::Products | Self::Fold => 1,
            _ => 0,
        }
    }

    /// Whether each row of an input of this length must follow the last.
    fn needs_dense(self, len: usize) -> bool {
        match self {
            Self::Function(_) | Self::Power(_) | Self::Repeat | Self::Collapse => true,
            Self::Arithmetic(_) => len < LANES,
            _ => false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Step {
    pub(super) kernel: Kernel,
    pub(super) inputs: SmallVec<[usize; 4]>,
    pub(super) len: usize,
    pub(super) level: Level,
}

/// A list in which nothing is twice.
#[derive(Clone, Debug)]
pub(crate) struct Interned<T> {
    pub(crate) all: Vec<T>,
    positions: FxHashMap<T, usize>,
}

impl<T> Default for Interned<T> {
    fn default() -> Self {
        Self {
            all: Vec::new(),
            positions: FxHashMap::default(),
        }
    }
}

impl<T: Clone + Eq + Hash> Interned<T> {
    /// Returns its position.
    pub(crate) fn add(&mut self, value: T) -> usize {
        *self.positions.entry(value).or_insert_with_key(|value| {
            self.all.push(value.clone());
            self.all.len() - 1
        })
    }
}

/// Each comes after its inputs. Some go unused, since a later one has taken their work over.
pub(super) type Steps = Interned<Step>;

impl Steps {
    pub(super) fn operand(&mut self, number: usize, side: Side, len: usize) -> usize {
        let level = match side {
            Side::Shared => Level::Shared,
            Side::Target => Level::Bin,
            Side::Source | Side::Edge => Level::Edge,
        };
        self.at(level, Kernel::Operand(number, side), &[], len)
    }

    pub(super) fn constant(&mut self, value: f64, len: usize) -> usize {
        self.push(Kernel::Constant(value.into()), &[], len)
    }

    /// A step that is computed no more often than its inputs are.
    pub(super) fn push(&mut self, kernel: Kernel, inputs: &[usize], len: usize) -> usize {
        let level = inputs.iter().map(|&input| self.all[input].level).max();
        self.at(level.unwrap_or(Level::Shared), kernel, inputs, len)
    }

    fn at(&mut self, level: Level, kernel: Kernel, inputs: &[usize], len: usize) -> usize {
        let is_arithmetic = matches!(kernel, Kernel::Arithmetic(_));
        let prepare = |&input: &usize| match self.value_of(input) {
            Some(_) if is_arithmetic => input,
            _ if kernel.needs_dense(len) => self.dense(input, level),
            // A few numbers from far away are best fetched for many edges at once.
            None if self.len(input) < LANES && len >= LANES && self.is_picked(input) => {
                self.dense(input, level)
            }
            _ => input,
        };
        let inputs = inputs.iter().map(prepare).collect();
        self.add(Step {
            kernel,
            inputs,
            len,
            level,
        })
    }

    /// The value in rows of the interpreter's own, one for each edge or bin of `level`.
    pub(super) fn dense(&mut self, value: usize, level: Level) -> usize {
        let step = &self.all[value];
        match step.level == level && !step.inputs.is_empty() {
            true => value,
            false => self.at(level, Kernel::Pick(Runs::WHOLE), &[value], step.len),
        }
    }

    /// Whether it is an operand whose row changes from edge to edge.
    fn is_picked(&self, value: usize) -> bool {
        matches!(
            self.all[value].kernel,
            Kernel::Operand(_, Side::Source | Side::Edge)
        )
    }

    /// What [`dense`](Self::dense) was given.
    fn original(&self, value: usize) -> usize {
        let step = &self.all[value];
        match step.inputs[..] {
            [input] if step.kernel == Kernel::Pick(Runs::WHOLE) && self.len(input) == step.len => {
                input
            }
            _ => value,
        }
    }

    pub(super) fn len(&self, value: usize) -> usize {
        self.all[value].len
    }

    /// The number that a constant is made of.
    pub(super) fn value_of(&self, value: usize) -> Option<f64> {
        match self.all[value].kernel {
            Kernel::Constant(real) => Some(real.get()),
            _ => None,
        }
    }

    /// The inputs of a step, if `kernel` makes it.
    pub(super) fn made_by<const N: usize>(
        &self,
        kernel: Kernel,
        value: usize,
    ) -> Option<[usize; N]> {
        let step = &self.all[value];
        (step.kernel == kernel).then(|| std::array::from_fn(|nth| self.original(step.inputs[nth])))
    }

    pub(super) fn made_by_binary(&self, binary: Binary, value: usize) -> Option<[usize; 2]> {
        self.made_by(Kernel::Arithmetic(Arithmetic::Binary(binary)), value)
    }

    fn arithmetic(&mut self, arithmetic: Arithmetic, inputs: &[usize]) -> usize {
        self.push(Kernel::Arithmetic(arithmetic), inputs, self.len(inputs[0]))
    }

    /// The commonest functions of wide rows take the step before them over, and read rows where they lie.
    pub(super) fn function(&mut self, function: Unary, a: usize) -> usize {
        let len = self.len(a);
        let (before, joined) = match function {
            Unary::Exp if len >= LANES => (Binary::Sub, Arithmetic::Exp),
            Unary::Sigmoid if len >= LANES => (Binary::Add, Arithmetic::Sigmoid),
            _ => return self.push(Kernel::Function(function), &[a], len),
        };
        let inputs = self.made_by_binary(before, a);
        let inputs = inputs.unwrap_or_else(|| [a, self.constant(0.0, len)]);
        self.arithmetic(joined, &inputs)
    }

    pub(super) fn binary(&mut self, binary: Binary, a: usize, b: usize) -> usize {
        let len = self.len(a);
        for [a, b] in [[a, b], [b, a]] {
            if binary == Binary::Mul
                && let Some([weights]) = self.made_by(Kernel::Repeat, b)
                && len / self.len(weights) >= LANES
            {
                return self.push(Kernel::Scale, &[a, weights], len);
            }
            if binary == Binary::Mul
                && a != b
                && self.all[a].level >= self.all[b].level
                && let Some([x, y]) = self.made_by_binary(Binary::Sub, a)
                && self.value_of(x).is_some()
            {
                return self.arithmetic(Arithmetic::SubMul, &[x, y, b]);
            }
            if binary == Binary::Add
                && self.all[a].level >= self.all[b].level
                && let Some([x, y]) = self.made_by_binary(Binary::Mul, a)
            {
                return self.arithmetic(Arithmetic::MulAdd, &[x, y, b]);
            }
            if binary == Binary::Add
                && self.all[a].level >= self.all[b].level
                && let Some([x, weights]) = self.made_by(Kernel::Scale, a)
            {
                return self.push(Kernel::ScaleAdd, &[x, weights, b], len);
            }
        }
        let inputs = match binary {
            Binary::Add | Binary::Mul => [a.min(b), a.max(b)],
            _ => [a, b],
        };
        self.arithmetic(Arithmetic::Binary(binary), &inputs)
    }

    pub(super) fn select(&mut self, condition: usize, yes: usize, no: usize) -> usize {
        let comparisons = [
            (Binary::Gt, Comparison::Greater),
            (Binary::Ge, Comparison::AtLeast),
            (Binary::Eq, Comparison::Equal),
        ];
        let found = comparisons.into_iter().find_map(|(binary, comparison)| {
            Some((comparison, self.made_by_binary(binary, condition)?))
        });
        let Some((comparison, [a, b])) = found else {
            return self.arithmetic(Arithmetic::Select, &[condition, yes, no]);
        };
        let is_zero = |value| self.value_of(value).is_some_and(|it| it.to_bits() == 0);
        let slope = match self.made_by_binary(Binary::Mul, no) {
            Some([x, y]) if x == yes => self.value_of(y),
            Some([x, y]) if y == yes => self.value_of(x),
            _ => None,
        };
        match (comparison, slope) {
            (Comparison::AtLeast, _) if is_zero(a) && is_zero(yes) => {
                self.gated(Arithmetic::Cut, b, no)
            }
            (Comparison::Greater, Some(slope)) if is_zero(b) => {
                self.gated(|gate| Arithmetic::Leak(gate, slope.into()), a, yes)
            }
            _ => self.arithmetic(Arithmetic::Choose(comparison), &[a, b, yes, no]),
        }
    }

    fn gated(&mut self, make: impl Fn(Gate) -> Arithmetic, gate: usize, value: usize) -> usize {
        let is_as_often = self.all[gate].level >= self.all[value].level;
        match self.made_by_binary(Binary::Add, gate) {
            Some([a, b]) if gate == value => self.arithmetic(make(Gate::OwnSum), &[a, b]),
            Some([a, b]) if is_as_often => self.arithmetic(make(Gate::Sum), &[a, b, value]),
            _ => self.arithmetic(make(Gate::Given), &[gate, value]),
        }
    }

    /// The sum of each segment's wide rows, which takes the last multiplication over.
    pub(super) fn fold(&mut self, value: usize) -> usize {
        let factors = self.made_by_binary(Binary::Mul, value);
        let factors = factors.or(self.made_by(Kernel::Scale, value));
        let factors = factors.unwrap_or_else(|| [value, self.constant(1.0, 1)]);
        self.at(Level::Edge, Kernel::Fold, &factors, self.len(value))
    }
}
