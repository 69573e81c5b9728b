//! Standard output, messages and progress bars.

use anyhow::Context;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

/// Prints a line. A reader that has gone away is no error, so the exit status still tells how the
/// command itself went.
pub(crate) fn line(text: impl Display) -> anyhow::Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Prints one JSON value on one line.
pub(crate) fn json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    line(serde_json::to_string(value)?)
}

/// Prints one line of a table.
pub(crate) fn columns(
    name: impl Display,
    cells: impl IntoIterator<Item = impl Display>,
) -> anyhow::Result<()> {
    let cells = String::from_iter(cells.into_iter().map(|cell| format!("{cell:>11}")));
    line(format_args!("{name:<22}{cells}"))
}

/// The error and its causes, with the system's own in words alone.
pub(crate) fn describe(error: &anyhow::Error) -> String {
    let words = |cause: &(dyn std::error::Error + 'static)| {
        let text = cause.to_string();
        match cause.downcast_ref().and_then(io::Error::raw_os_error) {
            Some(code) => text.replace(&format!(" (os error {code})"), ""),
            None => text,
        }
    };
    error.chain().map(words).collect::<Vec<_>>().join(": ")
}

/// A [`progress`] bar, to be told the name of each step as it begins.
pub(crate) fn steps(count: usize) -> impl Fn(&str) {
    let bar = progress(count);
    move |name| {
        bar.set_message(name.to_owned());
        bar.inc(1);
    }
}

/// A bar on standard error, drawn only on a terminal and cleared when dropped.
pub(crate) fn progress(steps: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {elapsed} {wide_msg}")
        .expect("the template is valid");
    ProgressBar::new(steps as u64)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear)
}
