//! Standard output, standard error and progress, the same way for every command.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use cohesim_checker::Verdict;
use cohesim_experiments::error::Error;
use cohesim_protocols::{Compiled, LoadError};
use indicatif::{ProgressBar, ProgressFinish, WeakProgressBar};
use itertools::Itertools;
use serde::Serialize;
use serde_json::json;
use tracing::Level;

use super::status::Status;

/// The version of every command's JSON output.
const SCHEMA: u32 = 1;

/// Replaces the control characters that a terminal would obey, since names come from users' files.
fn sanitise(text: &dyn Display) -> String {
    let is_obeyed = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
    let sanitise_line = |line: &str| line.replace(is_obeyed, "\u{fffd}");
    text.to_string()
        .split("\r\n")
        .map(sanitise_line)
        .join("\r\n")
}

#[derive(Clone)]
pub struct Terminal {
    /// Whether results are printed as JSON.
    pub is_json: bool,
    /// Ctrl-C sets this flag. Long work polls it, and ends as incomplete.
    pub interrupted: Arc<AtomicBool>,
    must_finish: Arc<AtomicBool>,
    latest_spinner: Arc<Mutex<WeakProgressBar>>,
}

impl Terminal {
    pub fn new(is_json: bool, verbosity: u8) -> Self {
        if verbosity > 0 {
            tracing_subscriber::fmt()
                .with_max_level(if verbosity == 1 {
                    Level::INFO
                } else {
                    Level::DEBUG
                })
                .with_target(false)
                .with_writer(io::stderr)
                // The logger would panic on reporting to a closed standard error that it is closed.
                .log_internal_errors(false)
                .init();
        }
        Self {
            is_json,
            interrupted: Arc::default(),
            must_finish: Arc::default(),
            latest_spinner: Arc::default(),
        }
    }

    /// From here on the command has something to save or to print, so only a second Ctrl-C abandons it.
    pub fn let_command_finish(&self) {
        self.must_finish.store(true, Ordering::Relaxed);
    }

    pub(super) fn may_abandon_command(&self) -> bool {
        !self.must_finish.load(Ordering::Relaxed)
    }

    /// Prints a command's result: the fields of `json` under `--json`, and `text` otherwise.
    pub fn print(&self, json: &impl Serialize, text: &dyn Display) -> Result<()> {
        #[derive(Serialize)]
        struct Versioned<T> {
            schema: u32,
            #[serde(flatten)]
            fields: T,
        }
        let (schema, fields) = (SCHEMA, json);
        self.write_stdout(&match self.is_json {
            true => serde_json::to_string_pretty(&Versioned { schema, fields })?,
            false => sanitise(text),
        })
    }

    fn write_stdout(&self, output: &str) -> Result<()> {
        let mut stdout = io::stdout().lock();
        self.let_command_finish();
        match writeln!(stdout, "{}", output.strip_suffix('\n').unwrap_or(output)) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.context("cannot write to standard output"),
        }
    }

    /// Prints the result of a command that Ctrl-C has stopped before it had one of its own.
    pub fn print_interruption(&self) -> Result<Status> {
        if let Some(spinner) = self.latest_spinner.lock().ok().and_then(|it| it.upgrade()) {
            spinner.finish_and_clear();
        }
        let (verdict, reason) = (Verdict::Incomplete, cohesim_timing::Error::Interrupted);
        let json = json!({ "verdict": verdict, "reason": reason.to_string() });
        self.print(&json, &format!("{verdict}: {reason}"))?;
        Ok(verdict.into())
    }

    /// Prints a warning or a remark on standard error.
    pub fn note(&self, text: &dyn Display) {
        let _ = writeln!(io::stderr(), "{}", sanitise(text));
    }

    pub fn print_warnings(&self, compiled: &Compiled) {
        for warning in &compiled.warnings {
            self.note(&format!("{warning}\n"));
        }
    }

    pub fn print_error(&self, error: &anyhow::Error) {
        let load_error = match error.downcast_ref() {
            Some(Error::Protocol(cause)) => Some(cause),
            _ => error.downcast_ref(),
        };
        match load_error {
            // The compiler's diagnostics begin with their own "error:".
            Some(diagnostics @ LoadError::Invalid(_)) => self.note(diagnostics),
            _ => self.note(&format!("error: {error:#}")),
        }
        if self.is_json {
            let _ = self.print(&json!({ "error": format!("{error:#}") }), &"");
        }
    }

    /// A spinner that shows only on a terminal, and vanishes when dropped.
    pub fn spinner(&self) -> ProgressBar {
        let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        if !spinner.is_hidden() {
            spinner.enable_steady_tick(Duration::from_millis(100));
        }
        if let Ok(mut latest) = self.latest_spinner.lock() {
            *latest = spinner.downgrade();
        }
        spinner
    }
}
