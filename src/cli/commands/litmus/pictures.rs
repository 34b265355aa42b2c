//! `--svg DIR`: a picture of each explanation.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use cohesim_models::Explanations;

use crate::cli::io::atomic_file::{Existing, create_folder, write_file};

/// A folder of SVG files, named after the tests' files.
pub struct Pictures<'a> {
    folder: &'a Path,
    /// The names that are taken, in lower case, since some file systems ignore case.
    names: HashSet<String>,
}

impl<'a> Pictures<'a> {
    pub fn new(folder: &'a Path) -> Result<Self> {
        create_folder(folder)?;
        let names = HashSet::new();
        Ok(Self { folder, names })
    }

    /// Writes a picture of each explanation of the test in `test_file`, and gives their paths.
    pub fn draw(&mut self, test_file: &Path, explanations: &Explanations) -> Result<Vec<String>> {
        let file = test_file.file_name().unwrap_or_default().to_string_lossy();
        let (stem, mut paths) = (file.strip_suffix(".litmus").unwrap_or(&file), Vec::new());
        for explanation in &explanations.found {
            let (mut name, mut copy) = (format!("{stem}.svg"), 1);
            while !self.names.insert(name.to_lowercase()) {
                copy += 1;
                name = format!("{stem}-{copy}.svg");
            }
            let path = self.folder.join(name);
            write_file(&path, explanation.to_svg().as_bytes(), Existing::Replace)?;
            paths.push(path.display().to_string());
        }
        Ok(paths)
    }
}
