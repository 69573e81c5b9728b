//! From nodes, whose shapes it checks, to steps.

use super::node::{Along, Binary, Node, Side, Unary};
use super::step::{Kernel, LANES, Runs, Steps};
use crate::Error;
use crate::reduce::MOST_IN_F32;

/// The most numbers that one edge may hold at once.
pub(super) const MOST_VALUES: usize = 1 << 20;

type Shape = [usize; 2];

/// What a node has become. An axis is repeated only when a step needs that, so that work is done
/// on the smaller matrix.
#[derive(Clone, Copy)]
pub(super) struct Value {
    step: usize,
    /// The step's. It differs from `shape` only in axes of length 1.
    stored: Shape,
    pub(super) shape: Shape,
}

impl Value {
    fn whole(step: usize, shape: Shape) -> Self {
        Self {
            step,
            stored: shape,
            shape,
        }
    }
}

pub(super) struct Lowered {
    pub(super) steps: Steps,
    /// Of each node.
    pub(super) values: Vec<Value>,
}

impl Lowered {
    pub(super) fn new(nodes: &[Node], operands: &[(Side, Shape)]) -> Result<Self, Error> {
        let mut lowered = Self {
            steps: Steps::default(),
            values: Vec::with_capacity(nodes.len()),
        };
        for node in nodes {
            let value = lowered.lower(node, operands)?;
            lowered.values.push(value);
        }
        Ok(lowered)
    }

    pub(super) fn value(&self, node: usize) -> Result<Value, Error> {
        let known = self.values.len();
        let missing = || Error::Expression(format!("node {node} is used after only {known} nodes"));
        self.values.get(node).copied().ok_or_else(missing)
    }

    fn lower(&mut self, node: &Node, operands: &[(Side, Shape)]) -> Result<Value, Error> {
        match *node {
            Node::Operand(number) => {
                let missing = || Error::Expression(format!("there is no operand {number}"));
                let &(side, shape) = operands.get(number).ok_or_else(missing)?;
                let step = self.steps.operand(number, side, len_of(shape)?);
                Ok(Value::whole(step, shape))
            }
            Node::Constant(real) => Ok(Value::whole(self.steps.constant(real.get(), 1), [1, 1])),
            Node::Unary(Unary::Neg, a) => self.elementwise([a], |steps, [a]| {
                let minus_one = steps.constant(-1.0, steps.len(a));
                steps.binary(Binary::Mul, a, minus_one)
            }),
            Node::Unary(unary, a) => self.elementwise([a], |steps, [a]| steps.function(unary, a)),
            Node::Pow(a, exponent) => match exponent.get() {
                2.0 => self.elementwise([a], |steps, [a]| steps.binary(Binary::Mul, a, a)),
                _ => self.elementwise([a], |steps, [a]| {
                    steps.push(Kernel::Power(exponent), &[a], steps.len(a))
                }),
            },
            Node::Binary(binary, a, b) => {
                self.elementwise([a, b], |steps, [a, b]| steps.binary(binary, a, b))
            }
            Node::Select(condition, a, b) => self
                .elementwise([condition, a, b], |steps, [condition, a, b]| {
                    steps.select(condition, a, b)
                }),
            Node::Sum(a, axis) => Ok(self.sum(self.value(a)?, axis)),
            Node::Broadcast(a, shape) => {
                let a = self.value(a)?;
                len_of(shape)?;
                match joint(a.shape, shape) {
                    Ok(both) if both == shape => Ok(Value { shape, ..a }),
                    _ => Err(cannot("broadcast", a.shape, shape)),
                }
            }
            Node::Reshape(a, shape) => {
                let a = self.value(a)?;
                match len_of(shape)? == len_of(a.shape)? {
                    true if a.stored == [1, 1] => Ok(Value { shape, ..a }),
                    true => Ok(Value::whole(self.full(a), shape)),
                    false => Err(cannot("reshape", a.shape, shape)),
                }
            }
            Node::Slice(a, axis, start, len) => {
                let a = self.value(a)?;
                if len == 0 || start.saturating_add(len) > a.shape[axis as usize] {
                    return Err(Error::Expression(format!(
                        "cannot take {len} from {start} on, along axis {} of the shape {:?}",
                        axis as usize, a.shape
                    )));
                }
                Ok(self.slice(a, axis, start, len))
            }
            Node::Concat(axis, ref parts) => self.concat(axis, parts),
        }
    }

    /// The step that has all of a value's numbers.
    pub(super) fn full(&mut self, value: Value) -> usize {
        let (mut step, [heads, width]) = (value.step, value.shape);
        if let Some(constant) = self.steps.value_of(step) {
            return self.steps.constant(constant, heads * width);
        } else if value.stored == [1, 1] && value.shape != [1, 1] {
            return self.steps.push(Kernel::Repeat, &[step], heads * width);
        }
        if value.stored[1] != width {
            step = self.steps.push(Kernel::Repeat, &[step], heads * width);
        }
        if value.stored[0] != heads {
            let runs = Runs {
                count: heads,
                ..Runs::WHOLE
            };
            step = self.steps.push(Kernel::Pick(runs), &[step], heads * width);
        }
        step
    }

