//! `cohesim mutate`.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use cohesim_checker::Verdict;

use super::checking::{Resources, watched};
use super::settings::Settings;
use super::shape::ShapeArgs;
use super::terminal::Terminal;
use super::{Status, interrupt};

#[derive(clap::Args)]
pub struct Args {
    /// A built-in name or a .coh file
    protocol: PathBuf,
    /// Leave out what the protocol inherits through `extends`
    #[arg(long)]
    own: bool,
    #[command(flatten)]
    resources: Resources,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    shape: ShapeArgs,
}

pub fn run(args: &Args, terminal: &Terminal) -> Result<Status> {
    let (source, protocol) = args.settings.open(&args.protocol, terminal)?;
    let (mut options, spinner) = watched(&protocol, terminal);
    options.shape = args.shape.shape();
    args.resources.apply(&mut options);
    let unedited = cohesim_checker::check(&protocol, &options)?;
    if unedited.verdict != Verdict::Holds {
        spinner.finish_and_clear();
        terminal.note("Edits tell nothing until the protocol itself holds.");
        terminal.result(&unedited, &unedited)?;
        return Ok(unedited.verdict.into());
    }
    let mut mutants = source.mutants(&protocol);
    mutants.retain(|mutant| !args.own || mutant.origin.file == source.file());
    interrupt::await_command();
    let done = AtomicUsize::new(1);
    let found = cohesim_checker::mutate(&mutants, &options, || {
        spinner.set_message(format!(
            "{} of {} edits checked",
            done.fetch_add(1, Ordering::Relaxed),
            mutants.len()
        ));
    })?;
    spinner.finish_and_clear();
    terminal.result(&found, &found)?;
    Ok(if found.incomplete == 0 {
        Status::Done
    } else {
        Status::Incomplete
    })
}
