//! The speed and memory of the explicit-state search, against Rumur.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use cohesim_text::number::grouped;

use crate::child::{Run, cohesim, run};
use crate::missing::{Missing, corpus};
use crate::target::{print_against_target, print_ratio};

/// Protocols with two levels of caches, each at a shape that Rumur finishes in under a minute.
const TWO_LEVEL: [&str; 2] = ["halcone --gpus 2 --time-bound 3", "mesi-gpu --gpus 2"];
/// A search of 21 million states without symmetry.
const LARGE: &str = "msi --cus 5 --set directory_evicts=0";
/// The flags that match what Rumur does: safety and deadlock on one thread, with bounded times.
const SAFETY: &str = "--only safety --no-por --no-zones -j 1 --json";

/// A finished search, by either tool.
struct Search {
    states: f64,
    run: Run,
}

impl Search {
    fn printed(label: &str, states: f64, run: Run) -> Self {
        println!(
            "  {label:50} {:>11} states {:8.2} s {:>10} a second {:6.0} MB",
            grouped(states as u64),
            run.seconds,
            grouped((states / run.seconds) as u64),
            run.bytes / 1e6
        );
        Self { states, run }
    }

    fn rate(&self) -> f64 {
        self.states / self.run.seconds
    }
}

fn native(folder: &Path, subject: &str, symmetry: bool) -> Result<Search> {
    let symmetry = if symmetry { "" } else { "--no-symmetry" };
    let run = run(&mut cohesim(
        folder,
        &format!("check {subject} {SAFETY} {symmetry}"),
    ))?;
    Ok(Search::printed(
        &format!("cohesim: {subject}"),
        run.number("states")?,
        run,
    ))
}

/// Times the verifier alone, without generating or compiling it.
fn rumur(folder: &Path, label: &str, model: &str, symmetry: bool) -> Result<Search> {
    fs::write(folder.join("model.m"), model)?;
    run(Command::new("rumur")
        .args(["--threads", "1", "--output", "model.c", "model.m"])
        .args((!symmetry).then_some("--symmetry-reduction=off"))
        .current_dir(folder))?;
    run(Command::new("cc")
        .args(["-std=c11", "-O3", "-march=native", "-w"])
        .args(["model.c", "-o", "model", "-lpthread"])
        .args(cfg!(target_arch = "x86_64").then_some("-mcx16"))
        .current_dir(folder))?;
    let run = run(&mut Command::new(folder.join("model")))?;
    let summary = run
        .output
        .rsplit_once(" states, ")
        .and_then(|(before, _)| before.split_whitespace().last());
    Ok(Search::printed(
        &format!("Rumur: {label}"),
        summary.context("Rumur gave no count")?.parse()?,
        run,
    ))
}

/// Runs Rumur on the Murphi export of a protocol.
fn exported(folder: &Path, subject: &str) -> Result<Search> {
    let model = run(&mut cohesim(
        folder,
        &format!("export {subject} --to murphi"),
    ))?
    .output;
    rumur(folder, &format!("export of {subject}"), &model, false)
}

/// Runs Rumur on the hand-written Murphi model of MSI, with this many caches.
fn baseline(folder: &Path, caches: usize, symmetry: bool) -> Result<Search> {
    let model = fs::read_to_string(corpus("bench/msi.m")?)?;
    ensure!(model.contains("N: 4;"), "msi.m does not set `N: 4;`");
    let model = model.replace("N: 4;", &format!("N: {caches};"));
    rumur(
        folder,
        &format!("msi.m with {caches} caches"),
        &model,
        symmetry,
    )
}

pub fn rate(folder: &Path) -> Result<()> {
    println!("The search on one thread, beside Rumur");
    // A smaller shape has smaller states, which can only raise Rumur's rate.
    let mut best = exported(folder, "msi --cus 3 --set directory_evicts=0")?.rate();
    match baseline(folder, 4, false) {
        Err(error) if error.is::<Missing>() => {
            println!("  SKIPPED the hand-written model, on which Rumur is faster: {error}")
        }
        baseline => best = best.max(baseline?.rate()),
    }
    let ours = native(folder, LARGE, false)?;
    ensure!(ours.states >= 1e6, "the shape has too few states");
    print_ratio(ours.rate() / best, "Rumur's best rate", 20.0);
    Ok(())
}

