//! The wait-for information of a stuck state: what is unfinished, stalled, queued or parked.

use indexmap::IndexSet;

use crate::model::fabric::Concrete;
use crate::model::system::{Action, ActionKind, Part, Role, State, System};
use crate::trace::narration::Narrator;

pub fn waiting(system: &System, state: &State) -> Vec<String> {
    let (fabric, narrator, mut lines) = (&system.fabric, Narrator::new(system), IndexSet::new());
    let name = |id| fabric.topology.controller_name(id);
    for part in state {
        if let Part::Warp(warp) = part {
            lines.extend(warp.0.iter().map(|entry| {
                let missing = match entry.life.completed {
                    true => "performed",
                    false => "completed",
                };
                format!("{} is never {missing}", narrator.op_at_l1(entry.op))
            }));
        }
    }
    for (index, thread) in system.threads(state).iter().enumerate() {
        let issued = thread.window.iter().filter(|entry| entry.issued);
        lines
            .extend(issued.map(|it| format!("{} is unfinished", narrator.micro_op(index, it.tag))));
    }
    // A warp that may issue anything has many operations that stall, which say little.
    let threads = system.threads(state);
    let nothing_waits = lines.is_empty() && !threads.iter().any(|it| it.is_waiting());
    let matters =
        |it: &Action| system.is_fair_to(it) || it.kind == ActionKind::Issue && nothing_waits;
    for step in system.steps_of(state, Concrete::REAL, &matters) {
        lines.extend(narrator.stall(state, &step));
    }
    for (part, role) in state.iter().zip(&system.roles) {
        if let (Part::Channel(channel), &(Role::Inbox(to) | Role::Uplink(_, to))) = (part, role) {
            let heads: Vec<usize> = channel.deliverable(fabric).collect();
            let packets = channel.0.iter().enumerate();
            let queued =
                packets.filter(|(at, it)| !heads.contains(at) && fabric.fifo(it).1.is_some());
            lines.extend(queued.map(|(_, packet)| {
                let what = narrator.event(fabric.arrival(packet));
                format!("{what} is queued behind another message to {}", name(to))
            }));
        }
    }
    for (id, controller) in state.iter().map_while(Part::controller).enumerate() {
        lines.extend(controller.parked.iter().map(|(queue, _, held)| {
            let (what, queues) = (narrator.event(held.event()), &fabric.machine(id).queues);
            format!(
                "{what} is parked in {} at {}",
                queues[*queue].name,
                name(id)
            )
        }));
    }
    lines.into_iter().collect()
}
