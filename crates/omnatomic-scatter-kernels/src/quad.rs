//! Integers of 128 bits, with no need for any integer but `u32`.

use super::params::Bits;

/// Four words, lowest first. Where it has a sign, it is in two's complement.
#[derive(Clone, Copy)]
pub(super) struct Quad(pub(super) [u32; 4]);

impl Quad {
    pub(super) const ZERO: Self = Self::small(0);

    #[inline(always)]
    pub(super) const fn small(word: u32) -> Self {
        Self([word, 0, 0, 0])
    }

    /// `above` is each of the upper words: all ones for a negative number, and otherwise 0.
    #[inline(always)]
    pub(super) fn extending(lower: Bits, above: u32) -> Self {
        Self([lower.low, lower.high, above, above])
    }

    #[inline(always)]
    pub(super) fn lower(self) -> Bits {
        Bits {
            high: self.0[1],
            low: self.0[0],
        }
    }

    #[inline(always)]
    pub(super) fn is_zero(self) -> bool {
        self.equals(Self::ZERO)
    }

    #[inline(always)]
    pub(super) fn equals(self, other: Self) -> bool {
        let [a, b, c, d] = self.0;
        let [e, f, g, h] = other.0;
        (a ^ e) | (b ^ f) | (c ^ g) | (d ^ h) == 0
    }

    /// All ones if it is negative.
    #[inline(always)]
    pub(super) fn sign_mask(self) -> u32 {
        (self.0[3] as i32 >> 31) as u32
    }

    /// It wraps.
    #[inline(always)]
    pub(super) fn plus(self, other: Self) -> Self {
        let (a, carry) = carrying_add(self.0[0], other.0[0], 0);
        let (b, carry) = carrying_add(self.0[1], other.0[1], carry);
        let (c, carry) = carrying_add(self.0[2], other.0[2], carry);
        let (d, _) = carrying_add(self.0[3], other.0[3], carry);
        Self([a, b, c, d])
    }

    /// `-1 - self` if `mask` is all ones, and `self` if it is 0.
    #[inline(always)]
    pub(super) fn flipped(self, mask: u32) -> Self {
        let [a, b, c, d] = self.0;
        Self([a ^ mask, b ^ mask, c ^ mask, d ^ mask])
    }

    /// `-self` if `mask` is all ones, and `self` if it is 0.
    #[inline(always)]
    pub(super) fn negated(self, mask: u32) -> Self {
        self.flipped(mask).plus(Self::small(mask & 1))
    }

    /// It must not be 0.
    #[inline(always)]
    pub(super) fn leading_zeros(self) -> u32 {
        let [a, b, c, d] = self.0;
        let (above, word) = if d != 0 {
            (0, d)
        } else if c != 0 {
            (32, c)
        } else if b != 0 {
            (64, b)
        } else {
            (96, a)
        };
        above + word.leading_zeros()
    }

    /// By under 128 bits.
    #[inline(always)]
    pub(super) fn shifted_left(self, bits: u32) -> Self {
        let [mut a, mut b, mut c, mut d] = self.0;
        if bits & 64 != 0 {
            (a, b, c, d) = (0, 0, a, b);
        }
        if bits & 32 != 0 {
            (a, b, c, d) = (0, a, b, c);
        }
        let bits = bits & 31;
        let join = |word: u32, below: u32| word << bits | below >> 1 >> (31 - bits);
        Self([a << bits, join(b, a), join(c, b), join(d, c)])
    }

    /// Of a number that is not negative, by any number of bits.
    #[inline(always)]
    pub(super) fn shifted_right(self, bits: u32) -> Self {
        self.parted(bits).0
    }

    /// The same, and odd if any bit was lost. Rounding that at a higher place gives what rounding the
    /// true quotient would.
    #[inline(always)]
    pub(super) fn shifted_to_odd(self, bits: u32) -> Self {
        let (kept, lost) = self.parted(bits);
        kept.odd_unless_zero(lost)
    }

    #[inline(always)]
    pub(super) fn odd_unless_zero(self, lost: u32) -> Self {
        let [a, b, c, d] = self.0;
        Self([a | if lost != 0 { 1 } else { 0 }, b, c, d])
    }

    /// What a shift to the right keeps, and a word that is 0 if it loses nothing.
    #[inline(always)]
    fn parted(self, bits: u32) -> (Self, u32) {
        let [mut a, mut b, mut c, mut d] = self.0;
        let bits = if bits > 127 { 127 } else { bits };
        let mut lost = 0;
        if bits & 64 != 0 {
            lost = a | b;
            (a, b, c, d) = (c, d, 0, 0);
        }
        if bits & 32 != 0 {
            lost |= a;
            (a, b, c, d) = (b, c, d, 0);
        }
        let bits = bits & 31;
        let join = |word: u32, above: u32| word >> bits | above << 1 << (31 - bits);
        let kept = Self([join(a, b), join(b, c), join(c, d), d >> bits]);
        (kept, lost | join(0, a))
    }

    /// The quotient and the remainder, of a number that is not negative.
    ///
    /// It is long division, in which the quotient comes in below as the dividend leaves above. A small
    /// divisor leaves room in a word for 16 bits at a time.
    #[inline(always)]
    pub(super) fn divided(mut self, divisor: u32) -> (Self, u32) {
        let step = if divisor <= 1 << 16 { 16 } else { 1 };
        let mut remainder = 0_u32;
        let mut done = 0;
        while done < 128 {
            let overflows = remainder >> 31 != 0;
            let part = remainder << step | self.0[3] >> (32 - step);
            let digit = if overflows { 1 } else { part / divisor };
            remainder = part.wrapping_sub(digit * divisor);
            self = self.shifted_left(step & 31);
            self.0[0] |= digit;
            done += step;
        }
        (self, remainder)
    }
}

/// The sum's low word, and its carry.
#[inline(always)]
fn carrying_add(a: u32, b: u32, carry: u32) -> (u32, u32) {
    let partial = a.wrapping_add(b);
    let sum = partial.wrapping_add(carry);
    let wraps = (partial < a) | (sum < partial);
    (sum, if wraps { 1 } else { 0 })
}

#[cfg(test)]
pub(super) mod tests {
    use super::Quad;

    pub(crate) fn quad(number: u128) -> Quad {
        Quad([0, 32, 64, 96].map(|shift| (number >> shift) as u32))
    }

    /// Numbers of every length, whose bits look random.
    pub(crate) fn numbers() -> impl Iterator<Item = u128> {
        let mixed = |n: u128| n.wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835);
        (1..3000).map(move |n| (mixed(n) >> 1 >> (n % 127)).max(1))
    }

    #[test]
    fn it_agrees_with_the_built_in_type() {
        for (a, b) in numbers().zip(numbers().skip(40)) {
            let agrees = |got: Quad, want: u128| assert_eq!(got.0, quad(want).0, "{a:x}, {b:x}");
            let bits = b as u32 % 128;
            agrees(quad(a).plus(quad(b).negated(!0)), a.wrapping_sub(b));
            agrees(quad(a).shifted_left(bits), a << bits);
            let lost = a >> bits << bits != a;
            agrees(quad(a).shifted_to_odd(bits), a >> bits | u128::from(lost));
            assert_eq!(quad(a).leading_zeros(), a.leading_zeros());
            for divisor in [(b as u32 >> (bits % 32)).max(1), 1 << 16, u32::MAX] {
                let (quotient, remainder) = quad(a).divided(divisor);
                agrees(quotient, a / u128::from(divisor));
                assert_eq!(u128::from(remainder), a % u128::from(divisor));
            }
        }
    }
}
