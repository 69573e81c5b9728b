//! Asks a Vulkan driver to keep -0, infinities and NaN, which it may otherwise assume away.
//!
//! The request is an execution mode that a device may lack. Adding it as a module is loaded lets
//! one image serve every device.

use super::module::{Module, statement};
use rspirv::dr::Operand;
use rspirv::spirv::{Capability, ExecutionMode, Op};
use std::collections::BTreeSet;

/// It is part of SPIR-V from 1.4 on, and may still be named there.
const EXTENSION: &str = "SPV_KHR_float_controls";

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
pub(crate) fn preserve_specials(module: &mut Module, features: &BTreeSet<&str>) {
    let capability = Operand::Capability(Capability::SignedZeroInfNanPreserve);
    let widths: BTreeSet<u32> = module
        .all(Op::TypeFloat)
        .map(|float| float.operands[0].unwrap_literal_bit32())
        .filter(|&bits| feature(bits).is_some_and(|name| features.contains(name)))
        .collect();
    if widths.is_empty()
        || module
            .all(Op::Capability)
            .any(|it| it.operands[0] == capability)
    {
        return;
    }
    let mut modes = Vec::new();
    for entry in module.entry_points() {
        for &bits in &widths {
            let mode = ExecutionMode::SignedZeroInfNanPreserve.into();
            let operands = [Operand::IdRef(entry.function), mode, bits.into()];
            modes.push(statement(Op::ExecutionMode, operands));
        }
    }
    let declarations = vec![
        statement(Op::Capability, [capability]),
        statement(Op::Extension, [EXTENSION.into()]),
    ];
    module.insert_after(Op::Capability, declarations);
    module.insert_after(Op::EntryPoint, modes);
}

#[cfg(test)]
mod tests {
    use super::super::{features, module::samples};
    use super::*;

    /// The validation layers judge whether the result is valid.
    #[test]
    fn every_entry_point_preserves_the_widths_that_the_device_allows() {
        let f32_only = BTreeSet::from([PRESERVE_SPECIALS[1].1]);
        let none = BTreeSet::new();
        let mut amended_any = false;
        for bytes in samples() {
            let mut module = Module::parse(bytes).unwrap();
            let mut added = |features| {
                let before = module.instructions.len();
                preserve_specials(&mut module, features);
                module.instructions.len() - before
            };
            assert_eq!(added(&none), 0);
            let instructions = added(&f32_only);
            if instructions == 0 {
                continue;
            }
            amended_any = true;
            assert_eq!(added(&f32_only), 0);
            assert_eq!(instructions, 2 + module.entry_points().count());

            let features = features(&module);
            let needed = PRESERVE_SPECIALS.map(|(_, name)| features.contains(name));
            assert_eq!(needed, [false, true, false]);
        }
        assert!(amended_any);
    }
}
