//! `cohesim generate`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use cohesim_models::{Generator, Test};
use cohesim_protocols::{Order, Scope};

use crate::cli::io::atomic_file::{Existing, create_folder, write_file};
use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;

#[derive(clap::Args)]
#[command(after_help = "\
Edges, where X and Y are R or W, and d goes to another location while s stays:
  Rfe Fre Coe        to another thread; add .cta, .gpu or .sys to place it
  Rfi Fri Coi Rmw    within a thread
  PodXY PosXY        program order; also DatadRW and CtrldRY
  FencedXY FencesXY  with a fence between; add an order and a scope, as in FencedWR.acq_rel.cta
An order such as release.gpu between two edges applies to the access between them.

Examples:
  cohesim generate PodWW release Rfe acquire PodRR Fre")]
pub struct Args {
    /// The edges of one cycle, or with --size, the edges to choose from
    #[arg(value_name = "EDGE", required = true)]
    edges: Vec<String>,
    /// Build the cycles of at most N of these edges, but none in which a given edge would do for two
    #[arg(long, value_name = "N", requires = "output")]
    size: Option<usize>,
    /// Write a file for each test into this folder, in place of printing it
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Name the one test
    #[arg(long, conflicts_with = "size")]
    name: Option<String>,
    /// The order of accesses that are given none
    #[arg(long, default_value = "relaxed", value_parser = one_of(&[("weak", Order::Weak), ("relaxed", Order::Relaxed), ("acq_rel", Order::AcqRel)]))]
    order: Order,
    /// The scope of accesses and fences that are given none
    #[arg(long, default_value = "gpu", value_parser = one_of(SCOPES))]
    scope: Scope,
    /// What two threads share, if their edge does not say
    #[arg(long, default_value = "gpu", value_parser = one_of(SCOPES))]
    placement: Scope,
}

const SCOPES: &[(&str, Scope)] = &[
    ("cta", Scope::Cta),
    ("gpu", Scope::Gpu),
    ("sys", Scope::Sys),
];

fn one_of<T: Copy + Send + Sync>(
    choices: &'static [(&'static str, T)],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().map(|(name, _)| *name)).map(|given| {
        let choice = choices.iter().find(|(name, _)| *name == given);
        choice.expect("clap has checked the name").1
    })
}

pub fn run(args: &Args, terminal: &Terminal) -> Result<Status> {
    let mut generator = Generator::default();
    (generator.order, generator.scope, generator.placement) =
        (args.order, args.scope, args.placement);
    let edges = args.edges.join(" ");
    let mut tests = match args.size {
        Some(size) => generator.tests(&edges, size)?,
        None => vec![generator.test(&edges)?],
    };
    ensure!(
        !tests.is_empty(),
        "these edges make no cycle of that size; add edges or raise --size"
    );
    if let Some(name) = &args.name {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "+-_.".contains(c);
        ensure!(
            !name.is_empty() && name.chars().all(is_plain),
            "`{name}` cannot name a test; use letters, digits and `+-_.`"
        );
        ensure!(
            name.len() <= Generator::MAX_NAME_BYTES,
            "--name is over the limit of {} bytes",
            Generator::MAX_NAME_BYTES
        );
        tests[0].name.clone_from(name);
    }

    let texts: Vec<_> = tests.iter().map(ToString::to_string).collect();
    let entry = |(test, text): (&Test, _)| serde_json::json!({ "name": test.name, "text": text });
    let listed = Vec::from_iter(tests.iter().zip(&texts).map(entry));
    let json = serde_json::json!({ "tests": listed });
    let Some(folder) = &args.output else {
        terminal.print(&json, &texts[0])?;
        return Ok(Status::Done);
    };

    let mut missing = Vec::new();
    for (test, text) in tests.iter().zip(&texts) {
        let path = folder.join(format!("{}.litmus", test.name));
        match std::fs::read(&path) {
            Ok(old) => ensure!(
                old == text.as_bytes(),
                "{} exists already and differs; remove it or choose another folder",
                path.display()
            ),
            Err(_) => missing.push((path, text)),
        }
    }
    create_folder(folder)?;
    for (path, text) in missing {
        write_file(&path, text.as_bytes(), Existing::Keep)?;
    }
    let plural = if tests.len() == 1 { "" } else { "s" };
    let text = format!("Wrote {} test{plural} to {}", tests.len(), folder.display());
    terminal.print(&json, &text)?;
    Ok(Status::Done)
}
