//! `--html FILE`: a result as one web page.

use std::path::PathBuf;

use anyhow::Result;
use cohesim_checker::Report;
use cohesim_protocols::Protocol;
use cohesim_reports::check_to_html;

use super::draft::{Existing, write_file};
use super::output;

#[derive(clap::Args)]
pub struct Html {
    /// Also write a report to this file, as one page that works offline
    #[arg(long = "html", id = "html", value_name = "FILE", value_parser = page)]
    pub path: Option<PathBuf>,
}

/// A slip such as `--html mine.coh` must not replace what a user wrote.
fn page(text: &str) -> Result<PathBuf> {
    let path = output::file(text)?;
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    anyhow::ensure!(
        !path.exists() || !["coh", "toml", "trace"].iter().any(|&it| extension == it),
        "the page would replace that file; give it a name of its own, such as report.html"
    );
    Ok(path)
}

impl Html {
    pub fn write(&self, page: impl FnOnce() -> String) -> Result<()> {
        match &self.path {
            Some(path) => write_file(path, page().as_bytes(), Existing::Replace),
            None => Ok(()),
        }
    }

    pub fn write_check(&self, protocol: &Protocol, report: &Report) -> Result<()> {
        self.write(|| check_to_html(protocol, report))
    }
}
