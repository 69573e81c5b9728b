//! From a [`Command`] to the operation that it names, for each family of value types.
//!
//! `OPS` is the set of operations that a kernel holds. It is tested first, at compile time, so the
//! others cost no code.

use omnatomic::order::{AcqRel, Relaxed};
use omnatomic::scope::{Device, Scope};
use omnatomic::space::{Global, Space};
use omnatomic::value::{Arithmetic, Bitwise, Float, Integer, Real, Summand, Unsigned};
use omnatomic::{Atomic, AtomicSum, Value, aggregate, op};

use super::cell::{Cell, Operate, flip};
use super::sample::Sample;
use super::{Command, Form, ON_GPU, Op, Outcome, TWIST, Words};

pub(super) const BASICS: u32 =
    set!(Load Store Swap CompareExchange CompareExchangeWeak Update TryUpdate);
pub(super) const ARITHMETIC: u32 = BASICS | set!(Add Sub Mul Div);
pub(super) const BITWISE: u32 = BASICS | set!(And Or Xor Nand Not);
const REAL: u32 = ARITHMETIC | set!(Rem Min Max Inc Dec Neg);
pub(super) const FLOAT: u32 = REAL | set!(Minimum Maximum Abs);
pub(super) const SIGNED: u32 = REAL | BITWISE | set!(Shl Shr);
pub(super) const UNSIGNED: u32 = SIGNED | set!(IncMod DecMod);
pub(super) const SUM: u32 = set!(Load Store Swap Add Sub);
/// The operations that return a `Result`. `Locked` has none.
pub(super) const FALLIBLE: u32 = set!(CompareExchange CompareExchangeWeak TryUpdate);
/// The operations that some GPU has an instruction for. All others are a loop around an exchange,
/// whose body is the same in every space.
pub(super) const DIRECT: u32 =
    set!(Load Store Swap CompareExchange Add Sub Min Max And Or Xor IncMod DecMod);

/// Keeps a GPU kernel small: operations outside [`DIRECT`] get only the form that returns the new
/// value. It runs the same loop as the other two.
pub(super) const BRIEF: u32 = 1 << 31;
/// What `sm_90` is built with. The other operations are as in the `sm_60` image, which it runs too.
pub(super) const SM_90: u32 = DIRECT | set!(Inc RacyAdd);
const BUILT: u32 = if cfg!(target_feature = "sm_90") {
    SM_90
} else {
    u32::MAX
};

pub(super) const fn holds(ops: u32, op: Op) -> bool {
    (ops & BUILT) >> op as u32 & 1 == 1
}

pub(super) const fn is_brief(ops: u32, op: Op) -> bool {
    ops & BRIEF != 0 && DIRECT >> op as u32 & 1 == 0
}

/// A command being carried out.
pub(super) struct Run<T> {
    pub op: u32,
    pub form: u32,
    /// Which lane of a packed word is meant.
    pub lane: usize,
    pub count: u32,
    pub operand: T,
    pub expected: T,
    pub result: T,
    pub status: u32,
}

impl<T: Sample> Run<T> {
    #[inline(always)]
    pub(super) fn new(command: Command, lane: usize) -> Self {
        let Command {
            op,
            form,
            operand: words,
            ..
        } = command;
        let operand = T::from_words(words);
        let expected = if const { size_of::<T>() == 16 && !cfg!(target_arch = "spirv") } {
            flip(operand, T::from_words(TWIST))
        } else {
            T::from_words(Words(words.2, words.3, 0, 0))
        };
        Self {
            op,
            form,
            lane,
            count: words.0,
            operand,
            expected,
            result: operand,
            status: Outcome::DONE,
        }
    }

    #[inline(always)]
    pub(super) fn outcome(&self) -> Outcome {
        Outcome {
            value: self.result.to_words(),
            status: self.status,
        }
    }
}

/// Runs `$body` if the kernel holds `$op` and the command names it.
macro_rules! on {
    ($run:ident, $op:ident => $body:expr) => {
        if const { $crate::conformance::family::holds(OPS, Op::$op) } && $run.op == Op::$op as u32 {
            $body;
        }
    };
}
pub(super) use on;

