//! Random simulation under the monitors, for shapes that no search can exhaust.
//!
//! A walk runs any program on the plain machine, with the protocol's own constants. A *free* walk has no aim
//! but a [bias](bias) that changes every few dozen moves. A [hand-off](hand_off) steers towards a stale read,
//! a [march](march) towards a full table, and a [symmetric walk](mirror) towards a cycle. At the end of a walk
//! the messages are drained, to show a deadlock. Writes have [versions](versions), and
//! wherever an access is out of date, the walk is run again with the monitors watching the store that it
//! missed. A walk proves nothing. But a monitor sees any stale access, where a random test sees only a
//! forbidden outcome.

mod bias;
mod bystanders;
mod copies;
mod hand_off;
mod march;
mod mirror;
mod neighbours;
mod operations;
mod schedule;
mod shrink;
mod splitting;
mod versions;
mod walk;
mod walker;

use fastrand::Rng;

use crate::settings::{Halt, ResourceLimits};
use bias::Bias;
pub use bias::{one_of, weighted};
pub use neighbours::issuers;
use schedule::Schedule;
pub use shrink::shrunk;
use splitting::Splitter;
use walk::Walk;
pub use walk::{Failing, Systems};
pub use walker::{Symptom, Walker};

/// The most moves that a walk tries as a rule, and those that one in so many tries, so that its times grow large.
const SHORT_WALK: u64 = 300;
const LONG_WALK: u64 = 3000;
const WALKS_PER_LONG_ONE: u64 = 32;
/// The moves for which a bias may last on average, and for which the last one looks for stale copies.
const PHASES: [u64; 3] = [15, 40, 80];
const LAST_PHASE: u64 = 50;

/// How a walk chooses its moves.
#[derive(Clone, Copy, Debug)]
pub enum Strategy {
    Free,
    HandOffs,
    Marches,
    Symmetric,
}

/// Tries about so many `moves`, which also seed the choices, and gives the first run that fails.
pub fn simulate(
    systems: &Systems,
    (strategy, moves): (Strategy, u64),
    resources: ResourceLimits<'_>,
) -> Result<Option<Failing>, Halt> {
    let (mut rng, mut tried) = (Rng::with_seed(moves), 0);
    let mut splitter = Splitter::new(systems);
    for number in 1.. {
        resources.poll(tried, 0)?;
        let length = match number % WALKS_PER_LONG_ONE {
            0 => LONG_WALK,
            _ => rng.u64(LAST_PHASE + 20..SHORT_WALK),
        };
        let mut whole = |walk: Script<'_>| drained(systems, walk, &mut tried, &mut rng);
        let failing = match strategy {
            Strategy::Free => whole(&|schedule, rng| free_walk(&mut schedule.walk, length, rng)),
            Strategy::Marches => whole(&march::march),
            Strategy::Symmetric => whole(&mirror::mirror),
            Strategy::HandOffs => splitter.hand_off(&mut tried, &mut rng),
        };
        if failing.is_some() || tried >= moves {
            return Ok(failing);
        }
    }
    Ok(None)
}

/// What a walk does before it is drained.
type Script<'a> = &'a dyn Fn(&mut Schedule<'_>, &mut Rng) -> Result<(), Symptom>;

/// Makes one walk from the start to its drained end, and judges it. Adds its moves to `tried`.
fn drained(
    systems: &Systems,
    script: Script<'_>,
    tried: &mut u64,
    rng: &mut Rng,
) -> Option<Failing> {
    let mut schedule = Schedule::new(Walk::new(systems));
    let outcome = script(&mut schedule, rng).and_then(|()| schedule.drain(rng));
    *tried += 1 + schedule.walk.attempts;
    schedule.walk.judge(0, outcome.is_err(), rng)
}

fn free_walk(walk: &mut Walk<'_>, length: u64, rng: &mut Rng) -> Result<(), Symptom> {
    let system = walk.walker.system;
    let (mut bias, phase) = (Bias::draw(system, rng), PHASES[rng.usize(..PHASES.len())]);
    (0..length).rev().try_for_each(|left| {
        let made = bias.pick(&walk.walker, rng);
        if left == LAST_PHASE {
            bias = Bias::draw(system, rng).probing(system, rng);
        } else if left > LAST_PHASE && (made.is_none() || rng.u64(..phase) == 0) {
            bias = Bias::draw(system, rng);
        }
        made.map_or(Ok(()), |it| {
            walk.attempt(it, left < SHORT_WALK, rng).map(drop)
        })
    })
}
