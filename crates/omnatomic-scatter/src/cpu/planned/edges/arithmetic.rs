//! The loops that combine rows number by number.

use super::super::lanes::{each_piece, scaled};
use super::functions::Float;
use super::lines::{
    Operands, PANEL, Piece, Vector, each_stretch, first_column, panel, read, write,
};
use super::sums::add;
use crate::expr::{Arithmetic, Binary, Comparison, Gate, LANES};
use crate::runtime::isa::{whole_vectors, widest};

/// # Safety
/// The operands are as they say, all four inputs have rows, and none overlaps the output.
pub(super) unsafe fn combine<F: Float>(arithmetic: Arithmetic, operands: &Operands<F>) {
    macro_rules! each {
        ($inputs:pat => $result:expr) => {
 each!($inputs, _ => $result)
};
($inputs:pat, $fuses:pat => $result:expr) => {
            // SAFETY: the caller's promise.
            unsafe {
                each(
                    operands,
                    #[inline(always)]
                    move |$inputs: [F; 4], $fuses: bool| $result,
                )
            }
        };
    }
    macro_rules! gated {
        ($how:expr, $gate:ident, $value:ident => $result:expr) => {
            match $how {
                Gate::Given => each!([$gate, $value, ..] => $result),
                Gate::Sum => each!([a, b, $value, _] => { let $gate = a + b; $result }),
                Gate::OwnSum => each!([a, b, ..] => { let [$gate, $value] = [a + b; 2]; $result }),
            }
        };
    }
    #[inline(always)]
    fn pick<F>(test: bool, yes: F, no: F) -> F {
        if test { yes } else { no }
    }
    #[inline(always)]
    fn is_nan<F: Float>(x: F) -> bool {
        x.partial_cmp(&x).is_none()
    }
    match arithmetic {
        Arithmetic::Binary(Binary::Add) => each!([a, b, ..] => a + b),
        Arithmetic::Binary(Binary::Sub) => each!([a, b, ..] => a - b),
        Arithmetic::Binary(Binary::Mul) => each!([a, b, ..] => a * b),
        Arithmetic::Binary(Binary::Div) => each!([a, b, ..] => a / b),
        Arithmetic::Binary(Binary::Max) => each!([a, b, ..] => pick((a > b) | is_nan(a), a, b)),
        Arithmetic::Binary(Binary::Min) => each!([a, b, ..] => pick((a < b) | is_nan(a), a, b)),
        Arithmetic::Binary(Binary::Gt) => each!([a, b, ..] => pick(a > b, F::ONE, F::ZERO)),
        Arithmetic::Binary(Binary::Ge) => each!([a, b, ..] => pick(a >= b, F::ONE, F::ZERO)),
        Arithmetic::Binary(Binary::Eq) => each!([a, b, ..] => pick(a == b, F::ONE, F::ZERO)),
        Arithmetic::MulAdd => each!([a, b, c, _] => a * b + c),
        Arithmetic::SubMul => each!([a, b, c, _] => (a - b) * c),
        Arithmetic::Exp => each!([a, b, ..], fuses => (a - b).exp(fuses)),
        Arithmetic::Sigmoid => each!([a, b, ..], fuses => (a + b).sigmoid(fuses)),
        Arithmetic::Select => each!([a, b, c, _] => pick(a != F::ZERO, b, c)),
        Arithmetic::Choose(Comparison::Greater) => each!([a, b, c, d] => pick(a > b, c, d)),
        Arithmetic::Choose(Comparison::AtLeast) => each!([a, b, c, d] => pick(a >= b, c, d)),
        Arithmetic::Choose(Comparison::Equal) => each!([a, b, c, d] => pick(a == b, c, d)),
        Arithmetic::Cut(how) => gated!(how, gate, value => pick(F::ZERO >= gate, F::ZERO, value)),
        Arithmetic::Leak(how, slope) => {
            let slope = F::from_double(slope.get());
            gated!(how, gate, value => pick(gate > F::ZERO, value, value * slope));
        }
    }
}

