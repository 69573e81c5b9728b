//! The header and the entry points of PTX text.

use super::Manifest;
use crate::Target;

pub(super) fn read(text: &str) -> Option<Manifest> {
    let after = |directive| {
        text.lines().filter_map(move |line| {
            let mut words = line
                .split("//")
                .next()?
                .split([' ', '\t', '(', ','])
                .filter(|word| !word.is_empty());
            words.find(|word| *word == directive)?;
            words.next()
        })
    };
    let (major, minor) = after(".version").next()?.split_once('.')?;
    let version = major.parse::<u32>().ok()? * 10 + minor.parse::<u32>().ok()?;
    let sm = after(".target")
        .next()?
        .trim_matches(|c: char| !c.is_ascii_digit())
        .parse()
        .ok()?;
    Some(Manifest {
        entries: after(".entry")
            .map(|name| (name.into(), name.into()))
            .collect(),
        ..Manifest::new(Target::Ptx { sm, version })
    })
}
