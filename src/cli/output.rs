//! The names of the files that a command is asked to write.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

/// Parses the name of an output, so that a slip is refused before the work and not after it.
pub fn file(text: &str) -> Result<PathBuf> {
    let path = PathBuf::from(text);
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
    Ok(path)
}

/// As [`file`], but a slip such as `--html mine.coh` must not replace what a user wrote.
pub fn report(text: &str) -> Result<PathBuf> {
    const INPUTS: [&str; 5] = ["coh", "toml", "trace", "litmus", "macros"];
    let path = file(text)?;
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    ensure!(
        !path.exists() || !INPUTS.iter().any(|&it| extension == it),
        "the report would replace that file; give it a name of its own"
    );
    Ok(path)
}

/// Refuses outputs that would replace an input or each other.
pub fn keep_apart(outputs: &[&Option<PathBuf>], inputs: &[PathBuf]) -> Result<()> {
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
    let mut taken: Vec<_> = inputs.iter().flat_map(|it| it.canonicalize()).collect();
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
