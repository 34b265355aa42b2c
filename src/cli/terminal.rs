//! Standard output, standard error and progress, the same way for every command.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use cohesim_protocols::{Compiled, LoadError};
use cohesim_reports::Error;
use indicatif::{ProgressBar, ProgressFinish, WeakProgressBar};
use itertools::Itertools;
use serde::Serialize;
use tracing::Level;

use super::{Status, interrupt};

/// The version of every command's JSON output.
const SCHEMA: u32 = 1;

/// Names come from users' files, and may hold characters that a terminal would obey.
fn harmless(text: impl Display) -> String {
    let is_obeyed = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
    let text = text.to_string();
    let lines = text.split("\r\n");
    lines
        .map(|it| it.replace(is_obeyed, "\u{fffd}"))
        .join("\r\n")
}

#[derive(Clone)]
pub struct Terminal {
    json: bool,
    /// Set by Ctrl-C; long work watches it and ends as incomplete.
    pub interrupted: Arc<AtomicBool>,
    latest_spinner: Arc<Mutex<WeakProgressBar>>,
}

impl Terminal {
    pub fn new(json: bool, verbosity: u8) -> Self {
        if verbosity > 0 {
            let level = if verbosity == 1 {
                Level::INFO
            } else {
                Level::DEBUG
            };
            tracing_subscriber::fmt()
                .with_max_level(level)
                .with_target(false)
                .with_writer(io::stderr)
                // It would panic on telling a closed standard error that it is closed.
                .log_internal_errors(false)
                .init();
        }
        Self {
            json,
            interrupted: Arc::default(),
            latest_spinner: Arc::default(),
        }
    }

    pub fn is_json(&self) -> bool {
        self.json
    }

    /// Prints a command's result: the fields of `json` under `--json`, and `text` otherwise.
    pub fn result(&self, json: &impl Serialize, text: impl Display) -> Result<()> {
        #[derive(Serialize)]
        struct Versioned<T> {
            schema: u32,
            #[serde(flatten)]
            fields: T,
        }
        let output = if self.json {
            serde_json::to_string_pretty(&Versioned {
                schema: SCHEMA,
                fields: json,
            })?
        } else {
            harmless(text)
        };
        let mut stdout = io::stdout().lock();
        interrupt::await_command();
        match writeln!(stdout, "{}", output.strip_suffix('\n').unwrap_or(&output)) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.context("cannot write to standard output"),
        }
    }

    /// Prints the result of a command that Ctrl-C has left with nothing to tell.
    pub fn interruption(&self) -> Result<Status> {
        if let Some(spinner) = self.latest_spinner.lock().ok().and_then(|it| it.upgrade()) {
            spinner.finish_and_clear();
        }
        let reason = cohesim_timing::Error::Interrupted.to_string();
        let json = serde_json::json!({ "verdict": "incomplete", "reason": reason });
        self.result(&json, format_args!("incomplete: {reason}"))?;
        Ok(Status::Incomplete)
    }

    /// Prints a warning or a remark on standard error.
    pub fn note(&self, text: impl Display) {
        let _ = writeln!(io::stderr(), "{}", harmless(text));
    }

    pub fn warn_of(&self, compiled: &Compiled) {
        for warning in &compiled.warnings {
            self.note(format_args!("{warning}\n"));
        }
    }

    pub fn error(&self, error: &anyhow::Error) {
        let of_protocol = match error.downcast_ref() {
            Some(Error::Protocol(cause)) => Some(cause),
            _ => error.downcast_ref(),
        };
        match of_protocol {
            Some(diagnostics @ LoadError::Invalid(_)) => self.note(diagnostics),
            _ => self.note(format_args!("error: {error:#}")),
        }
        if self.json {
            let _ = self.result(&serde_json::json!({ "error": format!("{error:#}") }), "");
        }
    }

    /// A spinner that shows only on a terminal, and vanishes when dropped.
    pub fn progress(&self) -> ProgressBar {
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
