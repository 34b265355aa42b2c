//! The command line, end to end.

mod certificates;
mod check;
mod checkpoints;
mod compare;
mod explanations;
mod exports;
mod interventions;
mod kernels;
mod library;
mod litmus;
mod noise;
mod outputs;
mod pages;
mod processes;
mod protocol_runs;
mod recorded_programs;
mod release;
mod revisions;
mod set_up;
mod shards;
#[cfg(unix)]
mod shared_machines;
mod sim;
mod support;
mod traces;
mod transactions;
mod tune;
#[cfg(unix)]
mod tutorial;
mod unified_memory;
mod validation;

use std::time::Duration;

use assert_cmd::Command;
use serde_json::Value;

/// The certificates that the tests of one build share.
const CACHE: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/certificates");

/// The home of the tests' processes, so that the user's own gets no secret.
const HOME: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/home");

/// Splits a command line that has no quoted words.
fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

/// The binary, with these arguments.
fn cohesim(args: &[&str]) -> Command {
    let mut command = assert_cmd::cargo_bin_cmd!("cohesim");
    command.env("COHESIM_CACHE", CACHE);
    command.args(args).timeout(Duration::from_secs(240));
    command
}

/// Runs with `--json`, and checks the exit status and the schema.
fn json(args: &[&str], status: i32) -> Value {
    let run = cohesim(args).arg("--json").assert().code(status);
    let value: Value = serde_json::from_slice(&run.get_output().stdout).unwrap();
    assert_eq!(value["schema"], 1);
    value
}

/// Standard output, after checking the exit status.
fn text(args: &[&str], status: i32) -> String {
    let run = cohesim(args).assert().code(status);
    String::from_utf8(run.get_output().stdout.clone()).unwrap()
}

/// Standard error, after checking that the input was refused.
fn refusal(args: &[&str]) -> String {
    String::from_utf8(cohesim(args).assert().code(2).get_output().stderr.clone()).unwrap()
}
