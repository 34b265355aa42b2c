//! Standard output, standard error, progress and Ctrl-C, the same way for every command.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use cohesim_protocols::LoadError;
use indicatif::{ProgressBar, ProgressFinish};
use serde::Serialize;
use tempfile::NamedTempFile;
use tracing::Level;

use super::Status;

/// The version of every command's JSON output.
const SCHEMA: u32 = 1;

pub struct Terminal {
    json: bool,
    /// Set by Ctrl-C; long work watches it and ends as incomplete.
    pub interrupted: Arc<AtomicBool>,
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
                .init();
        }
        let interrupted = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&interrupted);
        // If no handler can be set, Ctrl-C still ends the process.
        let _ = ctrlc::set_handler(move || {
            if flag.swap(true, Ordering::Relaxed) {
                std::process::exit(Status::Incomplete as i32);
            }
        });
        Self { json, interrupted }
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
            text.to_string()
        };
        match writeln!(
            io::stdout().lock(),
            "{}",
            output.strip_suffix('\n').unwrap_or(&output)
        ) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.context("cannot write to standard output"),
        }
    }

    /// Prints a warning or a remark on standard error.
    pub fn note(&self, text: impl Display) {
        let _ = writeln!(io::stderr(), "{text}");
    }

    pub fn error(&self, error: &anyhow::Error) {
        match error.downcast_ref() {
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
        spinner
    }
}

/// Whether [`write_file`] may replace a file.
#[derive(Clone, Copy)]
pub enum Existing {
    Replace,
    Keep,
}

/// Writes a file whole or not at all.
pub fn write_file(path: &Path, contents: &[u8], existing: Existing) -> Result<()> {
    let mut draft = Draft::new(path)?;
    let written = draft.file().write_all(contents);
    written.with_context(|| unwritable(path))?;
    draft.keep(existing)
}

fn unwritable(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// A file that takes its name only when it is whole, and vanishes if it is dropped before.
pub struct Draft<'a> {
    path: &'a Path,
    file: NamedTempFile,
}

impl<'a> Draft<'a> {
    pub fn new(path: &'a Path) -> Result<Self> {
        let folder = path.parent().unwrap_or(Path::new("."));
        let file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path));
        let file = file.with_context(|| unwritable(path))?;
        Ok(Self { path, file })
    }

    pub fn file(&mut self) -> &mut File {
        self.file.as_file_mut()
    }

    /// Where it lies until it is kept.
    pub fn place(&self) -> &Path {
        self.file.path()
    }

    pub fn keep(self, existing: Existing) -> Result<()> {
        let kept = match existing {
            Existing::Replace => self.file.persist(self.path),
            Existing::Keep => self.file.persist_noclobber(self.path),
        };
        let kept = kept.map(drop).map_err(io::Error::from);
        kept.with_context(|| unwritable(self.path))
    }
}
