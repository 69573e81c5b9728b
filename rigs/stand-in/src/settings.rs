//! The environment variables, which the crate's documentation lists.

use std::env;
use std::fmt::Arguments;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::LazyLock;

pub(crate) const MEMORY_BYTES: usize = 4 << 30;

pub(crate) struct Settings {
    pub sm: u32,
    pub cuda: u32,
    pub chips: Vec<String>,
    pub hip: u32,
    pub ir: PathBuf,
    pub devices: u32,
    pub free: usize,
    pub steps: u64,
    miscompile: Option<(String, String)>,
    trace: bool,
}

pub(crate) static SETTINGS: LazyLock<Settings> = LazyLock::new(|| Settings {
    sm: setting("STAND_IN_SM", 90),
    cuda: setting("STAND_IN_CUDA", 13020),
    chips: Vec::from_iter(
        setting("STAND_IN_GFX", "gfx942".to_owned())
            .split(',')
            .map(String::from),
    ),
    hip: setting("STAND_IN_HIP", 60_400_000),
    ir: setting("STAND_IN_IR", PathBuf::new()),
    devices: setting("STAND_IN_DEVICES", 1).min(1),
    free: setting("STAND_IN_FREE", MEMORY_BYTES),
    steps: setting("STAND_IN_STEPS", 1 << 32),
    miscompile: env::var("STAND_IN_MISCOMPILE").ok().map(|edit| {
        let (old, new) = edit.split_once('=').expect("the edit is OLD=NEW");
        (old.into(), new.into())
    }),
    trace: setting("STAND_IN_TRACE", 0) != 0,
});

fn setting<T: FromStr>(name: &str, default: T) -> T {
    let parse = |text: String| text.parse().unwrap_or_else(|_| panic!("{name} is {text}"));
    env::var(name).map_or(default, parse)
}

/// The code, with the fault that a control asks for.
pub(crate) fn miscompile(code: &str) -> String {
    match &SETTINGS.miscompile {
        Some((old, new)) => code.replace(old, new),
        None => code.into(),
    }
}

pub(crate) fn trace(event: Arguments) {
    if SETTINGS.trace {
        eprintln!("stand-in: {event}");
    }
}