pub fn memory(folder: &Path) -> Result<()> {
    println!("Memory at ten million states or more");
    let ours = native(folder, LARGE, false)?;
    ensure!(ours.states >= 1e7, "the shape has too few states");
    let bytes = ours.run.bytes / ours.states;
    let figure = format!("{bytes:.1} bytes a state");
    print_against_target(&figure, "at most 20", bytes <= 20.0);
    Ok(())
}

/// Runs the large search with more flags, and also gives its wall-clock time.
fn large(folder: &Path, flags: &str) -> Result<(Search, f64)> {
    let line = format!("check {LARGE} --only safety --no-symmetry --json {flags}");
    let run = run(&mut cohesim(folder, &line))?;
    let (states, seconds) = (run.number("states")?, run.number("seconds")?);
    Ok((
        Search::printed(&format!("cohesim: {LARGE} {flags}"), states, run),
        seconds,
    ))
}

/// Speed-up is measured in wall-clock time, so it needs two idle cores. Two independent searches at
/// once show the most that those cores can give.
pub fn threads(folder: &Path) -> Result<()> {
    println!("Two threads beside one");
    let (mut alone, mut together, mut apart) = (0.0, 0.0, 0.0);
    for _ in 0..3 {
        let (one, two) = (large(folder, "-j 1")?, large(folder, "-j 2")?);
        ensure!(one.0.states == two.0.states, "the counts differ");
        let pair = std::thread::scope(|scope| {
            [(); 2]
                .map(|()| scope.spawn(|| large(folder, "-j 1")))
                .map(|search| search.join())
        });
        for search in pair {
            apart += search.ok().context("a search panicked")??.1 / 2.0;
        }
        (alone, together) = (alone + one.1, together + two.1);
    }
    println!(
        "  => two separate searches at once do {:.2} times the work of one",
        2.0 * alone / apart
    );
    print_ratio(alone / together, "as fast by the clock", 1.6);
    Ok(())
}

pub fn compaction(folder: &Path) -> Result<()> {
    println!("Hash compaction");
    let (ours, _) = large(folder, "-j 1 --hash-compaction")?;
    println!(
        "  => {:.1} bytes a state; a state is missed with probability {:.1e}",
        ours.run.bytes / ours.states,
        ours.run.number("miss_probability")?
    );
    Ok(())
}

/// The memory shown is that of the largest process.
pub fn processes(folder: &Path) -> Result<()> {
    println!("Several processes");
    for count in [2, 4, 16] {
        let (ours, _) = large(folder, &format!("-j 1 --processes {count}"))?;
        let report = ours.run.json()?;
        let shares = report["processes"].as_array().context("no shares")?.iter();
        let most = (shares.filter_map(|share| share["states"].as_f64())).fold(0.0, f64::max);
        let (most, sent) = (most / ours.states, ours.run.number("bytes_sent_per_state")?);
        print_against_target(
            &format!("{sent:.0} bytes sent a state, and the largest share is {most:.4}"),
            &format!("about 1/{count}"),
            most * f64::from(count) < 1.05,
        );
    }
    Ok(())
}

pub fn symmetry(folder: &Path) -> Result<()> {
    println!("Five caches with symmetry, beside Rumur");
    let (theirs, ours) = (baseline(folder, 5, true)?, native(folder, LARGE, true)?);
    print_ratio(
        theirs.run.seconds / ours.run.seconds,
        "as fast to the verdict",
        10.0,
    );
    Ok(())
}

pub fn two_level(folder: &Path) -> Result<()> {
    println!("Two-level protocols, beside Rumur");
    for subject in TWO_LEVEL {
        let (theirs, ours) = (exported(folder, subject)?, native(folder, subject, false)?);
        ensure!(
            theirs.states == ours.states,
            "the engines count different states"
        );
        print_ratio(
            ours.rate() / theirs.rate(),
            "Rumur's rate on the export",
            20.0,
        );
    }
    Ok(())
}
