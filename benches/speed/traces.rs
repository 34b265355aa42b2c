//! The cost of traces: parsing a workload's trace, and recording a run's latency trace.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use cohesim_text::number::grouped;
use cohesim_workloads::{Census, Target, Workload};

use crate::child::{cohesim, run};
use crate::missing::corpus;
use crate::target::{print_against_target, print_ratio};

/// The flag with which the benchmark starts itself to parse a trace, so that only parsing is timed.
pub const PARSE_FLAG: &str = "--parse";
/// How many kernels of about a megabyte the parsed trace has.
const KERNELS: usize = 100;
/// The workloads that are recorded, each at a size that takes about a second.
const RECORDED: [&str; 4] = [
    "relu --set size=4M",
    "fir --set size=512K",
    "bs --set size=64K",
    "xtreme3 --set size=2M",
];
/// The best of so many repetitions is taken, since a shared machine's noise hides a small difference.
const REPETITIONS: usize = 3;

pub fn parsing_rate(folder: &Path) -> Result<()> {
    println!("Parsing Accel-Sim text, beside wc");
    let text = fs::read(corpus("traces/vectoradd-v5/kernel-1.traceg")?)?;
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
    let ours = run(Command::new(std::env::current_exe()?)
        .arg(PARSE_FLAG)
        .arg(&list))?;
    let megabytes = (KERNELS * text.len()) as f64 / 1e6;
    println!(
        "  {megabytes:.0} MB, {}: cohesim {:.2} s; wc -w {:.2} s",
        ours.output.trim(),
        ours.seconds,
        theirs.seconds
    );
    print_ratio(theirs.seconds / ours.seconds, "the rate of wc -w", 0.5);
    Ok(())
}

/// Reads a trace into line requests, and counts them.
pub fn parse(trace: &str) -> Result<()> {
    let census = Census::of(Workload::find(trace)?.open(&Target::new(4, 32, 64, 64, 4096)?)?)?;
    println!("{} requests", grouped(census.requests));
    Ok(())
}

pub fn recording_overhead(folder: &Path) -> Result<()> {
    println!("A run with --trace, beside one without");
    let (trace, mut worst) = (folder.join("run.trace"), f64::MIN);
    for workload in RECORDED {
        let words = format!("sim {workload} --unverified --json");
        let (mut plain, mut traced, mut requests) = (f64::MAX, f64::MAX, 0.0);
        for _ in 0..REPETITIONS {
            plain = plain.min(run(&mut cohesim(folder, &words))?.seconds);
            let run = run(cohesim(folder, &words).arg("--trace").arg(&trace))?;
            (traced, requests) = (traced.min(run.seconds), run.number("requests")?);
        }
        let added = 100.0 * (traced / plain - 1.0);
        let bytes = trace.metadata()?.len() as f64 / requests;
        let read = run(cohesim(folder, "compare").args([&trace, &trace]))?.seconds;
        println!(
            "  {workload:24} {plain:5.2} s, traced {traced:5.2} s ({added:+3.0}%); \
             {bytes:4.1} B a request; two such traces compared in {read:.2} s"
        );
        worst = worst.max(added);
    }
    let figure = format!("at worst {worst:.0}% more time");
    print_against_target(&figure, "at most 25%", worst <= 25.0);
    Ok(())
}
