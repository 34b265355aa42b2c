//! The wait-for information of a stuck state: what is unfinished, stalled, queued or parked.

use indexmap::IndexSet;

use crate::model::fabric::{Concrete, Effect, Event, Packet};
use crate::model::system::{Action, ActionKind, Part, Role, State, Step, System};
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
        let full = full_queue(system, state, &step).map_or(String::new(), |it| format!(": {it}"));
        lines.extend(narrator.stall(state, &step).map(|stall| stall + &full));
    }
    for (part, role) in state.iter().zip(&system.roles) {
        if let (Part::Channel(channel), &(Role::Inbox(to) | Role::Uplink(_, to))) = (part, role) {
            let heads: Vec<usize> = system.deliverable(channel).collect();
            let packets = channel.0.iter().enumerate();
            let has_queue = |it: &Packet| fabric.fifo(it).1.is_some() || fabric.is_crossing(it);
            let queued = packets.filter(|(at, it)| !heads.contains(at) && has_queue(it));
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

/// Names a finite queue that has no room for what a step sends, if there is one.
fn full_queue(system: &System, state: &State, step: &Step) -> Option<String> {
    let (fabric, capacity) = (&system.fabric, system.fabric.shape.queue);
    let sent = step
        .response
        .effects
        .iter()
        .filter_map(|effect| match effect {
            Effect::Send { to, packet } => Some((*to, packet)),
            Effect::Perform { .. } | Effect::Complete(_) => None,
        });
    sent.clone()
        .filter(|_| capacity != 0)
        .find_map(|(to, packet)| {
            let network = fabric.fifo(packet).0;
            let shares = |other: &Packet| fabric.fifo(other).0 == network;
            let Part::Channel(channel) = &state[system.channel_for(to, packet)] else {
                return None;
            };
            let leaves = step.made.action.controller == to
                && matches!(&step.made.event, Event::Deliver(taken) if shares(taken));
            let held = channel.0.iter().filter(|it| shares(it)).count() - usize::from(leaves);
            let needed = sent.clone().filter(|it| it.0 == to && shares(it.1)).count();
            let (network, receiver) = (
                &fabric.protocol.networks[network].name,
                fabric.topology.controller_name(to),
            );
            let queue = format!("the `{network}` queue of {receiver}");
            let message = &fabric.protocol.messages[packet.message].name;
            (held + needed > capacity).then(|| match needed {
                1 => format!("it sends {message}, but {queue} is full"),
                _ => format!(
                    "it sends {needed} messages at once, but {queue} is full after {}",
                    capacity - held
                ),
            })
        })
}
