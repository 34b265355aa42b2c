//! `cohesim completions`.

use anyhow::Result;
use clap_complete::Shell;

use super::Status;
use super::terminal::Terminal;

#[derive(clap::Args)]
pub struct Args {
    /// The shell that is to read the script
    shell: Shell,
}

pub fn run(args: &Args, terminal: &Terminal) -> Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut super::command(), "cohesim", &mut script);
    let script = String::from_utf8(script)?;
    terminal.result(&serde_json::json!({ "script": script }), &script)?;
    Ok(Status::Done)
}
