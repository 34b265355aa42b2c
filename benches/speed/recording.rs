//! What `sim --trace` costs.

use std::path::Path;

use anyhow::Result;

use crate::child::{cohesim, run};
use crate::verdict;

/// Each at a size that takes about a second.
const SIMULATED: [&str; 4] = [
    "relu --set size=4M",
    "fir --set size=512K",
    "bs --set size=64K",
    "xtreme3 --set size=2M",
];

/// The least time of so many counts, since a small difference drowns in a shared machine's noise.
const ROUNDS: usize = 3;

pub fn overhead(folder: &Path) -> Result<()> {
    let (trace, mut worst) = (folder.join("run.trace"), f64::MIN);
    for workload in SIMULATED {
        let words = format!("sim {workload} --unverified --json");
        let (mut plain, mut traced, mut requests) = (f64::MAX, f64::MAX, 0.0);
        for _ in 0..ROUNDS {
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
    verdict(figure, "at most 25%".to_owned(), worst <= 25.0);
    Ok(())
}
