//! Generated files that are committed: refreshed by a task, and compared by its `--check`.

use crate::shell::root;
use anyhow::{Result, bail};
use similar::TextDiff;
use std::fs;

/// Whether to refresh or to compare.
#[derive(clap::Args)]
#[group(id = "pinned")]
pub struct Args {
    /// Write nothing, and fail if a committed file is stale.
    #[arg(long)]
    pub check: bool,
}

impl Args {
    /// Makes sure that the file at `path`, from the root of the checkout, holds `fresh`.
    pub fn pin(&self, path: &str, fresh: &[u8]) -> Result<()> {
        let file = root().join(path);
        let committed = fs::read(&file).unwrap_or_default();
        if committed == fresh {
            println!("{path}: fresh");
        } else if self.check {
            let diff = match (str::from_utf8(&committed), str::from_utf8(fresh)) {
                (Ok(old), Ok(new)) => TextDiff::from_lines(old, new).unified_diff().to_string(),
                _ => String::new(),
            };
            bail!("{path} is stale\n{diff}");
        } else {
            fs::create_dir_all(file.parent().expect("it lies under the root"))?;
            fs::write(file, fresh)?;
            println!("{path}: written");
        }
        Ok(())
    }
}