/// Rows of `name<bounds>: the families that it includes { operation(operand), .. }`.
macro_rules! families {
    ($($name:ident<$($bound:ident),*>: $($smaller:ident)* { $($op:ident($($operand:ident)?))* })*) => {$(
        #[inline]
        pub(super) fn $name<T: Sample $(+ $bound)*, const OPS: u32>(
            cell: &impl Operate<T>,
            run: &mut Run<T>,
        ) {
            $($smaller::<T, OPS>(cell, run);)*
            $(on!(run, $op => {
                let brief = const { ON_GPU && is_brief(OPS, Op::$op) };
                let form = if brief { Form::New as u32 } else { run.form };
                cell.operate::<op::$op>(($(run.$operand)?), form, run)
            });)*
        }
    )*};
}

families! {
    arithmetic<Arithmetic>: basics { Add(operand) Sub(operand) Mul(operand) Div(operand) }
    real<Real>: arithmetic { Rem(operand) Min(operand) Max(operand) Inc() Dec() Neg() }
    float<Float>: real { Minimum(operand) Maximum(operand) Abs() }
    logic<Bitwise>: { And(operand) Or(operand) Xor(operand) Nand(operand) Not() }
    bitwise<Bitwise>: basics logic {}
    signed<Integer>: real logic { Shl(count) Shr(count) }
    unsigned<Unsigned>: signed { IncMod(operand) DecMod(operand) }
}

#[inline]
pub(super) fn basics<T: Sample, const OPS: u32>(cell: &impl Cell<T>, run: &mut Run<T>) {
    on!(run, Load => run.result = cell.get(run.lane));
    on!(run, Store => cell.set(run.lane, run.operand));
    // The control: an update that is not atomic, which the suite must be able to tell from one that is.
    on!(run, RacyAdd => {
        run.result = cell.get(run.lane);
        let sum = run.result.to_words().0.wrapping_add(run.count);
        cell.set(run.lane, T::from_words(Words(sum, 0, 0, 0)));
    });
    cell.exchanges::<OPS>(run);
}

#[inline]
pub(super) fn sum<T: Sample + Summand, const OPS: u32>(
    cell: &AtomicSum<T, impl Scope, impl Space>,
    run: &mut Run<T>,
) {
    macro_rules! forms {
        ($plain:ident $old:ident $new:ident) => {
            if run.form == Form::Plain as u32 {
                cell.$plain(run.operand, Relaxed);
            } else if run.form == Form::Old as u32 {
                run.result = cell.$old(run.operand, Relaxed);
            } else {
                run.result = cell.$new(run.operand, AcqRel);
            }
        };
    }
    basics::<T, OPS>(cell, run);
    on!(run, Add => forms!(add fetch_add add_fetch));
    on!(run, Sub => forms!(sub fetch_sub sub_fetch));
}

#[inline]
pub(super) fn aggregated_sum<T: Summand, const OPS: u32>(
    cells: &[AtomicSum<T, Device, Global>],
    key: usize,
    run: &mut Run<T>,
) {
    on!(run, Add => aggregate::add(cells, key, run.operand));
}

#[inline]
pub(super) fn aggregated_real<T: Value + Real, const OPS: u32>(
    cells: &[Atomic<T, Device, Global>],
    key: usize,
    run: &mut Run<T>,
) {
    on!(run, Add => aggregate::add(cells, key, run.operand));
    on!(run, Min => aggregate::min(cells, key, run.operand));
    on!(run, Max => aggregate::max(cells, key, run.operand));
}

#[inline]
pub(super) fn aggregated_integer<T: Value + Integer, const OPS: u32>(
    cells: &[Atomic<T, Device, Global>],
    key: usize,
    run: &mut Run<T>,
) {
    if run.op == Op::Add as u32 && run.form == Form::Old as u32 {
        run.result = aggregate::reserve(cells, key, run.operand);
    } else {
        aggregated_real::<T, OPS>(cells, key, run);
    }
    on!(run, Inc => run.result = aggregate::ticket(cells, key));
}
