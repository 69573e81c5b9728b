//! Where a result, its picture and its report go.

use crate::array::{Array, Dtype};
use crate::files::{self, Contents};
use crate::{npy, output, picture, progress};
use anyhow::{Result, ensure};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub(crate) struct Destination {
    /// Where the result goes, whole or not at all. It may be no input but scatter's --into. For any file, - is standard input or output
    #[arg(long, value_name = "O.npy", required_unless_present = "png")]
    out: Option<PathBuf>,
    /// Draw the result, which must have one or two axes
    #[arg(long, value_name = "P.png")]
    png: Option<PathBuf>,
    /// Draw it on a logarithmic scale
    #[arg(long, requires = "png")]
    log: bool,
    /// Print the report as one JSON object
    #[arg(long)]
    json: bool,
}

impl Destination {
    fn outputs(&self) -> impl Iterator<Item = (&str, &Path)> {
        let all = [("--out", &self.out), ("--png", &self.png)].into_iter();
        all.filter_map(|(flag, path)| Some((flag, path.as_deref()?)))
    }

    /// Checks that no input would be lost. Each comes with its flag.
    pub(crate) fn check_paths<'a>(
        &self,
        inputs: impl IntoIterator<Item = (&'a str, &'a Path)>,
    ) -> Result<()> {
        let mut piped = 0;
        for (flag, input) in inputs {
            piped += usize::from(files::is_dash(input));
            for (own, path) in self.outputs() {
                // Standard output is written in place, so it cannot update a file whole or not at all.
                let is_update =
                    (own, flag) == ("--out", "--into") && !files::is_standard_output(path);
                ensure!(
                    is_update || !files::overwrites(path, input),
                    "{own} {} is the same file as {flag} {}, which would be lost",
                    path.display(),
                    input.display()
                );
            }
        }
        ensure!(piped <= 1, "only one file can come from standard input");
        if let (Some(out), Some(png)) = (&self.out, &self.png) {
            ensure!(
                !files::collide(out, png),
                "--out and --png are the same file"
            );
        }
        Ok(())
    }

    /// Checks, before the work is done, that its result can be drawn if it is to be.
    pub(crate) fn check_result(&self, dtype: Dtype, shape: &[usize]) -> Result<()> {
        self.png
            .as_ref()
            .map_or(Ok(()), |_| picture::check(dtype, shape))
    }

    /// The picture, if one is wanted. `edges` are those of the first axes, and the others are numbered.
    pub(crate) fn draw(&self, result: &Array, edges: &[&[f64]]) -> Result<Option<Vec<u8>>> {
        progress::stage("drawing", 0);
        let draw = |_| picture::draw(result, edges, self.log);
        self.png.as_ref().map(draw).transpose()
    }

    /// Writes the files. Nothing may fail after that: a retry would add to --into twice.
    pub(crate) fn save(&self, result: &Array, picture: Option<Vec<u8>>) -> Result<()> {
        progress::stage("writing", result.as_ref::<u8>().len());
        let picture: Contents = &|file| Ok(file.write_all(picture.as_deref().unwrap_or_default())?);
        let result: Contents = &|file| npy::write_to(file, result);
        // The result is last, so that it has not changed if the program fails.
        let all = [(&self.png, picture), (&self.out, result)].into_iter();
        let all = all.filter_map(|(path, contents)| Some((path.as_deref()?, contents)));
        files::replace(&Vec::from_iter(all))?.conclude();
        Ok(())
    }

    /// Prints the report, after the files have been saved.
    pub(crate) fn report(&self, summary: &impl serde::Serialize, text: String) {
        let text = match self.json {
            true => serde_json::to_string(summary).expect("a summary is plain data"),
            false => text,
        };
        if self
            .outputs()
            .any(|(_, path)| files::is_standard_output(path))
        {
            // The result is there, and must stay a whole file.
            let _ = writeln!(io::stderr(), "{text}");
        } else if let Err(error) = output::line(text) {
            let _ = writeln!(
                io::stderr(),
                "warning: the result is saved, but not its report: {}",
                output::describe(&error)
            );
        }
    }
}
