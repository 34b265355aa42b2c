//! The memory models and the trace reader.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use cohesim_workloads::{Census, Target, Workload};
use indicatif::HumanCount;

use crate::child::{cohesim, run};
use crate::{at_least, shared};

/// herd7 7.57 on the 280 tests in one batch, on one core of a shared AMD EPYC.
const HERD7_SECONDS: f64 = 2.4;
/// Makes this program the child that parses a trace.
pub const PARSE: &str = "--parse";
/// How many kernels of about a megabyte the parsed trace has.
const KERNELS: usize = 100;

pub fn litmus(folder: &Path) -> Result<()> {
    let run = run(cohesim(folder, "litmus --model tso --json").arg(shared("litmus/x86")?))?;
    let json = run.json()?;
    let tests = json["tests"].as_array().context("no tests")?;
    let judged = tests
        .iter()
        .filter(|test| test["verdict"] == "holds" || test["verdict"] == "fails")
        .count();
    ensure!(
        judged == 280,
        "{judged} tests were judged, and herd7's time is for 280"
    );
    println!(
        "  cohesim: {:.3} s; herd7, as recorded: {HERD7_SECONDS} s",
        run.seconds
    );
    at_least(HERD7_SECONDS / run.seconds, "as fast", 20.0);
    Ok(())
}

pub fn traces(folder: &Path) -> Result<()> {
    let text = fs::read(shared("traces/vectoradd-v5/kernel-1.traceg")?)?;
    let kernels: Vec<String> = (1..=KERNELS)
        .map(|index| format!("kernel-{index}.traceg"))
        .collect();
    kernels
        .iter()
        .try_for_each(|name| fs::write(folder.join(name), &text))?;
    let list = folder.join("kernelslist.g");
    fs::write(&list, kernels.join("\n") + "\n")?;
    let theirs = run(Command::new("wc")
        .arg("-w")
        .args(&kernels)
        .env("LC_ALL", "C")
        .current_dir(folder))?;
    let ours = run(Command::new(std::env::current_exe()?).arg(PARSE).arg(&list))?;
    let megabytes = (KERNELS * text.len()) as f64 / 1e6;
    println!(
        "  {megabytes:.0} MB, {}: cohesim {:.2} s; wc -w {:.2} s",
        ours.output.trim(),
        ours.seconds,
        theirs.seconds
    );
    at_least(theirs.seconds / ours.seconds, "the rate of wc -w", 0.5);
    Ok(())
}

/// Reads a trace into line requests, and counts them.
pub fn parse(trace: &str) -> Result<()> {
    let census = Census::of(Workload::find(trace)?.open(&Target::new(4, 32, 64, 64, 4096)?)?)?;
    println!("{} requests", HumanCount(census.requests));
    Ok(())
}
