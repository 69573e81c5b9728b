//! The names of targets.

use crate::llvm::{AMDGPU, NVPTX};
use crate::shell::{output, tool};
use anyhow::{Result, bail, ensure};

/// The capabilities and extensions that naga reads, of those that omnatomic uses.
#[cfg(feature = "wgpu")]
const WGPU_FEATURES: [&str; 11] = [
    "Int64",
    "Int64Atomics",
    "Float64",
    "AtomicFloat32AddEXT",
    "ext:SPV_EXT_shader_atomic_float_add",
    "GroupNonUniform",
    "GroupNonUniformArithmetic",
    "GroupNonUniformBallot",
    "GroupNonUniformShuffle",
    "GroupNonUniformShuffleRelative",
    "GroupNonUniformVote",
];

#[derive(Debug, PartialEq)]
pub(crate) enum Target<'a> {
    Llvm {
        triple: &'static str,
        chip: &'a str,
        features: Vec<&'a str>,
    },
    Vulkan {
        /// Capabilities, and extensions after `ext:`.
        features: Vec<&'a str>,
    },
    #[cfg(feature = "wgpu")]
    Wgpu { features: Vec<&'a str> },
}

impl<'a> Target<'a> {
    pub(crate) fn parse(text: &'a str) -> Result<Self> {
        let mut words = text.split('+');
        let chip = words.next().unwrap_or_default();
        let triple = match chip {
            "vulkan" => return Self::vulkan(words),
            "wgpu" => return Self::wgpu(words),
            _ if chip.starts_with("sm_") => NVPTX,
            _ if chip.starts_with("gfx") => AMDGPU,
            _ => bail!(
                "`{chip}` is not a target: they are as `sm_70`, `gfx942`, `vulkan` and `wgpu`"
            ),
        };
        // LLVM only warns of a chip that it does not know, and builds for another.
        let chips = output(tool("rustc").args(["--print=target-cpus", "--target", triple]))?;
        ensure!(
            chips.split_whitespace().any(|known| known == chip),
            "this rustc knows no `{chip}`: see `rustc --print=target-cpus --target {triple}`"
        );
        let mut features = Vec::from_iter(words);
        // rustc would take the first PTX that knew the chip, which lacks `activemask` and the f16 adds.
        let is_old = chip.len() == 5 && ("sm_60"..="sm_72").contains(&chip);
        if is_old && !features.iter().any(|feature| feature.starts_with("ptx")) {
            features.push("ptx63");
        }
        Ok(Self::Llvm {
            triple,
            chip,
            features,
        })
    }

    fn vulkan(words: impl Iterator<Item = &'a str>) -> Result<Self> {
        let features = Vec::from_iter(words);
        // rust-gpu has the list of capabilities, but consults it only after a long build of `core`.
        for word in &features {
            let is_capability = word.starts_with(char::is_uppercase) && !word.starts_with("SPV_");
            ensure!(
                is_capability || word.starts_with("ext:"),
                "`{word}` is not a SPIR-V capability, such as `Int64`; an extension starts with `ext:`"
            );
        }
        Ok(Self::Vulkan { features })
    }

    #[cfg(feature = "wgpu")]
    fn wgpu(words: impl Iterator<Item = &'a str>) -> Result<Self> {
        let features = Vec::from_iter(words);
        for word in &features {
            ensure!(
                WGPU_FEATURES.contains(word),
                "`wgpu` does not take `{word}`, but only {}. For more, build for `vulkan`, which \
                 omnatomic-launch runs",
                WGPU_FEATURES.join(", ")
            );
        }
        Ok(Self::Wgpu { features })
    }

    #[cfg(not(feature = "wgpu"))]
    fn wgpu(_: impl Iterator<Item = &'a str>) -> Result<Self> {
        bail!("the target `wgpu` needs omnatomic-build's default feature `wgpu`")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn features_follow_the_name() {
        let nvidia = Target::Llvm {
            triple: NVPTX,
            chip: "sm_90",
            features: vec!["ptx83"],
        };
        assert_eq!(Target::parse("sm_90+ptx83").unwrap(), nvidia);
        let vulkan = Target::Vulkan {
            features: vec!["ext:SPV_X", "Int64"],
        };
        assert_eq!(Target::parse("vulkan+ext:SPV_X+Int64").unwrap(), vulkan);
    }

    #[test]
    fn only_an_old_chip_is_given_a_newer_ptx() {
        let parse = |text| Target::parse(text).unwrap();
        assert_eq!(parse("sm_70"), parse("sm_70+ptx63"));
        assert_ne!(parse("sm_80"), parse("sm_80+ptx63"));
    }

    #[test]
    fn a_wrong_name_is_quoted() {
        for (text, wrong) in [
            ("cuda", "`cuda`"),
            ("+ptx83", "``"),
            ("sm_7", "`sm_7`"),
            ("gfx9421", "`gfx9421`"),
            ("vulkan+int64", "`int64`"),
            ("vulkan+SPV_X", "`SPV_X`"),
            #[cfg(feature = "wgpu")]
            ("wgpu+Int64+Int8", "`Int8`"),
        ] {
            let error = Target::parse(text).unwrap_err().to_string();
            assert!(error.contains(wrong), "{error}");
        }
    }
}
