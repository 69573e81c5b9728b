//! An opcode split at its dots.

use super::unknown;
use crate::types::Type;

/// Decoding takes the modifiers that it understands. One left over makes the instruction unknown.
pub(super) struct Opcode<'a> {
    pub text: &'a str,
    pub name: &'a str,
    modifiers: Vec<&'a str>,
}

impl<'a> Opcode<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let mut parts = text.split('.');
        Self {
            text,
            name: parts.next().unwrap_or(text),
            modifiers: parts.collect(),
        }
    }

    fn take_by<T>(&mut self, recognise: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (index, found) = self
            .modifiers
            .iter()
            .enumerate()
            .find_map(|(index, &word)| Some((index, recognise(word)?)))?;
        self.modifiers.remove(index);
        Some(found)
    }

    pub(super) fn take_any(&mut self, choices: &[&'static str]) -> Option<&'static str> {
        self.take_by(|word| choices.iter().copied().find(|&choice| choice == word))
    }

    pub(super) fn take(&mut self, modifier: &'static str) -> bool {
        self.take_any(&[modifier]).is_some()
    }

    pub(super) fn require(&mut self, choices: &[&'static str]) -> Result<&'static str, String> {
        self.take_any(choices).ok_or_else(unknown)
    }

    pub(super) fn ty(&mut self) -> Result<Type, String> {
        self.take_by(Type::named).ok_or_else(unknown)
    }

    /// Takes the ordering and the scope, which mean nothing in sequentially consistent memory.
    pub(super) fn skip_ordering(&mut self) {
        self.take_any(&[
            "weak", "volatile", "relaxed", "acquire", "release", "acq_rel", "sc",
        ]);
        self.take_any(&["cta", "cluster", "gpu", "gl", "sys"]);
    }

    pub(super) fn finish(self) -> Result<(), String> {
        if self.modifiers.is_empty() {
            Ok(())
        } else {
            Err(unknown())
        }
    }
}
