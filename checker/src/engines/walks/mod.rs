//! Random simulation under the monitors, for shapes that no search can exhaust.
//!
//! A walk runs any program on the plain machine, with the protocol's own constants and a [bias](bias) that
//! changes every few dozen moves. At its end the messages are drained, to show a deadlock. Its writes have
//! [versions](versions), and wherever an access is out of date, the walk is run again with the monitors
//! watching the store that it missed. A walk proves nothing. But a monitor sees any stale access, where a
//! random test sees only a forbidden outcome.

mod bias;
mod shrink;
mod versions;
mod walker;

use fastrand::Rng;

use crate::model::monitors::witness::Order;
use crate::model::system::{Move, System};
use crate::settings::{Halt, ResourceLimits};
use bias::Bias;
pub use shrink::shrunk;
use versions::{Guess, Versions};
pub use walker::Symptom;
use walker::Walker;

/// The most moves that a walk tries as a rule, and those that one in so many tries, so that its times grow large.
const SHORT_WALK: u64 = 300;
const LONG_WALK: u64 = 3000;
const WALKS_PER_LONG_ONE: u64 = 32;
/// The moves for which a bias may last on average, and for which the last one looks for stale copies.
const PHASES: [u64; 3] = [15, 40, 80];
const LAST_PHASE: u64 = 50;

/// The systems of one shape: one that watches every line, and for each line one that watches only that.
pub struct Systems {
    all: System,
    pub by_line: Vec<System>,
}

impl Systems {
    pub fn new(mut all: System, mut by_line: Vec<System>) -> Self {
        for system in &mut by_line {
            let ops = all.alphabet.iter().copied();
            system.alphabet = ops
                .filter(|&op| op.value == 0 || system.watches(op))
                .collect();
        }
        all.alphabet.retain(|op| op.value == 0);
        // Versions are not the two values that the monitor of causality knows.
        all.knowledge = None;
        if all.order == Order::Partial {
            all.order = Order::Unchecked;
        }
        Self { all, by_line }
    }
}

/// A run of the system that watches this line, and what is wrong with it.
pub struct Failing {
    pub line: usize,
    pub symptom: Symptom,
    pub path: Vec<Move>,
}

/// Tries about so many `moves`, which also seed the choices, and gives the first run that fails.
pub fn simulate(
    systems: &Systems,
    moves: u64,
    resources: ResourceLimits<'_>,
) -> Result<Option<Failing>, Halt> {
    let (mut rng, mut tried) = (Rng::with_seed(moves), 0);
    for number in 1.. {
        resources.poll(tried, 0)?;
        let length = match number % WALKS_PER_LONG_ONE {
            0 => LONG_WALK,
            _ => rng.u64(LAST_PHASE + 20..SHORT_WALK),
        };
        let failing = walk(systems, length, &mut rng);
        tried += length;
        if failing.is_some() || tried >= moves {
            return Ok(failing);
        }
    }
    Ok(None)
}

fn walk(systems: &Systems, length: u64, rng: &mut Rng) -> Option<Failing> {
    let system = &systems.all;
    let (mut walker, mut versions) = (Walker::new(system, false), Versions::new(system));
    let (mut bias, phase) = (Bias::draw(system, rng), PHASES[rng.usize(..PHASES.len())]);
    let mut outcome = (0..length).rev().try_for_each(|left| {
        let made = bias.pick(&walker, rng);
        if left == LAST_PHASE {
            bias = Bias::draw(system, rng).probing(system, rng);
        } else if left > LAST_PHASE && (made.is_none() || rng.u64(..phase) == 0) {
            bias = Bias::draw(system, rng);
        }
        let Some(made) = made.filter(|it| walker.allows(it)) else {
            return Ok(());
        };
        let made = match left < SHORT_WALK {
            true => versions.numbered(made),
            false => made,
        };
        let response = walker.make_any_way(made, rng)?;
        if let Some(response) = response {
            versions.note(&walker.path, &response);
        }
        Ok(())
    });
    outcome = outcome.and_then(|()| walker.drain(rng));
    let rerun = |guess: &Guess, drains| {
        let moves = walker.path[..guess.length].iter();
        let watching = &systems.by_line[guess.line];
        let moves = moves.map(|made| guess.relabelled(watching, made));
        let (symptom, path) = shrink::rerun(watching, moves, drains)?;
        let line = guess.line;
        Some(Failing {
            line,
            symptom,
            path,
        })
    };
    let whole = walker.path.len();
    // An invariant may speak of the latest value, which only a run with a guess knows.
    let has_invariants = !system.fabric.protocol.invariants.is_empty();
    let any = has_invariants.then(|| versions.any_guess(whole, rng));
    let mut guesses = versions.suspects().chain(any);
    let stale = guesses.find_map(|guess| rerun(&guess, false));
    stale.or_else(|| outcome.err().and_then(|_| rerun(&Guess::none(whole), true)))
}
