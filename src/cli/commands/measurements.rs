//! `cohesim measurements`.

use std::path::PathBuf;

use anyhow::Result;
use cohesim_experiments::validation::Measurements;

use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;

#[derive(clap::Args)]
pub struct Args {
    /// The CSV that the programs in simulator-bridge/experiments/cuda printed
    times: PathBuf,
}

pub fn run(args: &Args, terminal: &Terminal) -> Result<Status> {
    let text = Measurements::import(&args.times)?.to_string();
    terminal.print(&serde_json::json!({ "text": text }), &text)?;
    Ok(Status::Done)
}
