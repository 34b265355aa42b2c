//! `cohesim mutate`.

use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use cohesim_checker::Verdict;

use super::checking::{print_report, search_options};
use crate::cli::args::resources::ResourceArgs;
use crate::cli::args::settings::ProtocolArgs;
use crate::cli::args::shape::ShapeArgs;
use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;

#[derive(clap::Args)]
pub struct Args {
    /// Leave out what the protocol inherits through `extends`
    #[arg(long)]
    own: bool,
    /// Give each edit a quick check, which lets more survive
    #[arg(long)]
    quick: bool,
    #[command(flatten)]
    resources: ResourceArgs,
    #[command(flatten)]
    protocol: ProtocolArgs,
    #[command(flatten)]
    shape: ShapeArgs,
}

pub fn run(args: &Args, terminal: &Terminal) -> Result<Status> {
    let (source, protocol) = args.protocol.open(terminal)?;
    let (mut options, spinner) = search_options(&protocol, terminal);
    options.shape = args.shape.shape();
    options.quick = args.quick;
    args.resources.apply(&mut options);
    let unedited = cohesim_checker::check(&protocol, &options)?;
    if unedited.verdict != Verdict::Holds {
        spinner.finish_and_clear();
        terminal.note(&"Edits tell nothing until the protocol itself holds.");
        return print_report(&unedited, terminal);
    }
    let mut mutants = source.mutants(&protocol);
    mutants.retain(|mutant| !args.own || mutant.origin.file == source.file());
    terminal.let_command_finish();
    let done = AtomicUsize::new(1);
    let report = cohesim_checker::mutate(&mutants, &options, || {
        spinner.set_message(format!(
            "{} of {} edits checked",
            done.fetch_add(1, Ordering::Relaxed),
            mutants.len()
        ));
    })?;
    spinner.finish_and_clear();
    terminal.print(&report, &report)?;
    Ok(Status::Incomplete.unless(report.incomplete == 0))
}
