//! `--svg DIR`.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result};
use cohesim_models::Explanation;

use crate::cli::draft::{Existing, write_file};

/// A folder of SVG files, named after the tests' files.
pub struct Pictures<'a> {
    folder: &'a Path,
    names: HashSet<String>,
}

impl<'a> Pictures<'a> {
    pub fn new(folder: &'a Path) -> Result<Self> {
        std::fs::create_dir_all(folder)
            .with_context(|| format!("cannot make the folder {}", folder.display()))?;
        Ok(Self {
            folder,
            names: HashSet::new(),
        })
    }

    pub fn draw(&mut self, file: &str, explanation: &Explanation) -> Result<String> {
        let file = Path::new(file)
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        let stem = file.strip_suffix(".litmus").unwrap_or(&file);
        let mut name = format!("{stem}.svg");
        let mut copy = 1;
        while !self.names.insert(name.to_lowercase()) {
            copy += 1;
            name = format!("{stem}-{copy}.svg");
        }
        let path = self.folder.join(name);
        write_file(&path, explanation.to_svg().as_bytes(), Existing::Replace)?;
        Ok(path.display().to_string())
    }
}
