//! Polling walks: a random search for the failures of progress that need the protocol's own constants.
//!
//! The exhaustive searches shrink every lease to 1 and stop at small times. A polling walk runs a random
//! [script](script) on the plain machine instead: a prelude that contains a write, and then a loop that polls
//! for it while every clock advances. A loop that merely takes long shows nothing. It is reported only with a
//! fair cycle that provably repeats for ever. Operations run to their ends, so a deadlock or a livelock on the
//! way shows too.
//!
//! Most preludes continue one from a [pool](pool) of those that have reached something new.

mod author;
mod pool;
mod run;
mod script;
mod shrink;

use fastrand::Rng;

use crate::model::system::System;
use crate::settings::{Halt, ResourceLimits};
use author::Author;
use pool::Pool;
pub use run::{Ending, Finding};
use script::Pace;

/// Tight loops are long even in a correct protocol, so they get only one move in so many.
const MOVES_PER_TIGHT_ONE: u64 = 4;

/// Runs scripts for about so many `moves`, which also seed them, and gives the first failure, cut down to
/// the steps that matter. The system is [`System::polling`].
pub fn search(
    system: &System,
    moves: u64,
    resources: ResourceLimits<'_>,
) -> Result<Option<Finding>, Halt> {
    let (author, mut pool) = (Author::new(system), Pool::new(system));
    let (mut rng, mut spent, mut tight) = (Rng::with_seed(moves), 0, 0);
    let mut ageing = Some(author.ageing(&mut rng));
    while spent < moves {
        resources.poll(spent, 0)?;
        let (theme, (mut runner, mut prelude)) = (author.theme(&mut rng), pool.draw(&mut rng));
        let is_ageing = ageing.is_some();
        let more = (ageing.take()).unwrap_or_else(|| author.continuation(&theme, &mut rng));
        let outcome = runner.play(&more);
        prelude.extend(more);
        // It may take any number of ticks to reach late times, and the scripts after that need their moves.
        spent += u64::from(!is_ageing) * std::mem::take(&mut runner.spent);
        if outcome.is_ok() {
            pool.offer(&runner, &prelude);
        }

        let is_tight = tight * MOVES_PER_TIGHT_ONE < spent;
        let pace = if is_tight { Pace::Tight } else { Pace::Slowing };
        let mut script = author.finale(theme, pace, &mut rng);
        let outcome = outcome.and_then(|()| runner.follow(&script));
        spent += runner.spent;
        tight += u64::from(is_tight) * runner.spent;
        if let Some(finding) = runner.finding(outcome) {
            script.prelude.splice(..0, prelude);
            return Ok(Some(shrink::shrunk(system, script, finding)));
        }
    }
    Ok(None)
}
