//! Delta debugging of a walk: moves are left out for as long as the rest shows the same symptom.

use fastrand::Rng;

use super::walker::{Symptom, Walker};
use crate::model::fabric::Event;
use crate::model::system::{ActionKind, Move, System};
use crate::report::Kind;

/// The moves that all the attempts together may make.
const BUDGET: usize = 600_000;

/// A shorter run with the same symptom.
pub fn shrunk(system: &System, symptom: Symptom, mut path: Vec<Move>) -> Vec<Move> {
    let drains = symptom == Symptom::Failure(Kind::Deadlock);
    if symptom == Symptom::Endless {
        return path;
    }
    let mut spent = 0;
    loop {
        let before = path.len();
        let mut attempt = |path: &mut Vec<Move>, is_kept: &dyn Fn(usize, &Move) -> bool| {
            spent += path.len();
            let kept = path.iter().enumerate().filter(|it| is_kept(it.0, it.1));
            let kept = kept.map(|it| it.1.clone());
            let shorter = (spent < BUDGET)
                .then(|| rerun(system, kept, drains))
                .flatten();
            shorter
                .filter(|it| it.0 == symptom && it.1.len() < path.len())
                .map(|it| *path = it.1)
                .is_some()
        };
        for source in 0..system.roles.len() {
            attempt(&mut path, &|_, made| {
                made.action.source != source || made.action.kind.is_internal()
            });
        }
        for size in (0..=path.len().max(1).ilog2())
            .rev()
            .map(|power| 1 << power)
        {
            let mut start = 0;
            while start < path.len() {
                // Deliveries mostly stay, since the moves that are left may need them.
                let is_outside = |at| !(start..start + size).contains(&at);
                let has_shrunk = attempt(&mut path, &|at, made| {
                    is_outside(at) || made.action.kind.is_internal()
                }) || attempt(&mut path, &|at, _| is_outside(at));
                start += if has_shrunk { 0 } else { size };
            }
        }
        if path.len() == before || spent >= BUDGET {
            return path;
        }
    }
}

/// The run that makes those of the `moves` that it can, and then perhaps `drains`, if it has a symptom.
pub fn rerun(
    system: &System,
    mut moves: impl Iterator<Item = Move>,
    drains: bool,
) -> Option<(Symptom, Vec<Move>)> {
    let mut walker = Walker::new(system, true);
    let mut outcome = moves.try_for_each(|planned| match counterpart(&walker, planned) {
        Some(made) => walker.make(made).map(drop),
        None => Ok(()),
    });
    if drains {
        outcome = outcome.and_then(|()| walker.drain(&mut Rng::with_seed(0)));
    }
    Some((outcome.err()?, walker.path))
}

/// The move of the walker's state that is most like one of another run.
fn counterpart(walker: &Walker<'_>, planned: Move) -> Option<Move> {
    let (action, state) = (planned.action, &walker.state);
    let events = || {
        walker
            .system
            .enabled_events(action, &state[action.source])
            .into_iter()
    };
    let event = match &planned.event {
        Event::Deliver(packet) => events()
            .filter(|it| matches!(it, Event::Deliver(it) if (it.message, it.line, it.sender) == (packet.message, packet.line, packet.sender)))
            .max_by_key(|it| *it == planned.event)?,
        event if matches!(action.kind, ActionKind::Stage | ActionKind::EndKernel) => events().find(|it| it == event)?,
        event => event.clone(),
    };
    Some(Move { event, ..planned }).filter(|made| walker.allows(made))
}
