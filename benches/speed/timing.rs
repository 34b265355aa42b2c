//! The timing model's rate, and how it grows with a workload's size.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use cohesim_text::number::grouped;
use cohesim_workloads::Workload;

use crate::child::{cohesim, cohesim_at, run};
use crate::missing::Missing;
use crate::target::print_ratio;

/// Each system with the protocol that the last release runs on it, and MGPUSim's median line requests
/// per CPU second for as many GPUs, on one core of a shared AMD EPYC. Unlike cohesim, MGPUSim also
/// executes every instruction.
const SYSTEMS: [(&str, &str, f64); 2] = [
    ("tsm", "halcone", 1900.0),
    ("r9nano", "software-flat", 3100.0),
];
/// The benchmarks that repeat one kind of kernel, each with the setting that runs a quarter of those.
/// They would otherwise take most of the time, and decide the rate over all twelve.
const SHORTENED: [(&str, &str); 2] = [("bs", "--set passes=8"), ("fws", "--set pivots=8")];
/// The variable that names the `cohesim` binary of the last release.
const RELEASE: &str = "COHESIM_RELEASE";
/// A workload, and two sizes of which the second makes ten times the requests.
const GROWN: [(&str, [&str; 2]); 2] = [("relu", ["2M", "20M"]), ("fir", ["512K", "5M"])];

/// What one simulation did, and what it cost.
struct Simulation {
    requests: f64,
    seconds: f64,
    bytes: f64,
}

/// The arguments of a simulation. The protocol is not checked, so that only the simulation is timed.
fn words(arguments: &str) -> String {
    format!("sim {arguments} --unverified --json")
}

fn simulate(mut command: Command, label: &str) -> Result<Simulation> {
    let run = run(&mut command)?;
    let (requests, seconds, bytes) = (run.number("requests")?, run.seconds, run.bytes);
    println!(
        "  {label:24} {:>11} requests {seconds:6.2} s {:>10} a second {:4.0} MB",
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

/// The median of some runs' requests per CPU second, and the rate of them all together.
fn rates(runs: &[Simulation]) -> [(f64, &'static str); 2] {
    let mut rates: Vec<_> = runs.iter().map(|run| run.requests / run.seconds).collect();
    rates.sort_by(f64::total_cmp);
    let median = f64::midpoint(rates[(rates.len() - 1) / 2], rates[rates.len() / 2]);
    let requests: f64 = runs.iter().map(|run| run.requests).sum();
    let seconds: f64 = runs.iter().map(|run| run.seconds).sum();
    [
        (median, "by medians"),
        (requests / seconds, "over all twelve"),
    ]
}

pub fn rate(folder: &Path) -> Result<()> {
    println!("The timing model, beside the last release and MGPUSim");
    let release = std::env::var_os(RELEASE).map(PathBuf::from);
    for (system, protocol, recorded) in SYSTEMS {
        println!("  {protocol} on {system}");
        let (mut ours, mut released) = (Vec::new(), Vec::new());
        // The two take turns, so that a machine whose speed drifts treats them alike.
        for workload in Workload::benchmarks() {
            let name = workload.name();
            let setting = SHORTENED
                .iter()
                .find(|it| it.0 == name)
                .map_or("", |it| it.1);
            let words = words(&format!(
                "{name} {setting} --system {system} --protocol {protocol}"
            ));
            ours.push(simulate(cohesim(folder, &words), name)?);
            if let Some(binary) = &release {
                released.push(simulate(
                    cohesim_at(binary, folder, &words),
                    "  the release",
                )?);
            }
        }
        for (rate, how) in rates(&ours) {
            let what = format!("MGPUSim's recorded {recorded} a second, {how}");
            print_ratio(rate / recorded, &what, 300.0);
        }
        if release.is_some() {
            for ((rate, how), (theirs, _)) in rates(&ours).into_iter().zip(rates(&released)) {
                print_ratio(rate / theirs, &format!("the release, {how}"), 2.0);
            }
        }
    }
    match release {
        Some(_) => Ok(()),
        None => Err(Missing(format!(
            "the last release's binary, which ${RELEASE} names,"
        )))?,
    }
}

pub fn growth(folder: &Path) -> Result<()> {
    println!("The timing model at ten times the size");
    for (workload, [small, large]) in GROWN {
        let at = |size| {
            let arguments = format!("{workload} --set size={size}");
            simulate(cohesim(folder, &words(&arguments)), &arguments)
        };
        let (small, large) = (at(small)?, at(large)?);
        println!(
            "  {:.1} times the requests take {:.1} times as long, in {:.1} times the memory",
            large.requests / small.requests,
            large.seconds / small.seconds,
            large.bytes / small.bytes
        );
    }
    Ok(())
}
