//! What is left undone when a run gets stuck.

use indexmap::IndexSet;

use crate::fabric::Concrete;
use crate::narrate::Narrator;
use crate::system::{Part, RouteKind, State, System};

pub fn waiting(system: &System, narrator: &Narrator<'_>, state: &State) -> Vec<String> {
    let mut lines = IndexSet::new();
    for part in state {
        if let Part::Warp(warp) = part {
            lines.extend(warp.0.iter().map(|entry| {
                let missing = if entry.completed {
                    "performed"
                } else {
                    "completed"
                };
                let l1 = system
                    .fabric
                    .topology
                    .controller_name(system.fabric.l1_of(entry.op.warp.into()));
                format!("{} at {l1} is never {missing}", narrator.op(entry.op))
            }));
        }
    }
    let has_unfinished = !lines.is_empty();
    for step in system
        .steps(state, Concrete::REAL)
        .iter()
        .filter(|step| step.next.is_none())
    {
        let route = step.made.route;
        let matters = match route.kind {
            RouteKind::Deliver | RouteKind::Stage => true,
            RouteKind::Issue => !has_unfinished,
            _ => false,
        };
        if let (true, Part::Controller(controller), Some(event)) = (
            matters,
            &state[route.controller],
            system.event(&step.made.offer.stimulus),
        ) {
            lines.insert(narrator.stall(route.controller, event, controller, &step.reaction));
        }
    }
    for route in system
        .routes
        .iter()
        .filter(|route| route.kind == RouteKind::Deliver)
    {
        if let Part::Channel(channel) = &state[route.source] {
            let heads: Vec<usize> = channel.deliverable(&system.fabric).collect();
            let queued = channel.0.iter().enumerate().filter(|(index, packet)| {
                !heads.contains(index) && system.fabric.lane(packet).1.is_some()
            });
            lines.extend(queued.map(|(_, packet)| {
                let (what, at) = (
                    narrator.event(system.fabric.arrival(packet)),
                    system.fabric.topology.controller_name(route.controller),
                );
                format!("{what} is queued behind another message to {at}")
            }));
        }
    }
    for (id, part) in state.iter().enumerate() {
        if let Part::Controller(controller) = part {
            lines.extend(controller.parked.iter().map(|(queue, _, held)| {
                let (at, queue) = (
                    system.fabric.topology.controller_name(id),
                    &system.fabric.machine(id).queues[*queue].name,
                );
                format!(
                    "{} is parked in {queue} at {at}",
                    narrator.event(held.event())
                )
            }));
        }
    }
    lines.into_iter().collect()
}
