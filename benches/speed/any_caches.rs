//! The time of the proofs for any number of caches, and of giving up where there is none.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use cohesim::{Options, Protocol};
use cohesim_checker::any_caches;
use cohesim_text::number::grouped;

use crate::child::run;
use crate::target::print_against_target;

/// The flag with which the benchmark starts itself, so that only one protocol's proofs are timed.
pub const PROVE_FLAG: &str = "--prove";
const GERMAN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/protocols/german.coh");

pub fn prove(protocol: &str) -> Result<()> {
    let generality = any_caches(&Protocol::load(protocol)?, &Options::default());
    let generality = generality.context("the proof ran out of memory")?;
    let further = generality.proofs.iter().skip(1).map(|it| format!("; {it}"));
    match generality.proofs.first() {
        Some(it) => print!(
            "any      {} views of {}{}",
            grouped(it.views),
            it.width,
            String::from_iter(further)
        ),
        None => print!("bounded"),
    }
    (generality.reason.iter()).for_each(|it| print!("  {it}"));
    Ok(())
}

pub fn library(_: &Path) -> Result<()> {
    println!("The proofs for any number of caches, of each built-in protocol and of German's");
    // The longest time of a flat protocol, and of any other.
    let mut longest = [0.0_f64; 2];
    for name in cohesim_specs::PROTOCOLS
        .iter()
        .map(|it| it.0)
        .chain([GERMAN])
    {
        let protocol = Protocol::load(name)?;
        let run = run(Command::new(std::env::current_exe()?).args([PROVE_FLAG, name]))?;
        println!(
            "  {:20} {:5.1} s  {}",
            protocol.name, run.seconds, run.output
        );
        let longest = &mut longest[usize::from(protocol.machines.len() > 2 || protocol.uses.time)];
        *longest = longest.max(run.seconds);
    }
    for ((kind, target), seconds) in [("flat protocol", 10.0), ("other", 120.0)]
        .into_iter()
        .zip(longest)
    {
        let figure = format!("the slowest {kind} takes {seconds:.1} s");
        print_against_target(&figure, &format!("at most {target}"), seconds <= target);
    }
    Ok(())
}
