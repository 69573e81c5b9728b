//! PTX's types. Every value travels in a `u64`, and whoever reads it ignores the bits above its type.

use half::{bf16, f16};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Kind {
    /// Also untyped bits and predicates.
    Unsigned,
    Signed,
    Float,
    BrainFloat,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Type {
    pub kind: Kind,
    /// The width of one half, for a pair.
    pub bits: u32,
    /// Two values in one register, as in `f16x2`.
    pub pair: bool,
}

impl Type {
    pub(crate) fn named(name: &str) -> Option<Self> {
        let (scalar, pair) = name
            .strip_suffix("x2")
            .map_or((name, false), |scalar| (scalar, true));
        let (kind, bits) = match scalar {
            "pred" => (Kind::Unsigned, 1),
            // Only declared: instructions take it in halves.
            "b128" => (Kind::Unsigned, 128),
            "bf16" => (Kind::BrainFloat, 16),
            _ => match scalar.split_at_checked(1)? {
                ("b" | "u", bits @ ("8" | "16" | "32" | "64")) => {
                    (Kind::Unsigned, bits.parse().ok()?)
                }
                ("s", bits @ ("8" | "16" | "32" | "64")) => (Kind::Signed, bits.parse().ok()?),
                ("f", bits @ ("16" | "32" | "64")) => (Kind::Float, bits.parse().ok()?),
                _ => return None,
            },
        };
        (!pair || bits == 16).then_some(Self { kind, bits, pair })
    }

    pub(crate) fn bytes(self) -> usize {
        (self.bits as usize).div_ceil(8) << usize::from(self.pair)
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self.kind, Kind::Float | Kind::BrainFloat)
    }

    pub(crate) fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    pub(crate) fn sign_bit(self) -> u64 {
        1 << (self.bits - 1)
    }

    /// The integer that `bits` stands for.
    pub(crate) fn integer(self, bits: u64) -> i128 {
        let spare = 64 - self.bits;
        match self.kind {
            Kind::Signed => ((bits << spare) as i64 >> spare).into(),
            _ => (bits & self.mask()).into(),
        }
    }

    pub(crate) fn saturate(self, value: i128) -> i128 {
        let least = if self.kind == Kind::Signed {
            self.integer(self.sign_bit())
        } else {
            0
        };
        value.clamp(least, least + i128::from(self.mask()))
    }

    /// The float that `bits` stands for.
    pub(crate) fn float(self, bits: u64) -> f64 {
        match (self.kind, self.bits) {
            (Kind::BrainFloat, _) => bf16::from_bits(bits as u16).to_f64(),
            (_, 16) => f16::from_bits(bits as u16).to_f64(),
            (_, 32) => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    /// Rounds to nearest, ties to even. Below 64 bits, NVIDIA's chips give one canonical NaN.
    pub(crate) fn round(self, value: f64) -> u64 {
        match (self.kind, self.bits) {
            (_, 64) => value.to_bits(),
            _ if value.is_nan() => self.mask() >> 1,
            (_, 32) => (value as f32).to_bits().into(),
            (Kind::BrainFloat, _) => bf16::from_f32(round_to_odd(value)).to_bits().into(),
            _ => f16::from_f32(round_to_odd(value)).to_bits().into(),
        }
    }

    /// Turns a subnormal into the zero of its sign.
    pub(crate) fn flush(self, bits: u64) -> u64 {
        let exponent = self.round(f64::INFINITY);
        if bits & exponent == 0 {
            bits & self.sign_bit()
        } else {
            bits
        }
    }

    /// Applies `scalar` to the value, or to each half of a pair.
    pub(crate) fn each<const N: usize>(
        self,
        inputs: [u64; N],
        scalar: impl Fn([u64; N]) -> u64,
    ) -> u64 {
        let low = scalar(inputs) & self.mask();
        if self.pair {
            low | (scalar(inputs.map(|input| input >> 16)) & 0xffff) << 16
        } else {
            low
        }
    }
}

/// Narrows so that rounding the result again, to 16 bits, equals rounding `value` once.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value {
        return nearest;
    }
    let overshot = f64::from(nearest).abs() > value.abs();
    f32::from_bits((nearest.to_bits() - u32::from(overshot)) | 1)
}
