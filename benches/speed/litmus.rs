//! The speed of the axiomatic litmus judge, against herd7.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::child::{cohesim, run};
use crate::missing::corpus;
use crate::target::print_ratio;

/// The time of herd7 7.57 on the 280 tests in one batch, on one core of a shared AMD EPYC.
const HERD7_SECONDS: f64 = 2.4;

pub fn rate(folder: &Path) -> Result<()> {
    println!("The x86 litmus tests under tso, beside herd7");
    let run = run(cohesim(folder, "litmus --model tso --json").arg(corpus("litmus/x86")?))?;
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
    print_ratio(HERD7_SECONDS / run.seconds, "as fast", 20.0);
    Ok(())
}
