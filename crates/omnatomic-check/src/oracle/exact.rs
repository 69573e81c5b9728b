//! The true sum of floats, in schoolbook binary.

use omnatomic_check_kernels::Format;

use super::float::{decode, encode, fraction_bits, infinity, sign};

/// The sum rounded once, to nearest with ties to even. A sum of zero is +0.
pub(crate) fn exact_sum(format: Format, addends: &[u128]) -> u128 {
    exact_quotient(format, addends, 1)
}

/// The sum over `divisor`, rounded once.
pub(super) fn exact_quotient(format: Format, addends: &[u128], divisor: usize) -> u128 {
    let unbounded: f64 = addends
        .iter()
        .map(|&bits| decode(format, bits))
        .filter(|value| !value.is_finite())
        .sum();
    if unbounded != 0.0 {
        return encode(format, unbounded);
    }
    let fraction = fraction_bits(format) as usize;
    // Place `n` counts multiples of 2^n least subnormals.
    let mut places = vec![0i128; (infinity(format) >> fraction) as usize + 128];
    for &bits in addends {
        let magnitude = bits & !sign(format);
        let place = (magnitude >> fraction).saturating_sub(1);
        let significand = (magnitude - (place << fraction)) as i128;
        places[place as usize] += if bits == magnitude {
            significand
        } else {
            -significand
        };
    }
    let (digits, sign) = match binary(&places, 1) {
        Some(digits) => (digits, 0),
        None => (
            binary(&places, -1).expect("the negation of a negative sum is positive"),
            sign(format),
        ),
    };
    if !digits.contains(&true) {
        return 0;
    }
    let digits = divide(&digits, divisor);
    let top = digits.iter().rposition(|&digit| digit).unwrap_or(0);
    let (dropped, kept) = digits.split_at(top.saturating_sub(fraction).max(GUARD));
    let significand = kept[..=fraction]
        .iter()
        .rfold(0, |value, &digit| 2 * value + u128::from(digit));
    let up = matches!(dropped, [below @ .., true] if kept[0] || below.contains(&true));
    let exponent = (dropped.len() - GUARD) as u128;
    sign | ((exponent << fraction) + significand + u128::from(up)).min(infinity(format))
}

/// The digits that a quotient gains below the least subnormal: a half, and whether anything is left.
const GUARD: usize = 2;

/// Long division of binary digits, lowest first.
fn divide(digits: &[bool], divisor: usize) -> Vec<bool> {
    let mut quotient = [&[false; GUARD], digits].concat();
    let mut left = 0;
    for digit in quotient[1..].iter_mut().rev() {
        left = 2 * left + usize::from(*digit);
        *digit = left >= divisor;
        left -= usize::from(*digit) * divisor;
    }
    quotient[0] = left != 0;
    quotient
}

/// The binary digits of `factor` times the sum, lowest first, unless that is negative.
fn binary(places: &[i128], factor: i128) -> Option<Vec<bool>> {
    let mut carry = 0;
    let digit = |count: &i128| {
        let total = carry + factor * count;
        carry = total >> 1;
        total & 1 == 1
    };
    let digits = places.iter().map(digit).collect();
    (carry == 0).then_some(digits)
}

#[cfg(test)]
mod tests {
    use omnatomic_check_kernels::Kind;

    use super::*;

    const F32: Format = Format {
        kind: Kind::Float(23),
        bits: 32,
        lanes: 1,
    };

    fn sum(addends: &[f32]) -> f32 {
        f32::from_bits(exact_sum(
            F32,
            &addends
                .iter()
                .map(|addend| addend.to_bits().into())
                .collect::<Vec<_>>(),
        ) as u32)
    }

    #[test]
    fn known_sums_are_right() {
        assert_eq!(sum(&[1e8, 1.0, -1e8]), 1.0);
        assert_eq!(sum(&[16_777_216.0, 1.0, 1.0]), 16_777_218.0);
        assert_eq!(
            sum(&[0x0081_0000, 0x8080_0000].map(f32::from_bits)).to_bits(),
            0x0001_0000
        );
    }

    #[test]
    fn a_quotient_rounds_as_the_hardware_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let magnitude = random.u32(1..0x7f80_0000) >> random.u32(..30);
            let a = f32::from_bits(magnitude.max(1) | random.u32(..2) << 31);
            let divisor = random.usize(1..20);
            let quotient = exact_quotient(F32, &[a.to_bits().into()], divisor);
            assert_eq!(
                quotient as u32,
                (a / divisor as f32).to_bits(),
                "{a:e} / {divisor}"
            );
        }
    }

    #[test]
    fn two_addends_round_as_the_hardware_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let a = f32::from_bits(random.u32(..0x7f80_0000));
            let b = a * (random.f32() - 0.5) * 2.0f32.powi(random.i32(-26..3));
            assert_eq!(sum(&[a, b]), a + b, "{a:e} + {b:e}");
        }
    }
}
