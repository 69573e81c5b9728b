//! The environment variables, which the crate's documentation lists.

use std::env;
use std::fmt::Arguments;
use std::str::FromStr;
use std::sync::LazyLock;

pub(crate) const MEMORY_BYTES: usize = 4 << 30;

pub(crate) struct Settings {
    pub sm: u32,
    pub cuda: u32,
    pub devices: u32,
    pub free: usize,
    pub steps: u64,
    pub miscompile: Option<(String, String)>,
    trace: bool,
}

pub(crate) static SETTINGS: LazyLock<Settings> = LazyLock::new(|| Settings {
    sm: number("STAND_IN_SM", 90),
    cuda: number("STAND_IN_CUDA", 13020),
    devices: number("STAND_IN_DEVICES", 1).min(1),
    free: number("STAND_IN_FREE", MEMORY_BYTES),
    steps: number("STAND_IN_STEPS", 1 << 32),
    miscompile: env::var("STAND_IN_MISCOMPILE").ok().map(|edit| {
        let (old, new) = edit.split_once('=').expect("the edit is OLD=NEW");
        (old.into(), new.into())
    }),
    trace: number("STAND_IN_TRACE", 0) != 0,
});

fn number<T: FromStr>(name: &str, default: T) -> T {
    let parse = |text: String| text.parse().unwrap_or_else(|_| panic!("{name} is {text}"));
    env::var(name).map_or(default, parse)
}

pub(crate) fn trace(event: Arguments) {
    if SETTINGS.trace {
        eprintln!("stand-in: {event}");
    }
}
