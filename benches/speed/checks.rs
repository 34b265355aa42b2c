//! The time of whole checks: of the library, of faulty protocols, and on two threads.

use std::path::Path;
use std::process::Stdio;

use anyhow::Result;

use crate::child::{Run, cohesim, run_to_status};
use crate::missing::corpus;
use crate::target::{print_against_target, print_ratio};

/// Protocols with zones, with the monitor of causality, and with neither.
const ON_TWO_THREADS: [&str; 3] = ["halcone", "nhcc", "mesi-gpu"];

fn check(folder: &Path, protocol: &Path, threads: usize) -> Result<Run> {
    let mut command = cohesim(folder, &format!("check --json -j {threads}"));
    let run = run_to_status(command.arg(protocol).stderr(Stdio::null()), &[0, 1])?;
    let name = protocol
        .file_stem()
        .unwrap_or_default()
        .display()
        .to_string();
    println!(
        "  {name:30} {:10} {:6.1} s",
        run.json()?["verdict"].as_str().unwrap_or_default(),
        run.seconds
    );
    Ok(run)
}

fn print_spread(mut seconds: Vec<f64>, targets: [f64; 2]) {
    seconds.sort_by(f64::total_cmp);
    let figures = [
        ("the median", seconds.get(seconds.len() / 2)),
        ("the longest", seconds.last()),
    ];
    for ((name, figure), target) in figures.into_iter().zip(targets) {
        let figure = figure.copied().unwrap_or(f64::NAN);
        print_against_target(
            &format!("{name} takes {figure:.1} s"),
            &format!("at most {target}"),
            figure <= target,
        );
    }
}

pub fn library(folder: &Path) -> Result<()> {
    println!("A full check of each built-in protocol");
    let time = |(name, _)| Ok(check(folder, Path::new(name), 1)?.seconds);
    let seconds = cohesim_specs::PROTOCOLS
        .iter()
        .map(time)
        .collect::<Result<_>>()?;
    print_spread(seconds, [20.0, 120.0]);
    Ok(())
}

pub fn refutations(folder: &Path) -> Result<()> {
    println!("A full check of each faulty protocol of the corpus");
    let table = corpus("cases/protocols/faulty.tsv")?;
    let rows = std::fs::read_to_string(&table)?;
    let files = rows
        .lines()
        .skip(1)
        .filter_map(|row| row.split('\t').next());
    let time = |file| Ok(check(folder, &table.with_file_name(file), 1)?.seconds);
    print_spread(files.map(time).collect::<Result<_>>()?, [2.0, 120.0]);
    Ok(())
}

/// Speed-up is measured in wall-clock time, so it needs two idle cores.
pub fn threads(folder: &Path) -> Result<()> {
    println!("Whole checks on one thread, and then on two");
    let total = |threads| {
        let time = |name| check(folder, Path::new(name), threads)?.number("seconds");
        ON_TWO_THREADS.into_iter().map(time).sum::<Result<f64>>()
    };
    print_ratio(total(1)? / total(2)?, "as fast by the clock", 1.6);
    Ok(())
}
