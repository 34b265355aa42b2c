//! The commands, and the dispatch among them. Each is a module with its `Args` and its `run`.

mod check;
mod checking;
mod compare;
mod completions;
mod explore;
mod export;
mod generate;
mod help;
mod list;
mod litmus;
mod measurements;
mod mutate;
mod new;
mod sim;
mod stress;
mod timing;
mod trace;
mod tune;
mod validate;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;
use crate::cli::io::watchdog;

/// Write a multi-GPU coherence protocol once, model-check it, and time it.
#[derive(Parser)]
#[command(
    name = "cohesim",
    version,
    after_help = "Exit status: 0 holds or done, 1 violation, 2 bad input, 3 incomplete."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON object on standard output
    #[arg(long, global = true)]
    json: bool,
    /// Log to standard error; repeat for more
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    verbose: u8,
}

#[derive(Subcommand)]
enum Command {
    /// List the built-in protocols, systems and workloads
    List,
    /// Model-check a protocol against every program at once
    Check(check::Args),
    /// List the single edits of a protocol that no check catches
    Mutate(mutate::Args),
    /// Time one workload with a checked protocol
    Sim(sim::Args),
    /// Check protocols, time them side by side, and print a table
    Compare(compare::Args),
    /// Summarise, filter, convert or repeat the latency trace of a run
    Trace(trace::Args),
    /// Find the transformations and settings under which a workload runs fastest
    Tune(tune::Args),
    /// Time systems beside measurements of what they model
    Validate(validate::Args),
    /// Turn the times that were measured on a GPU into a measurements file, for `validate`
    Measurements(measurements::Args),
    /// Start a protocol of your own from an existing one
    New(new::Args),
    /// Judge litmus tests under a memory model, or run them on a protocol
    Litmus(litmus::Args),
    /// Run random programs on a protocol, and shrink a failure to a litmus test
    Stress(stress::Args),
    /// Build litmus tests from cycles of relations
    Generate(generate::Args),
    /// Write a protocol in another form
    Export(export::Args),
    /// Step through a protocol in a browser
    Explore(explore::Args),
    /// Print a script that completes commands and flags in a shell
    Completions(completions::Args),
}

fn command() -> clap::Command {
    Cli::command().mut_subcommands(help::with_examples)
}

pub fn main() -> ExitCode {
    let cli = Cli::from_arg_matches(&command().get_matches()).unwrap_or_else(|error| error.exit());
    let terminal = Terminal::new(cli.json, cli.verbose);
    cohesim_checker::raise_descriptor_limit();
    #[cfg(target_os = "linux")]
    if let Some(code) = crate::cli::io::supervisor::supervise(&terminal) {
        return code;
    }
    watchdog::start(&terminal);
    let result = match cli.command {
        Command::Completions(args) => completions::run(&args, command(), &terminal),
        Command::List => list::run(&terminal),
        Command::Check(args) => check::run(&args, &terminal),
        Command::Sim(args) => sim::run(&args, &terminal),
        Command::Compare(args) => compare::run(&args, &terminal),
        Command::Trace(args) => trace::run(&args, &terminal),
        Command::Tune(args) => tune::run(&args, &terminal),
        Command::Validate(args) => validate::run(&args, &terminal),
        Command::Measurements(args) => measurements::run(&args, &terminal),
        Command::Mutate(args) => mutate::run(&args, &terminal),
        Command::New(args) => new::run(&args, &terminal),
        Command::Litmus(args) => litmus::run(&args, &terminal),
        Command::Stress(args) => stress::run(&args, &terminal),
        Command::Generate(args) => generate::run(&args, &terminal),
        Command::Explore(args) => explore::run(&args, &terminal),
        Command::Export(args) => export::run(&args, &terminal),
    };
    let result = match result {
        Err(error) if timing::is_interruption(&error) => terminal.print_interruption(),
        result => result.or_else(anyhow::Error::downcast::<Status>),
    };
    let status = result.unwrap_or_else(|error| {
        terminal.print_error(&error);
        Status::BadInput
    });
    ExitCode::from(status as u8)
}

#[cfg(test)]
mod tests {
    use super::command;

    #[test]
    fn every_command_has_examples_that_parse() {
        for subcommand in command().get_subcommands() {
            let help = subcommand.get_after_help().unwrap().to_string();
            let examples = Vec::from_iter(help.lines().filter(|it| it.starts_with("  cohesim ")));
            assert!(!examples.is_empty(), "{}", subcommand.get_name());
            for example in examples {
                let words = example.split_whitespace().take_while(|&word| word != ">");
                command().try_get_matches_from(words).expect(example);
            }
        }
    }
}
