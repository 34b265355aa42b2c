//! The speed figures, as ratios to peers: `cargo bench`, or `cargo bench -- NAME` for one part.
//!
//! Times are CPU seconds of child processes, so a busy machine changes them little.

mod child;
mod others;
mod recording;
mod search;
mod timing;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;

type Part = fn(&Path) -> Result<()>;

/// Each part's name and title. It is given a scratch folder.
const PARTS: [(&str, &str, Part); 12] = [
    (
        "search",
        "The search on one thread, beside Rumur",
        search::rate,
    ),
    (
        "memory",
        "Memory at ten million states or more",
        search::memory,
    ),
    ("threads", "Two threads beside one", search::threads),
    ("compaction", "Hash compaction", search::compaction),
    ("processes", "Several processes", search::processes),
    (
        "symmetry",
        "Five caches with symmetry, beside Rumur",
        search::symmetry,
    ),
    (
        "two-level",
        "Two-level protocols, beside Rumur",
        search::two_level,
    ),
    (
        "litmus",
        "The x86 litmus tests under tso, beside herd7",
        others::litmus,
    ),
    ("sim", "The timing model, beside MGPUSim", timing::rate),
    (
        "growth",
        "The timing model at ten times the size",
        timing::growth,
    ),
    (
        "traces",
        "Parsing Accel-Sim text, beside wc",
        others::traces,
    ),
    (
        "recording",
        "A run with --trace, beside one without",
        recording::overhead,
    ),
];

/// Why a part cannot run here. Any other error is a failure.
#[derive(Debug, thiserror::Error)]
#[error("{0} is missing")]
struct Missing(String);

/// Something in the folder of third-party material beside the repository.
fn shared(path: &str) -> Result<PathBuf, Missing> {
    let relative = Path::new("../shared").join(path);
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(&relative);
    path.canonicalize()
        .map_err(|_| Missing(relative.display().to_string()))
}

fn verdict(figure: String, target: String, is_met: bool) {
    println!(
        "  => {figure}; target {target}: {}",
        if is_met { "met" } else { "NOT MET" }
    );
}

fn at_least(ratio: f64, what: &str, target: f64) {
    verdict(
        format!("{ratio:.1} times {what}"),
        format!("at least {target}"),
        ratio >= target,
    );
}

fn main() -> Result<ExitCode> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if let [flag, trace] = &arguments[..]
        && flag == others::PARSE
    {
        return others::parse(trace).map(|()| ExitCode::SUCCESS);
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
    for (name, title, part) in PARTS
        .into_iter()
        .filter(|part| wanted.is_empty() || wanted.contains(&part.0))
    {
        println!("\n{name}: {title}");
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
