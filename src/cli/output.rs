//! The names of the files that a command is asked to write.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

/// The extensions of what users write or record, and give to a command.
const INPUTS: [&str; 5] = ["coh", "toml", "macros", "litmus", "trace"];

/// Parses the name of an output, so that a slip is refused before the work and not after it.
pub fn file(text: &str) -> Result<PathBuf> {
    file_of_kind(text, "")
}

/// The same for an output that is later an input, and so may replace a file with this extension.
pub fn file_of_kind(text: &str, own_extension: &str) -> Result<PathBuf> {
    let path = PathBuf::from(text);
    ensure!(!text.is_empty(), "name a file");
    let is_folder = path.is_dir() || text.ends_with(std::path::is_separator);
    ensure!(!is_folder, "it is a folder; name a file");
    ensure!(
        path.is_file() || !path.exists(),
        "it is a device or a pipe, which cannot be replaced; name a file"
    );
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty());
    ensure!(
        folder.is_none_or(|it| it.is_dir()),
        "its folder does not exist; make that first"
    );
    // In `--junit *.litmus`, the flag takes the first test for its own file.
    let is_input = |path: &Path| {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        extension != own_extension && INPUTS.iter().any(|&it| extension == it)
    };
    ensure!(
        !(path.canonicalize()).is_ok_and(|target| is_input(&path) || is_input(&target)),
        "the output would replace that file; give it a name of its own"
    );
    Ok(path)
}

/// Refuses outputs that would replace an input or each other.
pub fn keep_apart(
    outputs: &[&Option<PathBuf>],
    inputs: impl IntoIterator<Item = PathBuf>,
) -> Result<()> {
    let real = |path: &Path| {
        let folder = || {
            Some(
                path.with_file_name(".")
                    .canonicalize()
                    .ok()?
                    .join(path.file_name()?),
            )
        };
        path.canonicalize().ok().or_else(folder)
    };
    let mut taken: Vec<_> = inputs
        .into_iter()
        .flat_map(|it| it.canonicalize())
        .collect();
    for path in outputs.iter().copied().flatten() {
        ensure!(
            real(path).is_none_or(|it| !taken.contains(&it)),
            "{} is also an input or another output of this command; name another file",
            path.display()
        );
        taken.extend(real(path));
    }
    Ok(())
}
