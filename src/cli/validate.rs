//! `cohesim validate`.

use anyhow::{Context, Result, ensure};
use cohesim_protocols::Protocol;
use cohesim_reports::Measurements;
use cohesim_timing::{Simulation, System};
use itertools::Itertools;

use super::checking::certified_or_told;
use super::terminal::Terminal;
use super::timing::watched;
use super::{Status, interrupt};

#[derive(clap::Args)]
pub struct Args {
    /// Built-in systems [default: all that have measurements]
    systems: Vec<String>,
    /// Only the rows whose workload and settings contain this
    #[arg(
        long,
        value_name = "TEXT",
        default_value = "",
        hide_default_value = true
    )]
    only: String,
}

pub fn run(args: &Args, terminal: &Terminal) -> Result<Status> {
    let mut names: Vec<_> = args.systems.iter().map(String::as_str).collect();
    if names.is_empty() {
        names = Measurements::systems().collect::<Vec<&str>>();
    }
    // Its runs are small, and have temporary traces of their own to remove.
    interrupt::await_command();
    let mut validations = Vec::new();
    for name in names {
        let mut measurements = Measurements::of(name).with_context(|| {
            let known = Measurements::systems().join(", ");
            format!("there are no measurements of `{name}`; choose from {known}")
        })?;
        if !measurements.keep_only(&args.only) {
            continue;
        }
        let system = System::open(name)?;
        let certified =
            match certified_or_told(&Protocol::load(system.default_protocol())?, terminal)? {
                Ok(certified) => certified,
                Err(status) => return Ok(status),
            };
        let simulation = Simulation::new(&certified, &system)?;
        validations.push(watched("timing", terminal, |options| {
            measurements.validate(&simulation, options)
        })?);
    }
    ensure!(
        !validations.is_empty(),
        "--only {}: no row has this text",
        args.only
    );
    let json = serde_json::json!({ "systems": validations });
    terminal.result(&json, validations.iter().join("\n"))?;
    Ok(if validations.iter().all(|it| it.passed) {
        Status::Done
    } else {
        Status::Violation
    })
}
