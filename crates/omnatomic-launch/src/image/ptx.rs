//! The header and the entry points of PTX text.

use crate::{Error, Result, Target};
use omnatomic_kernel::entry::signature::SUFFIX;
use std::collections::{HashMap, HashSet};

/// The word that follows each use of a directive.
fn after<'a>(text: &'a str, directive: &'a str) -> impl Iterator<Item = &'a str> {
    text.lines().filter_map(move |line| {
        let mut words = line
            .split("//")
            .next()?
            .split([' ', '\t', '(', ','])
            .filter(|word| !word.is_empty());
        words.find(|word| *word == directive)?;
        words.next()
    })
}

/// The least device that runs it.
pub(super) fn needs(text: &str) -> Result<Target> {
    let read = || {
        let (major, minor) = after(text, ".version").next()?.split_once('.')?;
        let version = major.parse::<u32>().ok()? * 10 + minor.parse::<u32>().ok()?;
        let chip = after(text, ".target").next()?;
        let digits = chip.trim_matches(|c: char| !c.is_ascii_digit());
        let sm = digits.parse().ok()?;
        Some(Target::Ptx { sm, version })
    };
    read().ok_or_else(|| Error::Invalid("the PTX has no .version or .target".into()))
}

/// Reads lines such as `.visible .global .align 4 .b8 NAME__signature[4] = {1, 2, 3, 4};`.
pub(super) fn signatures(text: &str) -> HashMap<String, u32> {
    let read = |line: &str| {
        let (declaration, value) = line.split("//").next()?.split_once('=')?;
        let variable = declaration.split_whitespace().last()?.split('[').next()?;
        let kernel = variable.strip_suffix(SUFFIX)?;
        let bytes = value.split(|c: char| !c.is_ascii_digit());
        let bytes = bytes.filter_map(|byte| byte.parse::<u32>().ok());
        Some((kernel.into(), bytes.rfold(0, |high, low| high << 8 | low)))
    };
    text.lines().filter_map(read).collect()
}

pub(super) fn kernel_names(text: &str) -> HashSet<String> {
    after(text, ".entry").map(String::from).collect()
}
