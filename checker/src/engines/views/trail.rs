//! From a sampled run that fails to the same run on the plain machine, where it is a counterexample.

use cohesim_protocols::ControllerId;
use itertools::Itertools;

use crate::model::fabric::{Concrete, Event};
use crate::model::system::{Move, System};
use crate::report::Kind;

/// The most states that are followed at once.
const BEAM: usize = 256;

/// The controller and the event of each move of a run.
pub type Trail = Vec<(ControllerId, Event)>;

/// What a move has in common with its counterpart in a system of another size, whose units have other numbers.
fn likeness(system: &System, controller: ControllerId, event: &Event) -> impl PartialEq + use<> {
    let place = |id: ControllerId| {
        let unit = &system.fabric.topology.units()[id];
        (unit.machine, unit.cus.start)
    };
    let event = match event {
        Event::Deliver(packet) => Ok((packet.message, packet.sender.map(place))),
        other => Err(other.clone()),
    };
    (place(controller), event)
}

/// The first failure on the way of `real` along a trail of `sampled`, with the moves to it. A trail leaves out
/// choices and values, so every way of each move is followed.
pub fn retrace(sampled: &System, trail: &Trail, real: &System) -> Option<(Kind, Vec<Move>)> {
    let mut beam = vec![(real.initial(), Vec::new())];
    for (controller, event) in trail {
        let (wanted, mut next) = (likeness(sampled, *controller, event), Vec::new());
        for (state, path) in &beam {
            let moves = real.moves(state, &|_| true).into_iter();
            let alike =
                moves.filter(|it| likeness(real, it.action.controller, &it.event) == wanted);
            for step in alike.flat_map(|made| real.ways(state, made, Concrete::REAL)) {
                let path = [path, std::slice::from_ref(&step.made)].concat();
                if let Some(failure) = step.failure() {
                    return Some((failure.kind, path));
                }
                next.extend(step.next.and_then(Result::ok).map(|state| (state, path)));
            }
        }
        beam = (next.into_iter().unique_by(|it| it.0.clone()).take(BEAM)).collect();
    }
    None
}