/// The compiler drops the reads of inputs that `function` ignores. Its second argument is whether the
/// CPU has a fused multiply-add.
///
/// # Safety
/// As for [`combine`].
#[inline(never)]
unsafe fn each<F: Float>(operands: &Operands<F>, function: impl Fn([F; 4], bool) -> F + Copy) {
    widest(
        #[inline(always)]
        move |level| {
            let operands = *operands;
            // SAFETY: the caller's promise, and each stretch lies within the rows.
            unsafe {
                each_stretch!(K from column in operands.len => down::<F, K>(&operands, column, function, level.has_fma()));
            }
        },
    );
}

/// # Safety
/// Each row has `K` vectors from the column on.
#[inline(always)]
unsafe fn down<F: Float, const K: usize>(
    operands: &Operands<F>,
    column: usize,
    function: impl Fn([F; 4], bool) -> F + Copy,
    fuses: bool,
) {
    let [a, b, c, d] = operands.inputs;
    let [a, b, c, d] = [
        a.after(column),
        b.after(column),
        c.after(column),
        d.after(column),
    ];
    let mut out = operands.out.wrapping_add(column);
    for row in 0..operands.rows {
        // SAFETY: the caller's promise.
        unsafe {
            operands.prefetch::<K>(row, column);
            let from = [a.row(row), b.row(row), c.row(row), d.row(row)];
            each_piece!(piece in K => { vector(from, out, piece * LANES, function, fuses) });
        }
        out = out.wrapping_add(operands.len);
    }
}

/// # Safety
/// Each row has a vector from the column on.
#[inline(always)]
unsafe fn vector<F: Float>(
    [a, b, c, d]: [*const F; 4],
    out: *mut F,
    column: usize,
    function: impl Fn([F; 4], bool) -> F,
    fuses: bool,
) {
    whole_vectors();
    // SAFETY: the caller's promise.
    unsafe {
        let mut a: Vector<F> = read(a, column);
        let [b, c, d]: [Vector<F>; 3] = [read(b, column), read(c, column), read(d, column)];
        for lane in 0..LANES {
            a[lane] = function([a[lane], b[lane], c[lane], d[lane]], fuses);
        }
        write(out, column, a);
    }
}

/// Multiplies each head of the first input by one number of the second, and perhaps `adds` the third.
///
/// # Safety
/// As for [`combine`]; but the second input has only a number for each head that the pieces name.
pub(super) unsafe fn scale<F: Float>(operands: &Operands<F>, adds: bool, pieces: &[Piece]) {
    let scale = match (panel::<F>(pieces.len()), adds) {
        (PANEL, false) if const { F::BITS == 32 } => scale_by::<F, PANEL, false>,
        (PANEL, true) if const { F::BITS == 32 } => scale_by::<F, PANEL, true>,
        (_, false) => scale_by::<F, 1, false>,
        (_, true) => scale_by::<F, 1, true>,
    };
    // SAFETY: the caller's promise.
    unsafe { scale(operands, pieces) }
}

#[inline(never)]
unsafe fn scale_by<F: Float, const K: usize, const ADDS: bool>(
    operands: &Operands<F>,
    pieces: &[Piece],
) {
    widest(
        #[inline(always)]
        move |_| {
            let operands = *operands;
            let [values, weights, terms, _] = operands.inputs;
            for &pieces in pieces.as_chunks::<K>().0 {
                let first = first_column(&pieces, operands.len);
                for row in 0..operands.rows {
                    // SAFETY: the promise made to `scale`.
                    unsafe {
                        operands.prefetch::<K>(row, first);
                        let values = values.row(row);
                        let weights = weights.row(row);
                        let terms = terms.row(row);
                        let out = operands.out.add(row * operands.len);
                        each_piece!(piece in K => {
                            whole_vectors();
                            let Piece { column, head } = pieces[piece];
                            let mut products = scaled(read(values, column), *weights.add(head));
                            if ADDS {
                                add(&mut products, read(terms, column));
                            }
                            write(out, column, products);
                        });
                    }
                }
            }
        },
    );
}
