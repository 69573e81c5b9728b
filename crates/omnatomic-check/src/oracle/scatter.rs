//! What each scatter means: the values of a bin, taken in order.

use omnatomic_check_kernels::{Format, Kind, Op};

use super::exact::exact_quotient;
use super::float::{decode, encode};
use super::{Call, after, mask, number, same};

/// The sum. A float's is the true one, rounded once.
pub(crate) fn sum(format: Format, values: &[u128]) -> u128 {
    match format.kind {
        Kind::Float(_) => exact_quotient(format, values, 1),
        _ => fold(format, Op::Add, values),
    }
}

/// The true mean: a float's rounded once, and an integer's rounded down.
pub(crate) fn mean(format: Format, values: &[u128]) -> u128 {
    if let Kind::Float(_) = format.kind {
        return exact_quotient(format, values, values.len());
    }
    let sum: i128 = values.iter().map(|&value| number(format, value)).sum();
    sum.div_euclid(values.len() as i128) as u128 & mask(format.bits)
}

/// The product, which for floats must be one that `f64` holds exactly.
pub(crate) fn product(format: Format, values: &[u128]) -> u128 {
    match format.kind {
        Kind::Float(_) => encode(
            format,
            values.iter().map(|&value| decode(format, value)).product(),
        ),
        _ => fold(format, Op::Mul, values),
    }
}

/// The mean of the squares of the distances from the mean.
pub(crate) fn variance(format: Format, values: &[u128]) -> f64 {
    let numbers = values.iter().map(|&value| decode(format, value));
    let mean = numbers.clone().sum::<f64>() / values.len() as f64;
    numbers.map(|x| (x - mean).powi(2)).sum::<f64>() / values.len() as f64
}

/// The sum of the exponentials, which `f64` must hold.
pub(crate) fn exponentials(format: Format, values: &[u128]) -> f64 {
    values
        .iter()
        .map(|&value| decode(format, value).exp())
        .sum()
}

/// One result for each value.
pub(crate) fn softmax(format: Format, values: &[u128]) -> impl Iterator<Item = u128> {
    let total = exponentials(format, values);
    let share = move |&value| encode(format, decode(format, value).exp() / total);
    values.iter().map(share)
}

/// The value that `op`, one of the four extremes, leaves.
pub(crate) fn extreme(format: Format, op: Op, values: &[u128]) -> u128 {
    match (op, format.kind) {
        (Op::Minimum, Kind::Signed | Kind::Unsigned) => fold(format, Op::Min, values),
        (Op::Maximum, Kind::Signed | Kind::Unsigned) => fold(format, Op::Max, values),
        _ => fold(format, op, values),
    }
}

/// The first place of the [`extreme`].
pub(crate) fn place(format: Format, op: Op, values: &[u128]) -> usize {
    let best = extreme(format, op, values);
    let place = values.iter().position(|&value| same(format, value, best));
    place.expect("an extreme is one of the values")
}

fn fold(format: Format, op: Op, values: &[u128]) -> u128 {
    let apply = |old, &operand| {
        after(
            format,
            old,
            Call {
                op,
                operand,
                expected: 0,
            },
        )
    };
    values[1..].iter().fold(values[0], apply)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_integer_mean_neither_wraps_nor_rounds_up() {
        let byte = |kind| Format {
            kind,
            bits: 8,
            lanes: 1,
        };
        assert_eq!(mean(byte(Kind::Unsigned), &[200, 100]), 150);
        // -128 and -127.
        assert_eq!(mean(byte(Kind::Signed), &[0x80, 0x81]), 0x80);
    }
}
