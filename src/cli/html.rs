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
    #[arg(long = "html", id = "html", value_name = "FILE", value_parser = output::file)]
    pub path: Option<PathBuf>,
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
