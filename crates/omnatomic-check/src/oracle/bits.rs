//! A value's lanes, within its `u128`.

use omnatomic_check_kernels::Format;

pub(crate) fn mask(bits: u32) -> u128 {
    u128::MAX >> (128 - bits)
}

pub(crate) fn lane(format: Format, value: u128, index: u32) -> u128 {
    value >> (index * format.bits) & mask(format.bits)
}

pub(crate) fn from_lanes(format: Format, mut lane: impl FnMut(u32) -> u128) -> u128 {
    (0..format.lanes)
        .map(|index| lane(index) << (index * format.bits))
        .sum()
}
