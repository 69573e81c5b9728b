//! The types of value that the rows of reductions test.

use omnatomic_check_kernels::{Format, Kind};
use omnatomic_scatter::Dtype::{self, Bf16, F16, F32, F64, I32, I64, U8, U32};

pub(crate) struct Type {
    pub(crate) name: &'static str,
    pub(super) dtype: Dtype,
    pub(super) format: Format,
    /// The dtype of its index.
    pub(super) index: Dtype,
}

/// Between them they reach every GPU kernel, with indices of 32 and of 64 bits.
pub(crate) const TYPES: [Type; 7] = [
    of("u8", U8, Kind::Unsigned, U32),
    of("i32", I32, Kind::Signed, U32),
    of("i64", I64, Kind::Signed, I64),
    of("f16", F16, Kind::Float(10), U32),
    of("bf16", Bf16, Kind::Float(7), U32),
    of("f32", F32, Kind::Float(23), I64),
    of("f64", F64, Kind::Float(52), I64),
];

const fn of(name: &'static str, dtype: Dtype, kind: Kind, index: Dtype) -> Type {
    let format = Format {
        kind,
        bits: 8 * dtype.size() as u32,
        lanes: 1,
    };
    Type {
        name,
        dtype,
        format,
        index,
    }
}

impl Type {
    /// Whether its sums have GPU kernels of their own, for each size of index.
    pub(super) fn is_specialised(&self) -> bool {
        matches!(self.dtype, F16 | Bf16 | F32)
    }
}
