//! The state of the library: its cards, and which of them is current on each thread.

use std::cell::Cell;
use std::sync::{LazyLock, Mutex, MutexGuard};

use super::machine::Waves;
use crate::card::Card;
use crate::refusal::{Refusal, Result, require};
use crate::settings::SETTINGS;

thread_local! {
    pub(super) static CURRENT: Cell<i32> = const { Cell::new(0) };
}

pub(super) fn count() -> Result<i32> {
    require(SETTINGS.devices > 0, Refusal::NoDevice)?;
    Ok(SETTINGS.chips.len() as i32)
}

/// Such as `gfx942`.
pub(super) fn chip(device: i32) -> Result<&'static str> {
    require((0..count()?).contains(&device), Refusal::NoSuchDevice)?;
    Ok(&SETTINGS.chips[device as usize])
}

/// The current device, if no kernel has failed on it. Only it knows the objects that were made on it.
pub(super) fn card() -> Result<MutexGuard<'static, Card>> {
    static CARDS: LazyLock<Vec<Mutex<Card>>> = LazyLock::new(|| {
        let card = |chip: &'static String| Mutex::new(Card::new(Waves::new(chip)));
        SETTINGS.chips.iter().map(card).collect()
    });
    chip(CURRENT.get())?;
    let card = CARDS[CURRENT.get() as usize].lock();
    let card = card.expect("a panic in a C function aborts");
    card.fault
        .map_or(Ok(card), |fault| Err(Refusal::Fault(fault)))
}
