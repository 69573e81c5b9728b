//! Asks a Vulkan driver to keep -0, infinities and NaN, which it may otherwise assume away.
//!
//! The request is an execution mode that a device may lack. Adding it as a module is loaded lets
//! one image serve every device.

use super::spirv::{self, CAPABILITY, ENTRY_POINT, EXECUTION_MODE, HEADER_WORDS, TYPE_FLOAT};
use std::collections::BTreeSet;

/// `SignedZeroInfNanPreserve`, as an execution mode and as a capability.
pub(super) const MODE: u32 = 4461;
pub(super) const MODE_CAPABILITY: u32 = 4466;
const EXTENSION: u32 = 10;
/// Padded to whole words. It is part of SPIR-V from 1.4 on, and may still be named there.
const EXTENSION_NAME: &[u8; 24] = b"SPV_KHR_float_controls\0\0";

/// Each width of float, and the Vulkan property that allows the mode for it.
pub(crate) const PRESERVE_SPECIALS: [(u32, &str); 3] = [
    (16, "shaderSignedZeroInfNanPreserveFloat16"),
    (32, "shaderSignedZeroInfNanPreserveFloat32"),
    (64, "shaderSignedZeroInfNanPreserveFloat64"),
];

pub(super) fn feature(bits: u32) -> Option<&'static str> {
    let (_, name) = PRESERVE_SPECIALS.iter().find(|(width, _)| *width == bits)?;
    Some(name)
}

/// Adds the mode to every entry point, for each float type of the module that `features` allow.
/// A module that has the capability has made its own choice, and is left alone.
pub(crate) fn preserve_specials(words: Vec<u32>, features: &BTreeSet<&str>) -> Vec<u32> {
    let instructions = spirv::instructions(&words).unwrap_or_default();
    let operands = |wanted, nth: usize| {
        let found = instructions.iter().filter(move |(op, _)| *op == wanted);
        found.filter_map(move |(_, operands)| operands.get(nth).copied())
    };
    let widths: BTreeSet<u32> = operands(TYPE_FLOAT, 1)
        .filter(|&bits| feature(bits).is_some_and(|name| features.contains(name)))
        .collect();
    if widths.is_empty() || operands(CAPABILITY, 0).any(|has| has == MODE_CAPABILITY) {
        return words;
    }

    let mut amended = words[..HEADER_WORDS].to_vec();
    let mut emit = |op: u32, operands: &[u32]| spirv::emit(&mut amended, op, operands);
    // Extensions follow the capabilities, and execution modes the entry points.
    for section in instructions.chunk_by(|a, b| a.0 == b.0) {
        section
            .iter()
            .for_each(|&(op, operands)| emit(op, operands));
        match section[0].0 {
            CAPABILITY => {
                emit(CAPABILITY, &[MODE_CAPABILITY]);
                emit(EXTENSION, &spirv::words(EXTENSION_NAME));
            }
            ENTRY_POINT => {
                for function in operands(ENTRY_POINT, 1) {
                    for &bits in &widths {
                        emit(EXECUTION_MODE, &[function, MODE, bits]);
                    }
                }
            }
            _ => {}
        }
    }
    amended
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Image, Target};

    /// The validation layers judge whether the result is valid.
    #[test]
    fn every_entry_point_preserves_the_widths_that_the_device_allows() {
        let f32_only = BTreeSet::from([PRESERVE_SPECIALS[1].1]);
        let mut amended_any = false;
        for image in omnatomic_kernels::scatter::IMAGES {
            let Image::SpirV(bytes) = image else { continue };
            let words = spirv::words(bytes);
            assert_eq!(preserve_specials(words.clone(), &BTreeSet::new()), words);
            let amended = preserve_specials(words.clone(), &f32_only);
            if amended == words {
                continue;
            }
            amended_any = true;
            assert_eq!(preserve_specials(amended.clone(), &f32_only), amended);

            let manifest = spirv::read(bytemuck::cast_slice(&amended)).unwrap();
            let instructions = spirv::instructions(&amended).unwrap();
            let modes = instructions
                .iter()
                .filter(|i| matches!(i, (EXECUTION_MODE, [_, MODE, 32])));
            assert_eq!(modes.count(), manifest.entries.len());
            let Target::SpirV { features } = manifest.needs else {
                unreachable!()
            };
            let needed = PRESERVE_SPECIALS.map(|(_, name)| features.contains(name));
            assert_eq!(needed, [false, true, false]);
        }
        assert!(amended_any);
    }
}
