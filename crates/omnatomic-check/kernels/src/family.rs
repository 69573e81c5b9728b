//! From a command to the operation that it names, for each family of value types.
//!
//! `OPS` is the set of operations that a kernel holds. It is tested first, at compile time, so the
//! others cost no code.

use omnatomic::order::{AcqRel, Relaxed};
use omnatomic::scope::{Device, Scope};
use omnatomic::space::{Global, Space};
use omnatomic::value::{Arithmetic, Bitwise, Float, Integer, Real, Summand, Unsigned};
use omnatomic::{Atomic, AtomicSum, Value, aggregate, op};

use super::cell::{Cell, Operate};
use super::run::{Run, on};
use super::sample::Sample;
use super::sets::is_brief;
use super::{Form, ON_GPU, Op, Words};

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
