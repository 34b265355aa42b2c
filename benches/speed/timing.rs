//! The timing model's rate, and how it grows with a workload's size.

use std::path::Path;

use anyhow::Result;
use cohesim_text::number::grouped;
use cohesim_workloads::Workload;

use crate::child::{cohesim, run};
use crate::target::print_ratio;

/// Each system, with MGPUSim's median line requests per CPU second for as many GPUs, on one core of
/// a shared AMD EPYC. Unlike cohesim, MGPUSim also executes every instruction.
const SYSTEMS: [(&str, f64); 2] = [("tsm", 1900.0), ("r9nano", 3100.0)];
/// A workload, and two sizes of which the second makes ten times the requests.
const GROWN: [(&str, [&str; 2]); 2] = [("relu", ["2M", "20M"]), ("fir", ["512K", "5M"])];

/// What one simulation did, and what it cost.
struct Simulation {
    requests: f64,
    seconds: f64,
    bytes: f64,
}

fn simulate(folder: &Path, arguments: &str) -> Result<Simulation> {
    // The protocol is not checked, so that only the simulation is timed.
    let line = format!("sim {arguments} --unverified --json");
    let run = run(&mut cohesim(folder, &line))?;
    let (requests, seconds, bytes) = (run.number("requests")?, run.seconds, run.bytes);
    println!(
        "  {arguments:24} {:>11} requests {seconds:6.2} s {:>10} a second {:4.0} MB",
        grouped(requests as u64),
        grouped((requests / seconds) as u64),
        bytes / 1e6
    );
    Ok(Simulation {
        requests,
        seconds,
        bytes,
    })
}

pub fn rate(folder: &Path) -> Result<()> {
    println!("The timing model, beside MGPUSim");
    for (system, theirs) in SYSTEMS {
        let runs = Workload::benchmarks()
            .map(|it| simulate(folder, &format!("{} --system {system}", it.name())));
        let runs = runs.collect::<Result<Vec<_>>>()?;
        let mut rates: Vec<_> = runs.iter().map(|run| run.requests / run.seconds).collect();
        rates.sort_by(f64::total_cmp);
        let median = f64::midpoint(rates[(rates.len() - 1) / 2], rates[rates.len() / 2]);
        let requests: f64 = runs.iter().map(|run| run.requests).sum();
        let seconds: f64 = runs.iter().map(|run| run.seconds).sum();
        for (rate, how) in [
            (median, "by medians"),
            (requests / seconds, "over all twelve"),
        ] {
            let what = format!("MGPUSim's recorded {theirs} a second, {how}");
            print_ratio(rate / theirs, &what, 300.0);
        }
    }
    Ok(())
}

pub fn growth(folder: &Path) -> Result<()> {
    println!("The timing model at ten times the size");
    for (workload, [small, large]) in GROWN {
        let small = simulate(folder, &format!("{workload} --set size={small}"))?;
        let large = simulate(folder, &format!("{workload} --set size={large}"))?;
        println!(
            "  {:.1} times the requests take {:.1} times as long, in {:.1} times the memory",
            large.requests / small.requests,
            large.seconds / small.seconds,
            large.bytes / small.bytes
        );
    }
    Ok(())
}
