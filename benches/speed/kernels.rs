//! The rate at which CUDA kernels run: one that mostly computes, and one that mostly loads.

use std::path::Path;

use anyhow::{Context, Result};
use cohesim_text::number::grouped;

use crate::child::{Run, cohesim, run};
use crate::target::{print_against_target, print_ratio};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/speed/cuda");

fn simulate(folder: &Path, arguments: &str) -> Result<Run> {
    let line = format!("sim {arguments} --unverified --json");
    run(cohesim(folder, &line).current_dir(FOLDER))
}

pub fn rate(folder: &Path) -> Result<()> {
    println!("CUDA kernels, beside a generator");
    let walk = simulate(folder, "walk.toml")?;
    let instructions = walk.json()?["workload_counts"]["warp_instructions"].as_f64();
    let rate = instructions.context("the run counts no instructions")? / walk.seconds;
    let figure = format!("{:.1} million warp instructions a second", rate / 1e6);
    print_against_target(&figure, "at least 5", rate >= 5e6);
    for system in ["tsm", "h100"] {
        let [executed, generated] = ["sum.toml", "stream --set size=32M"].map(|workload| {
            let run = simulate(folder, &format!("{workload} --system {system}"))?;
            let rate = run.number("requests")? / run.seconds;
            println!(
                "  {workload:24} on {system:4} {:>10} requests a second",
                grouped(rate as u64)
            );
            anyhow::Ok(rate)
        });
        print_ratio(executed? / generated?, "the generator's rate", 0.5);
    }
    Ok(())
}