    /// Gives `make` the arguments in one shape.
    fn elementwise<const N: usize>(
        &mut self,
        arguments: [usize; N],
        make: impl FnOnce(&mut Steps, [usize; N]) -> usize,
    ) -> Result<Value, Error> {
        let (mut shape, mut stored) = ([1, 1], [1, 1]);
        for argument in arguments {
            let value = self.value(argument)?;
            shape = joint(shape, value.shape)?;
            stored = joint(stored, value.stored)?;
        }
        len_of(shape)?;
        let inputs = arguments.map(|argument| {
            self.full(Value {
                shape: stored,
                ..self.values[argument]
            })
        });
        Ok(Value {
            step: make(&mut self.steps, inputs),
            stored,
            shape,
        })
    }

    /// The order of the additions depends on the shape alone.
    fn sum(&mut self, a: Value, axis: Along) -> Value {
        let [heads, width] = a.shape;
        let whole = self.full(a);
        let step = match axis {
            _ if a.shape[axis as usize] == 1 => whole,
            Along::Heads if width == 1 => {
                self.sum(Value::whole(whole, [1, heads]), Along::Width).step
            }
            Along::Heads => return self.sum_by_halves(a, axis),
            Along::Width if width > LANES * MOST_IN_F32 => return self.sum_by_halves(a, axis),
            Along::Width if width < LANES => self.steps.push(Kernel::Collapse, &[whole], heads),
            Along::Width => {
                let factors = self.steps.made_by_binary(Binary::Mul, whole);
                let factors =
                    factors.unwrap_or_else(|| [whole, self.steps.constant(1.0, heads * width)]);
                let lanes = self.steps.push(Kernel::Products, &factors, heads * LANES);
                self.steps.push(Kernel::Collapse, &[lanes], heads)
            }
        };
        Value::whole(step, with(a.shape, axis, 1))
    }

    /// Adds the second half to the first, which keeps a long sum accurate.
    fn sum_by_halves(&mut self, a: Value, axis: Along) -> Value {
        let len = a.shape[axis as usize];
        let [first, second] = [0, len / 2].map(|start| self.slice(a, axis, start, len / 2));
        let halves = self.steps.binary(Binary::Add, first.step, second.step);
        let mut sum = self.sum(Value::whole(halves, first.shape), axis);
        if len % 2 == 1 {
            let last = self.slice(a, axis, len - 1, 1);
            sum.step = self.steps.binary(Binary::Add, sum.step, last.step);
        }
        sum
    }

    fn slice(&mut self, a: Value, axis: Along, start: usize, len: usize) -> Value {
        let (whole, shape) = (self.full(a), with(a.shape, axis, len));
        let runs = match axis {
            _ if shape == a.shape => return Value::whole(whole, shape),
            Along::Heads => Runs {
                start: start * shape[1],
                ..Runs::WHOLE
            },
            Along::Width => Runs {
                count: shape[0],
                start,
                step: a.shape[1],
            },
        };
        let len = shape[0] * shape[1];
        Value::whole(self.steps.push(Kernel::Pick(runs), &[whole], len), shape)
    }

    fn concat(&mut self, axis: Along, parts: &[usize]) -> Result<Value, Error> {
        let nothing = || Error::Expression("there is nothing to concatenate".into());
        let first = self.value(*parts.first().ok_or_else(nothing)?)?.shape;
        let mut shape = with(first, axis, 0);
        let mut inputs = Vec::with_capacity(parts.len());
        for &part in parts {
            let part = self.value(part)?;
            if with(part.shape, axis, 0) != with(first, axis, 0) {
                return Err(cannot("concatenate", part.shape, first));
            }
            shape[axis as usize] += part.shape[axis as usize];
            len_of(shape)?;
            inputs.push(self.full(part));
        }
        let runs = match axis {
            Along::Heads => 1,
            Along::Width => shape[0],
        };
        let kernel = Kernel::Interleave { runs };
        let step = self.steps.push(kernel, &inputs, len_of(shape)?);
        Ok(Value::whole(step, shape))
    }
}

fn with(mut shape: Shape, axis: Along, len: usize) -> Shape {
    shape[axis as usize] = len;
    shape
}

pub(super) fn len_of(shape: Shape) -> Result<usize, Error> {
    match shape[0].saturating_mul(shape[1]) {
        len @ 1..=MOST_VALUES => Ok(len),
        _ => Err(Error::Expression(format!(
            "an edge's value has the shape {shape:?}: expected from 1 to {MOST_VALUES} numbers"
        ))),
    }
}

/// The shape to which both broadcast.
fn joint(a: Shape, b: Shape) -> Result<Shape, Error> {
    match (0..2).all(|axis| a[axis] == b[axis] || a[axis] == 1 || b[axis] == 1) {
        true => Ok([a[0].max(b[0]), a[1].max(b[1])]),
        false => Err(Error::Expression(format!(
            "the shapes {a:?} and {b:?} do not broadcast together"
        ))),
    }
}

fn cannot(verb: &str, from: Shape, to: Shape) -> Error {
    Error::Expression(format!("cannot {verb} the shape {from:?} to {to:?}"))
}
