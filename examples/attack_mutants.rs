//! Looks for an edit of a protocol that is really broken and that a full check lets through.
//!
//!     cargo run --release --example attack_mutants -- [PROTOCOL]…
//!
//! Each edit of `cohesim mutate --own` is attacked with `stress` on large systems and with audited timed
//! runs, neither of which uses the check's monitors. If one of them shows a fault, the check must refute the
//! edit. That is far cheaper than a full check of every edit, and finds the same misses. With no protocol
//! named, the whole library is attacked.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use cohesim::{Options, Protocol, Shape, Stress, Verdict, check, stress};
use cohesim_protocols::Source;
use cohesim_timing::{Simulation, System};
use cohesim_workloads::Workload;

/// For each run of `stress`: its programs, and the most GPUs, CUs in a GPU, warps on a CU and threads.
const STRESSES: [(u64, [usize; 4]); 2] = [(192, [2, 2, 3, 5]), (128, [6, 3, 2, 8])];
/// Systems whose caches overflow all the time.
const SYSTEMS: [(&str, &str); 2] = [
    ("tsm", "gpus=4 cus=4 l1.size=1KiB l2.size=4KiB"),
    (
        "mcm",
        "gpus=2 modules=2 cus=4 l1.size=1KiB l2.size=4KiB l1.mshrs=2",
    ),
];
const COMMON_SETTINGS: &str = "translation=free cu.warps=8 home.entries=512";
/// Workloads that share lines between CUs and check their own results, each with its size.
const WORKLOADS: [(&str, &str); 4] = [
    ("lock", "32"),
    ("producer-consumer", "64"),
    ("work-queue", "128"),
    ("false-sharing", "256"),
];

struct Attacker {
    options: Options,
    systems: Vec<System>,
    workloads: Vec<Workload>,
}

impl Attacker {
    fn new() -> Result<Self> {
        let mut options = Options::default();
        (options.cache, options.threads) = (None, 1);
        let system = |(name, settings): (&str, &'static str)| {
            let settings = settings.split(' ').chain(COMMON_SETTINGS.split(' '));
            Ok(System::open(name)?.with(settings.filter_map(|it| it.split_once('=')))?)
        };
        let workload = |(name, size)| {
            let mut workload = Workload::find(name)?;
            workload.set("size", size)?;
            Ok(workload)
        };
        Ok(Self {
            options,
            systems: SYSTEMS.into_iter().map(system).collect::<Result<_>>()?,
            workloads: WORKLOADS.into_iter().map(workload).collect::<Result<_>>()?,
        })
    }

    /// Whether a search of two caches refutes a protocol, as it does most edits at once.
    fn is_plainly_broken(&self, protocol: &Protocol) -> Result<bool> {
        let mut options = self.options.clone();
        (options.shape, options.quick) = (Shape::default().with("gpus", 2), true);
        Ok(check(protocol, &options)?.verdict == Verdict::Violated)
    }

    /// What shows a protocol to be broken, if anything does.
    fn attack(&self, protocol: &Protocol) -> Result<Option<String>> {
        let mut audited = cohesim_timing::Options::default();
        (audited.audit, audited.patience) = (true, 200_000);
        for (system, workload) in itertools::iproduct!(&self.systems, &self.workloads) {
            match Simulation::unverified(protocol, system)?.run(workload, &audited) {
                Err(error) if error.is_violation() => {
                    return Ok(Some(format!(
                        "{} on {}: {error}",
                        workload.name(),
                        system.name()
                    )));
                }
                other => other?,
            };
        }
        for (seed, (programs, sizes)) in (1..).zip(STRESSES) {
            let mut settings = Stress::default();
            (settings.seed, settings.programs) = (seed, programs);
            let size = &mut settings.size;
            [size.gpus, size.cus, size.warps, size.threads] = sizes;
            if let Some(violation) = stress(protocol, settings, &self.options).violation {
                return Ok(Some(format!("stress: {}", violation.message)));
            }
        }
        Ok(None)
    }

    /// Attacks each edit of a protocol, and gives the number that are broken and not refuted.
    fn misses(&self, name: &str) -> Result<usize> {
        let source = Source::open(name)?;
        let protocol = Protocol::load(name)?;
        let fault = self.attack(&protocol)?;
        ensure!(
            fault.is_none(),
            "{name} itself fails in {}",
            fault.unwrap_or_default()
        );
        let (mut refuted, mut unharmed, mut missed) = (0, 0, 0);
        let mutants = source.mutants(&protocol);
        for mutant in mutants.iter().filter(|it| it.origin.file == source.file()) {
            let Some(edited) = mutant.compile() else {
                continue;
            };
            if self.is_plainly_broken(&edited)? {
                refuted += 1;
                continue;
            }
            let (origin, edit) = (&mutant.origin, &mutant.edit);
            let Some(fault) = self.attack(&edited)? else {
                println!("  unharmed  {origin}  {edit}");
                unharmed += 1;
                continue;
            };
            eprintln!("  checking  {origin}  {edit}");
            match check(&edited, &self.options)?.verdict {
                Verdict::Violated => refuted += 1,
                verdict => {
                    println!(
                        "  MISSED    {origin}  {edit}\n    the check is {verdict:?}, but in {fault}"
                    );
                    missed += 1;
                }
            }
        }
        println!(
            "{name}: {refuted} edits are refuted, {unharmed} withstand the attack, and {missed} are missed"
        );
        Ok(missed)
    }
}

fn main() -> Result<ExitCode> {
    let mut names: Vec<String> = std::env::args().skip(1).collect();
    if names.is_empty() {
        names.extend(cohesim_specs::PROTOCOLS.iter().map(|it| it.0.to_owned()));
    }
    let attacker = Attacker::new()?;
    let missed = names.iter().map(|name| attacker.misses(name));
    Ok(ExitCode::from(u8::from(missed.sum::<Result<usize>>()? > 0)))
}
