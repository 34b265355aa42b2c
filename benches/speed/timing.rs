//! The timing model's rate, and how it grows with a workload's size.

use std::path::Path;

use anyhow::Result;
use cohesim_workloads::Workload;
use indicatif::HumanCount;

use crate::at_least;
use crate::child::{cohesim, run};

/// Each with MGPUSim's median line requests per CPU second for as many GPUs, on one core of a shared
/// AMD EPYC. It also executes every instruction.
const SYSTEMS: [(&str, f64); 2] = [("tsm", 1900.0), ("r9nano", 3100.0)];
/// A workload, and two sizes of which the second makes ten times the requests.
const GROWN: [(&str, [&str; 2]); 2] = [("relu", ["2M", "20M"]), ("fir", ["512K", "5M"])];

/// Gives the requests, the seconds and the peak bytes.
fn simulate(folder: &Path, arguments: &str) -> Result<[f64; 3]> {
    // Without a check, so that only the simulation is timed.
    let run = run(&mut cohesim(
        folder,
        &format!("sim {arguments} --unverified --json"),
    ))?;
    let requests = run.number("requests")?;
    let [count, rate] =
        [requests, requests / run.seconds].map(|it| HumanCount(it as u64).to_string());
    let megabytes = run.bytes / 1e6;
    println!(
        "  {arguments:24} {count:>11} requests {:6.2} s {rate:>10} a second {megabytes:4.0} MB",
        run.seconds
    );
    Ok([requests, run.seconds, run.bytes])
}

pub fn rate(folder: &Path) -> Result<()> {
    for (system, theirs) in SYSTEMS {
        let runs = Workload::benchmarks()
            .map(|it| simulate(folder, &format!("{} --system {system}", it.name())));
        let runs = runs.collect::<Result<Vec<_>>>()?;
        let mut rates: Vec<_> = runs
            .iter()
            .map(|[requests, seconds, _]| requests / seconds)
            .collect();
        rates.sort_by(f64::total_cmp);
        let median = f64::midpoint(rates[(rates.len() - 1) / 2], rates[rates.len() / 2]);
        let [requests, seconds] =
            [0, 1].map(|index| runs.iter().map(|run| run[index]).sum::<f64>());
        for (rate, how) in [
            (median, "by medians"),
            (requests / seconds, "over all twelve"),
        ] {
            at_least(
                rate / theirs,
                &format!("MGPUSim's recorded {theirs} a second, {how}"),
                300.0,
            );
        }
    }
    Ok(())
}

pub fn growth(folder: &Path) -> Result<()> {
    for (workload, sizes) in GROWN {
        let [small, large] =
            sizes.map(|size| simulate(folder, &format!("{workload} --set size={size}")));
        let (small, large) = (small?, large?);
        let [requests, seconds, memory] = [0, 1, 2].map(|index| large[index] / small[index]);
        println!(
            "  {requests:.1} times the requests take {seconds:.1} times as long, in {memory:.1} times the memory"
        );
    }
    Ok(())
}
