//! The benchmark, as ratios to other tools: `cargo bench`, or `cargo bench -- NAME` for one part.
//!
//! Times are CPU seconds of child processes, so a busy machine changes them little. Each part
//! prints its title, its measurements and whether they meet the target.

mod any_caches;
mod checks;
mod child;
mod kernels;
mod litmus;
mod missing;
mod search;
mod target;
mod timing;
mod traces;

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;

use missing::Missing;

/// One part of the benchmark, which is given a scratch folder.
type Part = fn(&Path) -> Result<()>;

/// Each part, by the name that selects it.
const PARTS: [(&str, Part); 17] = [
    ("search", search::rate),
    ("memory", search::memory),
    ("threads", search::threads),
    ("compaction", search::compaction),
    ("processes", search::processes),
    ("symmetry", search::symmetry),
    ("two-level", search::two_level),
    ("checks", checks::library),
    ("any-caches", any_caches::library),
    ("refutations", checks::refutations),
    ("check-threads", checks::threads),
    ("litmus", litmus::rate),
    ("sim", timing::rate),
    ("growth", timing::growth),
    ("kernels", kernels::rate),
    ("traces", traces::parsing_rate),
    ("recording", traces::recording_overhead),
];

fn main() -> Result<ExitCode> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if let [flag, trace] = &arguments[..]
        && flag == traces::PARSE_FLAG
    {
        return traces::parse(trace).map(|()| ExitCode::SUCCESS);
    }
    if let [flag, protocol] = &arguments[..]
        && flag == any_caches::PROVE_FLAG
    {
        return any_caches::prove(protocol).map(|()| ExitCode::SUCCESS);
    }
    // Cargo passes `--bench`, except when it only tests that a benchmark starts.
    if !arguments.iter().any(|argument| argument == "--bench") {
        return Ok(ExitCode::SUCCESS);
    }
    let wanted: Vec<&str> = arguments
        .iter()
        .map(String::as_str)
        .filter(|name| !name.starts_with('-'))
        .collect();
    let names = PARTS.map(|part| part.0);
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(name)) {
        eprintln!(
            "there is no part `{unknown}`; choose from {}",
            names.join(", ")
        );
        return Ok(ExitCode::from(2));
    }
    let mut status = ExitCode::SUCCESS;
    for (name, part) in PARTS
        .into_iter()
        .filter(|part| wanted.is_empty() || wanted.contains(&part.0))
    {
        print!("\n{name}: ");
        match part(tempfile::tempdir()?.path()) {
            Ok(()) => {}
            Err(error) if error.is::<Missing>() => println!("  SKIPPED: {error}"),
            Err(error) => {
                println!("  FAILED: {error:#}");
                status = ExitCode::FAILURE;
            }
        }
    }
    Ok(status)
}
