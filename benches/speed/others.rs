//! The memory models, the timing model and the trace reader.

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
/// MGPUSim's median line requests per CPU second on such a core, by the number of GPUs. It also
/// executes every instruction.
const MGPUSIM_RATES: [(usize, f64); 2] = [(1, 3100.0), (4, 1900.0)];
/// Each at a size that takes about a second. Of an even number, the lower median counts.
const SIMULATED: [&str; 6] = [
    "relu",
    "fir --set size=256K",
    "bs --set size=64K",
    "xtreme1 --set size=256K",
    "xtreme2 --set size=1M",
    "xtreme3 --set size=1M",
];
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

pub fn sim(folder: &Path) -> Result<()> {
    for (gpus, theirs) in MGPUSIM_RATES {
        let mut rates = Vec::new();
        for workload in SIMULATED {
            // Without a check, so that only the simulation is timed.
            let run = run(&mut cohesim(
                folder,
                &format!("sim {workload} --set gpus={gpus} --unverified --json"),
            ))?;
            let requests = run.number("requests")?;
            let [count, rate] = [requests, requests / run.seconds]
                .map(|number| HumanCount(number as u64).to_string());
            println!(
                "  {workload:24} gpus={gpus} {count:>11} requests {:6.2} s {rate:>10} a second",
                run.seconds
            );
            rates.push(requests / run.seconds);
        }
        rates.sort_by(f64::total_cmp);
        at_least(
            rates[(rates.len() - 1) / 2] / theirs,
            &format!("MGPUSim's recorded {theirs} a second, by medians"),
            300.0,
        );
    }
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
