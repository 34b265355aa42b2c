//! `cohesim export`.

use std::path::PathBuf;

use anyhow::Result;

use super::Status;
use super::settings::Settings;
use super::terminal::Terminal;

#[derive(clap::Args)]
pub struct Args {
    /// A built-in name or a .coh file
    protocol: PathBuf,
    /// What to write on standard output
    #[arg(long, value_name = "FORM", ignore_case = true)]
    to: Form,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Form {
    /// One .coh file that stands alone, with what it extends written in
    Source,
}

pub fn run(args: &Args, terminal: &Terminal) -> Result<Status> {
    let (source, protocol) = args.settings.open(&args.protocol, terminal)?;
    let text = match args.to {
        Form::Source => source.with_parameters(&protocol),
    };
    terminal.result(
        &serde_json::json!({ "protocol": protocol.name, "text": text }),
        &text,
    )?;
    Ok(Status::Done)
}
