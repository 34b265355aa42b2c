//! `cohesim completions`.

use anyhow::Result;
use clap_complete::Shell;

use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;

#[derive(clap::Args)]
pub struct Args {
    /// The shell that is to read the script
    shell: Shell,
}

pub fn run(args: &Args, mut command: clap::Command, terminal: &Terminal) -> Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "cohesim", &mut script);
    let script = String::from_utf8(script)?;
    terminal.print(&serde_json::json!({ "script": script }), &script)?;
    Ok(Status::Done)
}
