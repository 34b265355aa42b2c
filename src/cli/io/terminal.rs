//! Standard output, standard error and progress, the same way for every command.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use cohesim_checker::Verdict;
use cohesim_experiments::error::Error;
use cohesim_protocols::{Compiled, LoadError};
use indicatif::ProgressBar;
use itertools::Itertools;
use serde::Serialize;
use serde_json::json;

use super::log;
use super::progress::Progress;
use super::status::Status;

/// The version of every command's JSON output.
const SCHEMA: u32 = 1;

/// Replaces the control characters that a terminal would obey, since names come from users' files.
pub(super) fn sanitise(text: &dyn Display) -> String {
    let is_obeyed = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
    let sanitise_line = |line: &str| line.replace(is_obeyed, "\u{fffd}");
    text.to_string()
        .split("\r\n")
        .map(sanitise_line)
        .join("\r\n")
}

/// Prints what a command has found so far as its result, given why it was stopped.
type PartialResult = Box<dyn Fn(&Terminal, &str) -> Result<Status> + Send + Sync>;

#[derive(Clone)]
pub struct Terminal {
    /// Whether results are printed as JSON.
    pub is_json: bool,
    /// A signal or the memory limit sets this flag. Long work polls it, and ends as incomplete.
    pub interrupted: Arc<AtomicBool>,
    pub progress: Arc<Progress>,
    ending: Arc<Ending>,
}

/// What decides how a command ends if it is stopped.
#[derive(Default)]
struct Ending {
    must_finish: AtomicBool,
    has_printed: AtomicBool,
    shortage: OnceLock<String>,
    partial_result: OnceLock<PartialResult>,
}

impl Terminal {
    pub fn new(is_json: bool, verbosity: u8) -> Self {
        let progress = Arc::<Progress>::default();
        log::start(verbosity, Arc::clone(&progress));
        Self {
            is_json,
            interrupted: Arc::default(),
            progress,
            ending: Arc::default(),
        }
    }

    /// From here on the command has something to save or to print, so a signal does not abandon it.
    pub fn let_command_finish(&self) {
        self.ending.must_finish.store(true, Ordering::Relaxed);
    }

    pub(super) fn may_abandon_command(&self) -> bool {
        !self.ending.must_finish.load(Ordering::Relaxed)
    }

    pub(super) fn has_printed(&self) -> bool {
        self.ending.has_printed.load(Ordering::Relaxed)
    }

    /// From here on an interrupted command has a result, which `print` prints on any thread.
    pub fn on_interruption(
        &self,
        print: impl Fn(&Self, &str) -> Result<Status> + Send + Sync + 'static,
    ) {
        self.ending.partial_result.get_or_init(|| Box::new(print));
    }

    /// Stops the command as a signal does, because memory is short.
    pub(super) fn stop_for_memory(&self, reason: String) {
        self.ending.shortage.get_or_init(|| reason);
        self.interrupted.store(true, Ordering::Relaxed);
    }

    /// Why the command was stopped, if it was for want of memory.
    pub fn shortage(&self) -> Option<&str> {
        self.ending.shortage.get().map(String::as_str)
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
        self.ending.has_printed.store(true, Ordering::Relaxed);
        match writeln!(stdout, "{}", output.strip_suffix('\n').unwrap_or(output)) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            // After a hangup the terminal is gone, and the files must still be written.
            Err(_) if self.interrupted.load(Ordering::Relaxed) => Ok(()),
            written => written.context("cannot write to standard output"),
        }
    }

    /// Prints the result of a command that was stopped before it had one of its own.
    pub fn print_interruption(&self) -> Result<Status> {
        self.progress.clear();
        let signalled = cohesim_timing::Error::Interrupted.to_string();
        let (verdict, reason) = (Verdict::Incomplete, self.shortage().unwrap_or(&signalled));
        if let Some(print) = self.ending.partial_result.get() {
            return print(self, reason);
        }
        let json = json!({ "verdict": verdict, "reason": reason });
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

    /// A spinner, which vanishes when dropped. Off a terminal, its message is printed now and then.
    pub fn spinner(&self) -> ProgressBar {
        self.progress.spinner(None)
    }
}
