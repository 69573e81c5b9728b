//! The true sum of floats, in schoolbook binary.

use omnatomic_kernels::conformance::Format;

use super::float::{decode, encode, fraction_bits, infinity, sign};

/// The sum rounded once, to nearest with ties to even. A sum of zero is +0.
pub(crate) fn exact_sum(format: Format, addends: &[u128]) -> u128 {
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
    let Some(top) = digits.iter().rposition(|&digit| digit) else {
        return 0;
    };
    let (dropped, kept) = digits[..=top].split_at(top.saturating_sub(fraction));
    let significand = kept
        .iter()
        .rfold(0, |value, &digit| 2 * value + u128::from(digit));
    let up = matches!(dropped, [below @ .., true] if kept[0] || below.contains(&true));
    sign | (((dropped.len() as u128) << fraction) + significand + u128::from(up))
        .min(infinity(format))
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
    use omnatomic_kernels::conformance::Kind;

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
    fn two_addends_round_as_the_hardware_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let a = f32::from_bits(random.u32(..0x7f80_0000));
            let b = a * (random.f32() - 0.5) * 2.0f32.powi(random.i32(-26..3));
            assert_eq!(sum(&[a, b]), a + b, "{a:e} + {b:e}");
        }
    }
}
