//! The flags that name output files, and the checks that keep an output from replacing an input.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

/// The extensions of what users write or record, and give to a command.
const INPUT_EXTENSIONS: [&str; 5] = ["coh", "toml", "macros", "litmus", "trace"];

#[derive(clap::Args)]
pub struct HtmlArgs {
    /// Also write a report to this file, as one page that works offline
    #[arg(long = "html", id = "html", value_name = "FILE", value_parser = file)]
    pub path: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct SvgArgs {
    /// Also write each chart of the report to this folder, as an SVG file
    #[arg(long = "svg", id = "svg", value_name = "DIR", value_parser = folder)]
    pub folder: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct JunitArgs {
    /// Also write the results to this file as JUnit XML
    #[arg(long = "junit", id = "junit", value_name = "FILE", value_parser = file)]
    pub path: Option<PathBuf>,
}

/// Parses the name of an output, so that a mistake is refused before the work and not after it.
pub fn file(text: &str) -> Result<PathBuf> {
    file_of_kind(text, "")
}

/// As [`file`], for an output that is later an input, and so may replace a file with this extension.
pub fn file_of_kind(text: &str, own_extension: &str) -> Result<PathBuf> {
    let path = PathBuf::from(text);
    ensure!(!text.is_empty(), "name a file");
    let is_folder = path.is_dir() || text.ends_with(std::path::is_separator);
    ensure!(!is_folder, "it is a folder; name a file");
    ensure!(
        path.is_file() || !path.exists(),
        "it is a device or a pipe, which cannot be replaced; name a file"
    );
    let folder = path.parent().filter(|it| !it.as_os_str().is_empty());
    ensure!(
        folder.is_none_or(|it| it.is_dir()),
        "its folder does not exist; make that first"
    );
    // In `--junit *.litmus`, the flag takes the first test for its own file.
    let is_input = |path: &Path| {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        extension != own_extension && INPUT_EXTENSIONS.iter().any(|&it| extension == it)
    };
    ensure!(
        !(path.canonicalize()).is_ok_and(|target| is_input(&path) || is_input(&target)),
        "the output would replace that file; give it a name of its own"
    );
    Ok(path)
}

/// As [`file`], for a folder, which is made if it does not exist.
fn folder(text: &str) -> Result<PathBuf> {
    let path = PathBuf::from(text);
    ensure!(!text.is_empty(), "name a folder");
    if let Some(file) = path
        .ancestors()
        .find(|it| it.exists())
        .filter(|it| !it.is_dir())
    {
        bail!("{} is a file; name a folder", file.display());
    }
    Ok(path)
}

/// Refuses outputs that would replace an input or each other.
pub fn require_distinct(outputs: &[&Option<PathBuf>], inputs: Vec<PathBuf>) -> Result<()> {
    // A file that does not exist yet is resolved by way of its folder.
    let resolve = |path: &Path| {
        let folder = path.with_file_name(".").canonicalize().ok();
        (path.canonicalize().ok()).or_else(|| Some(folder?.join(path.file_name()?)))
    };
    let mut taken = Vec::from_iter(inputs.iter().flat_map(|it| it.canonicalize()));
    for path in outputs.iter().copied().flatten() {
        ensure!(
            resolve(path).is_none_or(|it| !taken.contains(&it)),
            "{} is also an input or another output of this command; name another file",
            path.display()
        );
        taken.extend(resolve(path));
    }
    Ok(())
}
