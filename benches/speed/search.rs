//! The native search beside Rumur.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use indicatif::HumanCount;

use crate::child::{Run, cohesim, run};
use crate::{Missing, at_least, shared, verdict};

/// Each protocol, at a shape that Rumur finishes in under a minute.
const TWO_LEVEL: [&str; 2] = ["halcone --gpus 2 --time-bound 3", "mesi-gpu --gpus 2"];
/// It has 21 million states without symmetry.
const LARGE: &str = "msi --cus 5";
/// Rumur's job: safety and deadlock on one thread, with bounded times.
const SAFETY: &str = "--only safety --no-por --no-zones -j 1 --json";

struct Search {
    states: f64,
    run: Run,
}

impl Search {
    fn shown(label: &str, states: f64, run: Run) -> Self {
        println!(
            "  {label:50} {:>11} states {:8.2} s {:>10} a second {:6.0} MB",
            HumanCount(states as u64).to_string(),
            run.seconds,
            HumanCount((states / run.seconds) as u64).to_string(),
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
    Ok(Search::shown(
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
        .args([
            "-std=c11",
            "-O3",
            "-march=native",
            "-w",
            "model.c",
            "-o",
            "model",
            "-lpthread",
        ])
        .args(cfg!(target_arch = "x86_64").then_some("-mcx16"))
        .current_dir(folder))?;
    let run = run(&mut Command::new(folder.join("model")))?;
    let summary = run
        .output
        .rsplit_once(" states, ")
        .and_then(|(before, _)| before.split_whitespace().last());
    Ok(Search::shown(
        &format!("Rumur: {label}"),
        summary.context("Rumur gave no count")?.parse()?,
        run,
    ))
}

fn exported(folder: &Path, subject: &str) -> Result<Search> {
    let model = run(&mut cohesim(
        folder,
        &format!("export {subject} --to murphi"),
    ))?
    .output;
    rumur(folder, &format!("export of {subject}"), &model, false)
}

/// The hand-written MSI, with this many caches.
fn baseline(folder: &Path, caches: usize, symmetry: bool) -> Result<Search> {
    let model = fs::read_to_string(shared("bench/msi.m")?)?;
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
    // A smaller shape has smaller states, which can only raise Rumur's rate.
    let mut best = exported(folder, "msi --cus 3")?.rate();
    match baseline(folder, 4, false) {
        Err(error) if error.is::<Missing>() => {
            println!("  SKIPPED the hand-written model, on which Rumur is faster: {error}")
        }
        baseline => best = best.max(baseline?.rate()),
    }
    let ours = native(folder, LARGE, false)?;
    ensure!(ours.states >= 1e6, "the shape has too few states");
    at_least(ours.rate() / best, "Rumur's best rate", 20.0);
    Ok(())
}

pub fn memory(folder: &Path) -> Result<()> {
    let ours = native(folder, LARGE, false)?;
    ensure!(ours.states >= 1e7, "the shape has too few states");
    let bytes = ours.run.bytes / ours.states;
    verdict(
        format!("{bytes:.1} bytes a state"),
        "at most 20".to_owned(),
        bytes <= 20.0,
    );
    Ok(())
}

/// The large search with more flags, and the seconds that it took on the clock.
fn large(folder: &Path, flags: &str) -> Result<(Search, f64)> {
    let line = format!("check {LARGE} --only safety --no-symmetry --json {flags}");
    let run = run(&mut cohesim(folder, &line))?;
    let (states, seconds) = (run.number("states")?, run.number("seconds")?);
    Ok((
        Search::shown(&format!("cohesim: {LARGE} {flags}"), states, run),
        seconds,
    ))
}

/// By the clock, so it needs two idle cores. Two searches that share nothing show what those can give.
pub fn threads(folder: &Path) -> Result<()> {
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
    at_least(alone / together, "as fast by the clock", 1.6);
    Ok(())
}

pub fn compaction(folder: &Path) -> Result<()> {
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
    for count in [2, 4, 16] {
        let (ours, _) = large(folder, &format!("-j 1 --processes {count}"))?;
        let report = ours.run.json()?;
        let shares = report["processes"].as_array().context("no shares")?.iter();
        let most = (shares.filter_map(|share| share["states"].as_f64())).fold(0.0, f64::max);
        let (most, sent) = (most / ours.states, ours.run.number("bytes_sent_per_state")?);
        verdict(
            format!("{sent:.0} bytes sent a state, and the largest share is {most:.4}"),
            format!("about 1/{count}"),
            most * f64::from(count) < 1.05,
        );
    }
    Ok(())
}

pub fn symmetry(folder: &Path) -> Result<()> {
    let (theirs, ours) = (
        baseline(folder, 5, true)?,
        native(folder, "msi --cus 5", true)?,
    );
    at_least(
        theirs.run.seconds / ours.run.seconds,
        "as fast to the verdict",
        10.0,
    );
    Ok(())
}

pub fn two_level(folder: &Path) -> Result<()> {
    for subject in TWO_LEVEL {
        let (theirs, ours) = (exported(folder, subject)?, native(folder, subject, false)?);
        ensure!(
            theirs.states == ours.states,
            "the engines count different states"
        );
        at_least(
            ours.rate() / theirs.rate(),
            "Rumur's rate on the export",
            20.0,
        );
    }
    Ok(())
}
