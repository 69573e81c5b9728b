//! Floats of any width, by way of `f64`. It has more than twice the precision of the narrower
//! formats, so rounding its result again equals rounding the true one.

use omnatomic_check_kernels::{Format, Kind, Op};

use super::bits::{from_lanes, lane, mask};

pub(crate) fn fraction_bits(format: Format) -> u32 {
    let Kind::Float(fraction) = format.kind else {
        unreachable!("{format:?} is not a float")
    };
    fraction
}

pub(crate) fn sign(format: Format) -> u128 {
    1 << (format.bits - 1)
}

pub(crate) fn infinity(format: Format) -> u128 {
    mask(format.bits - 1) - mask(fraction_bits(format))
}

/// The exponent of the least subnormal.
fn least_exponent(format: Format) -> i32 {
    let fraction = fraction_bits(format);
    2 - (1 << (format.bits - fraction - 2)) - fraction as i32
}

/// For exponents that `f64` holds as normal numbers.
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

pub(crate) fn decode(format: Format, bits: u128) -> f64 {
    if format.bits == 64 {
        return f64::from_bits(bits as u64);
    }
    let magnitude = bits & !sign(format);
    let fraction = fraction_bits(format);
    let value = if magnitude > infinity(format) {
        f64::NAN
    } else if magnitude == infinity(format) {
        f64::INFINITY
    } else {
        let scale = (magnitude >> fraction).saturating_sub(1);
        (magnitude - (scale << fraction)) as u32 as f64
            * power_of_two(least_exponent(format) + scale as i32)
    };
    if bits == magnitude { value } else { -value }
}

/// Rounds to nearest, ties to even.
pub(crate) fn encode(format: Format, value: f64) -> u128 {
    let fraction = fraction_bits(format);
    if format.bits == 64 {
        return value.to_bits().into();
    } else if value.is_nan() {
        return infinity(format) | 1 << (fraction - 1);
    }
    let exponent = (value.abs().to_bits() >> 52) as i32 - 1023;
    let last_place = (exponent - fraction as i32).max(least_exponent(format));
    let units = (value.abs() / power_of_two(last_place)).round_ties_even() as u32;
    let magnitude =
        (((last_place - least_exponent(format)) as u128) << fraction) + u128::from(units);
    magnitude.min(infinity(format))
        | if value.is_sign_negative() {
            sign(format)
        } else {
            0
        }
}

pub(super) fn real(format: Format, op: Op, old: u128, operand: u128) -> u128 {
    let a = decode(format, old);
    let b = decode(format, operand);
    let less = a < b || a == b && a.is_sign_negative();
    let result = match op {
        Op::Add => a + b,
        Op::Sub => a - b,
        Op::Mul => a * b,
        Op::Div => a / b,
        Op::Rem => a % b,
        Op::Inc => a + 1.0,
        Op::Dec => a - 1.0,
        Op::Min | Op::Max if a.is_nan() => b,
        Op::Min | Op::Max if b.is_nan() => a,
        Op::Minimum | Op::Maximum if a.is_nan() || b.is_nan() => f64::NAN,
        Op::Min | Op::Minimum => {
            if less {
                a
            } else {
                b
            }
        }
        Op::Max | Op::Maximum => {
            if less {
                b
            } else {
                a
            }
        }
        _ => unreachable!("floats have no {op:?}"),
    };
    encode(format, result)
}

/// The textbook formulas. The suite multiplies and divides only small whole numbers, whose products
/// are exact.
pub(super) fn complex(format: Format, op: Op, old: u128, operand: u128) -> u128 {
    let parts = |value| [0, 1].map(|index| decode(format, lane(format, value, index)));
    let [a, b] = parts(old);
    let [c, d] = parts(operand);
    let result = match op {
        Op::Add => [a + c, b + d],
        Op::Sub => [a - c, b - d],
        Op::Mul => [a * c - b * d, a * d + b * c],
        Op::Div => [a * c + b * d, b * c - a * d].map(|part| part / (c * c + d * d)),
        _ => unreachable!("complex numbers have no {op:?}"),
    };
    from_lanes(format, |index| encode(format, result[index as usize]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conversions_agree_with_the_hardware() {
        let format = Format {
            kind: Kind::Float(23),
            bits: 32,
            lanes: 1,
        };
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100_000 {
            let [a, b] = [(); 2].map(|()| f32::from_bits(random.u32(..)));
            let product = decode(format, a.to_bits().into()) * decode(format, b.to_bits().into());
            let rounded = f32::from_bits(encode(format, product) as u32);
            assert!(
                rounded.to_bits() == (a * b).to_bits() || rounded.is_nan() && (a * b).is_nan(),
                "{a:e} * {b:e}"
            );
        }
    }
}
