//! `cohesim validate`.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};
use cohesim_experiments::validation::Measurements;
use cohesim_protocols::Protocol;
use cohesim_timing::System;
use itertools::Itertools;

use super::checking::admit_or_exit;
use super::timing::with_progress;
use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;

#[derive(clap::Args)]
pub struct Args {
    /// Built-in systems, or with --measurements also system files [default: all that have measurements]
    systems: Vec<String>,
    /// Hold the systems to this measurements file, or to those of this built-in system
    #[arg(long, value_name = "FILE", requires = "systems")]
    measurements: Option<PathBuf>,
    /// Only the rows whose workload, settings or group contain this
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,
}

/// The rows that have been timed, and how many there are in all.
struct Timing(Arc<AtomicUsize>, usize);

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let finished = self.0.load(Ordering::Relaxed);
        write!(f, "timing, {finished} of {} rows done", self.1)
    }
}

pub fn run(args: &Args, terminal: &Terminal) -> Result<Status> {
    let (known, only) = (
        Measurements::systems().collect_vec(),
        args.only.as_deref().unwrap_or(""),
    );
    let names = match &args.systems[..] {
        [] => known.clone(),
        names => names.iter().map(String::as_str).collect(),
    };
    // The runs stop soon after a signal, and have temporary traces of their own to remove.
    terminal.let_command_finish();
    let mut validations = Vec::new();
    for name in names {
        let mut measurements = match &args.measurements {
            Some(path) => Measurements::open(path)?,
            None => Measurements::of(name).with_context(|| {
                let known = known.join(", ");
                format!(
                    "there are no measurements of `{name}`; choose from {known}, or give \
                     --measurements FILE"
                )
            })?,
        };
        if !measurements.keep_only(only) {
            continue;
        }
        let system = System::open(name)?;
        let admitted = admit_or_exit(&Protocol::load(system.default_protocol())?, true, terminal)?;
        let simulation = admitted.on(&system)?;
        let finished = Arc::new(AtomicUsize::new(0));
        let activity = Timing(Arc::clone(&finished), measurements.row_count());
        validations.push(with_progress(activity, terminal, |options| {
            measurements.validate(&simulation, &finished, options)
        })?);
    }
    ensure!(
        !validations.is_empty(),
        "--only {only}: no row has this text"
    );
    let json = serde_json::json!({ "systems": validations });
    terminal.print(&json, &validations.iter().join("\n"))?;
    Ok(Status::Violation.unless(validations.iter().all(|it| it.passed)))
}
