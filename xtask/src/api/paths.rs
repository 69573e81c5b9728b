//! Rewrites rustdoc's lines so that moving an item changes none, as long as programs still find it.

use regex_lite::{Captures, Regex};
use std::collections::{BTreeMap, BTreeSet};

/// The lines of one library, with those of the items that it re-exports from another of ours.
pub(super) fn public(
    name: &str,
    libraries: &BTreeMap<String, BTreeSet<String>>,
) -> BTreeSet<String> {
    let own = &libraries[name];
    let exported = |item: &str| own.contains(&format!("pub use {name}::{item}"));
    let mut lines = own.clone();
    for (other, theirs) in libraries.iter().filter(|(other, _)| *other != name) {
        // The first path into that library is what a line is about.
        let subject = Regex::new(&format!(r"\b{other}::(\w+)")).expect("the pattern is valid");
        for line in theirs {
            if subject
                .captures(line)
                .is_some_and(|found| exported(&found[1]))
            {
                lines.insert(subject.replace_all(line, format!("{name}::$1")).into());
            }
        }
    }
    let modules: BTreeSet<_> = own
        .iter()
        .filter_map(|line| line.strip_prefix("pub mod "))
        .collect();
    let path = Regex::new(r"\b([a-z]\w*(?:::[a-z]\w*)*)::([A-Z]\w*|b?f16\b)")
        .expect("the pattern is valid");
    // Outside the library's public modules, rustdoc names the place where a type is defined.
    let shorten = |found: &Captures| match modules.contains(&found[1]) {
        true => found[0].to_owned(),
        false => found[2].to_owned(),
    };
    lines
        .iter()
        .map(|line| path.replace_all(line, shorten).into())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(libraries: &[(&str, &str)]) -> BTreeSet<String> {
        let library =
            |&(name, text): &(&str, &str)| (name.into(), text.lines().map(Into::into).collect());
        public("a", &libraries.iter().map(library).collect())
    }

    #[test]
    fn a_move_is_no_removal_but_a_lost_method_is() {
        let before = lines(&[(
            "a",
            "pub mod a\npub struct a::S\npub fn a::S::f(a::old::Seal) -> x::y::E",
        )]);
        let after = |theirs| lines(&[("a", "pub mod a\npub use a::S"), ("b", theirs)]);
        assert!(before.is_subset(&after(
            "pub struct b::S\npub fn b::S::f(z::new::Seal) -> x::E"
        )));
        assert!(!before.is_subset(&after("pub struct b::S")));
    }
}
