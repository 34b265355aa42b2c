//! View abstraction: a proof of safety for any number of caches.
//!
//! A *node* is a child of the home with all that lies beneath it. A *view* is what a state holds of the home,
//! the monitors and a few nodes. The engine finds a set of views that has those of the initial states, and
//! that no step leaves, however many nodes there are. If no view fails, then no real state does.
//!
//! Views of one node suffice where the home keeps no names. They may have times and facts, and so are left to
//! [`zones::interference`](crate::engines::zones::interference). Views of two or three are found here:
//!
//! | Module | Job |
//! |---|---|
//! | [`names`] | Hides and renumbers nodes in a value |
//! | [`sorts`], [`counts`] | What a view keeps of messages and of counts |
//! | [`values`], [`steps`], [`moves`] | The parts of a view, and the step function on them |
//! | [`fixpoint`] | Closes the views under the steps of visible and of hidden nodes |
//! | [`sampling`], [`trail`] | Makes the first guesses from random runs, and retraces one that fails |
//! | [`assumptions`], [`invariants`] | Says which views can cover a protocol |

mod assumptions;
mod counts;
mod doubt;
mod fixpoint;
mod invariants;
mod moves;
mod names;
mod records;
mod sampling;
mod sorts;
mod steps;
#[cfg(test)]
mod tests;
mod trail;
mod values;

use cohesim_protocols::Protocol;

use crate::engines::zones::Inconclusive;
use crate::engines::zones::interference::{self, Alarm};
use crate::model::system::{Move, System};
use crate::report::Kind;
use crate::settings::{Halt, ResourceLimits};
pub use assumptions::{WIDEST, widths};
use counts::{Lemmas, Ones};
pub use doubt::Doubt;
use doubt::Setback;
use fixpoint::Fixpoint;
use names::Names;
pub use sampling::SAMPLED_NODES;
use steps::{Guesses, Steps};

/// How often a proof may start again with fewer guesses.
const MOST_ATTEMPTS: usize = 24;

/// The children that the home must have in the system for views of `width` nodes.
pub fn nodes_for(width: usize) -> usize {
    if width == 1 { 2 } else { names::NODES }
}

/// The protocol for views of `width` nodes. Where those are several, every message names its sender.
pub fn prepared(protocol: &Protocol, width: usize) -> Protocol {
    let mut protocol = protocol.clone();
    (protocol.messages.iter_mut()).for_each(|it| it.sender_is_read |= width > 1);
    protocol
}

/// The number of the views of `width` nodes that prove safety for any number, or why they do not.
pub fn prove(
    system: &System,
    width: usize,
    resources: ResourceLimits<'_>,
) -> Result<Result<u64, Doubt>, Halt> {
    if width == 1 {
        return prove_by_interference(system, resources);
    }
    let names = Names::new(system);
    match closed_views(&names, width, resources) {
        Ok(fixpoint) => Ok(Ok(fixpoint.views.len() as u64)),
        Err(Setback::Doubt(doubt)) => Ok(Err(doubt)),
        Err(Setback::Refuted) => Ok(Err(Doubt::outside(
            "no sorts of messages and no signs of counts were found that hold",
        ))),
        Err(Setback::Halted(halt)) => Err(halt),
    }
}

/// The failure of the runs that views of several nodes of `system` are guessed from, if they have one. Its moves
/// are those of `real`, which has [`SAMPLED_NODES`] nodes.
pub fn sampled_failure(system: &System, real: &System) -> Option<(Kind, Vec<Move>)> {
    let mut trail = Vec::new();
    widths(system).ok().filter(|it| *it.end() > 1)?;
    sampling::sorts(&Names::new(system), &mut trail).err()?;
    trail::retrace(system, &trail, real)
}

/// The fixpoint under the first rule for [`Ones`] that raises no alarm, or else the first alarm.
fn closed_views<'a>(
    names: &'a Names<'a>,
    width: usize,
    mut resources: ResourceLimits<'a>,
) -> Result<Fixpoint<'a>, Setback> {
    let (sorts, mut first_alarm) = (sampling::sorts(names, &mut Vec::new())?, None);
    for ones in [Ones::PiledSender, Ones::Partner, Ones::Nobody] {
        let mut guesses = Guesses {
            sorts: sorts.clone(),
            ones,
            lemmas: Lemmas::default(),
        };
        let sampled = sampling::refute_lemmas(names, &mut guesses);
        match sampled
            .and_then(|()| closed_under_guesses(names, width, &mut guesses, &mut resources))
        {
            Err(Setback::Doubt(doubt)) if doubt.is_alarm => _ = first_alarm.get_or_insert(doubt),
            Err(Setback::Halted(Halt::Budget)) if first_alarm.is_some() => break,
            outcome => return outcome,
        }
        if !guesses.lemmas.has_met_one {
            break;
        }
    }
    Err(first_alarm.map_or(Setback::Refuted, Setback::Doubt))
}

/// Drops guesses until the rest hold at a fixpoint. Every attempt is taken from the budget.
fn closed_under_guesses<'a>(
    names: &'a Names<'a>,
    width: usize,
    guesses: &mut Guesses,
    resources: &mut ResourceLimits<'a>,
) -> Result<Fixpoint<'a>, Setback> {
    for _ in 0..MOST_ATTEMPTS {
        let mut fixpoint = Fixpoint::new(Steps::new(names, guesses, width, true), *resources);
        let outcome = fixpoint.run();
        tracing::debug!(width, ?guesses.ones, views = fixpoint.views.len(), ?outcome, "attempted");
        *guesses = fixpoint.steps.guesses();
        resources.budget = (resources.budget).map(|it| it.saturating_sub(fixpoint.cost()));
        if let Err(Setback::Refuted) = outcome {
            continue;
        }
        outcome?;
        // A system with fewer nodes has no such views, and far fewer states than there are views.
        for nodes in 1..width {
            let steps = Steps::new(names, guesses, nodes, false);
            Fixpoint::new(steps, resources.within(None)).run()?;
        }
        return Ok(fixpoint);
    }
    Err(Setback::Refuted)
}

fn prove_by_interference(
    system: &System,
    resources: ResourceLimits<'_>,
) -> Result<Result<u64, Doubt>, Halt> {
    let fabric = &system.fabric;
    Ok(match interference::search(system, resources) {
        Ok(Ok(views)) => Ok(views),
        Ok(Err(Alarm::Stale)) => Err(Doubt::alarm("a warp may act on a stale value")),
        Ok(Err(Alarm::Interference)) => Err(Doubt::alarm(
            "a move of another cache may break an invariant, or a kernel may start too early",
        )),
        Ok(Err(Alarm::Move(made))) => {
            let machine = &fabric.machine(made.action.controller).name;
            Err(Doubt::alarm(match fabric.for_handler(&made.event) {
                Some(it) => format!(
                    "`{machine}` may fail on {}",
                    fabric.protocol.trigger_name(it.trigger)
                ),
                None => "a kernel may start too early".to_owned(),
            }))
        }
        Err(Inconclusive::Halted(halt)) => return Err(halt),
        Err(
            Inconclusive::TooManyTimes | Inconclusive::Undecided | Inconclusive::TooLargeToDecide,
        ) => Err(Doubt::outside("a view has too many times for a zone")),
    })
}
