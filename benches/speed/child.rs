//! Running a child process, and measuring its CPU time and peak memory with `wait4`.

use std::io::{ErrorKind, read_to_string};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use wait4::Wait4;

use crate::missing::Missing;

/// What a child process printed, and what it cost.
pub struct Run {
    pub output: String,
    /// User and system time.
    pub seconds: f64,
    /// Peak resident memory.
    pub bytes: f64,
}

impl Run {
    pub fn json(&self) -> Result<Value> {
        Ok(serde_json::from_str(&self.output)?)
    }

    pub fn number(&self, field: &str) -> Result<f64> {
        self.json()?[field]
            .as_f64()
            .with_context(|| format!("the output has no `{field}`"))
    }
}

/// Runs `command` to its end, which must be a success.
pub fn run(command: &mut Command) -> Result<Run> {
    run_to_status(command, &[0])
}

/// Runs `command` to its end, which must have one of these statuses.
pub fn run_to_status(command: &mut Command, statuses: &[i32]) -> Result<Run> {
    let mut child = match command.stdout(Stdio::piped()).spawn() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            Err(Missing(format!("`{}`", command.get_program().display())))?
        }
        spawned => spawned?,
    };
    let output = read_to_string(child.stdout.take().context("no pipe")?)?;
    let ended = child.wait4()?;
    ensure!(
        ended.status.code().is_some_and(|it| statuses.contains(&it)),
        "{command:?} ended with {}",
        ended.status
    );
    Ok(Run {
        output,
        seconds: (ended.rusage.utime + ended.rusage.stime).as_secs_f64(),
        bytes: ended.rusage.maxrss as f64,
    })
}

/// The `cohesim` command with these arguments, which keeps its certificates in `folder`.
pub fn cohesim(folder: &Path, arguments: &str) -> Command {
    cohesim_at(Path::new(env!("CARGO_BIN_EXE_cohesim")), folder, arguments)
}

/// The same for another build of `cohesim`.
pub fn cohesim_at(binary: &Path, folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(binary);
    command
        .env("COHESIM_CACHE", folder)
        .args(arguments.split_whitespace());
    command
}
