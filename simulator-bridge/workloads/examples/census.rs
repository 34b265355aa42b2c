//! Counts a workload without timing it: `census WORKLOAD_OR_TRACE [KEY=VALUE]...`.
//!
//! The machine has 4 GPUs of 32 CUs, 64 lanes and 64 B lines. The rate goes to standard error.

use std::{process::ExitCode, time::Instant};

use cohesim_workloads::{Census, Error, Target, Workload};

fn count(name: &str, settings: &[String]) -> Result<Census, Error> {
    let mut workload = Workload::find(name)?;
    for setting in settings {
        let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
        workload.set(key, value)?;
    }
    Census::of(workload.open(&Target::new(4, 32, 64, 64, 4096)?)?)
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let Some((name, settings)) = arguments.split_first() else {
        eprintln!("usage: census WORKLOAD_OR_TRACE [KEY=VALUE]...");
        return ExitCode::from(2);
    };
    let start = Instant::now();
    match count(name, settings) {
        Ok(census) => {
            let seconds = start.elapsed().as_secs_f64();
            println!("{census:?}");
            eprintln!(
                "{seconds:.3} s, {:.1} ns a request",
                seconds * 1e9 / census.requests as f64
            );
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}
