//! The copies of a line that are older than some write, wherever a state holds them.

use cohesim_protocols::ir::{MachineId, MessageId, StateId, StateSet, Trigger, Type};
use cohesim_protocols::{ControllerId, Line, Word};

use super::walker::Walker;
use crate::model::fabric::value_of;
use crate::model::system::{Part, Role};

/// What holds a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Holder {
    /// A field of a line in this state.
    Line(StateId),
    /// Memory, under a line of the home in this state.
    Memory(StateId),
    /// A message that is in flight or parked.
    Message(MessageId),
}

#[derive(Clone, Copy, Debug)]
pub struct StaleCopy {
    /// The controller that has the copy, or will get it.
    pub controller: ControllerId,
    pub holder: Holder,
}

/// The copies of a line whose first word has an earlier version than this one.
pub fn stale_copies(walker: &Walker<'_>, line: Line, version: u8) -> Vec<StaleCopy> {
    let (fabric, mut copies) = (&walker.system.fabric, Vec::new());
    let is_old = |data: Word| value_of(data, 0).is_some_and(|it| it < version);
    let has_old = |types: &mut dyn Iterator<Item = Type>, words: &[Word]| {
        (types.zip(words)).any(|(ty, &word)| ty == Type::Data && is_old(word))
    };
    let in_message = |message: MessageId, of: Option<Line>, args: &[Word]| {
        let fields = &fabric.protocol.messages[message].fields;
        (of == Some(line) && has_old(&mut fields.iter().map(|it| it.ty), args))
            .then_some(Holder::Message(message))
    };
    for (part, role) in walker.state.iter().zip(&walker.system.roles) {
        let (controller, holders): (_, Vec<_>) = match (part, *role) {
            (Part::Controller(it), Role::Controller(id))
                if fabric.lines_of(id).any(|it| it == line) =>
            {
                let (state, words) = fabric.line(id, it, line);
                let fields = &fabric.machine(id).states[state].fields;
                let in_line = has_old(&mut fields.iter().map(|it| it.ty), words);
                let in_memory = fabric.memory(id, it, line).is_some_and(is_old);
                let parked = it
                    .parked
                    .iter()
                    .filter_map(|(_, _, event)| match event.trigger {
                        Trigger::Message(it) => in_message(it, event.line, &event.args),
                        _ => None,
                    });
                let own = [
                    in_line.then_some(Holder::Line(state)),
                    in_memory.then_some(Holder::Memory(state)),
                ];
                (id, own.into_iter().flatten().chain(parked).collect())
            }
            (Part::Channel(channel), Role::Inbox(to) | Role::Uplink(_, to)) => {
                let packets = channel.0.iter();
                (
                    to,
                    packets
                        .filter_map(|it| in_message(it.message, it.line, &it.args))
                        .collect(),
                )
            }
            _ => continue,
        };
        copies.extend(
            holders
                .into_iter()
                .map(|holder| StaleCopy { controller, holder }),
        );
    }
    copies
}

/// A controller without its values, as one line sees it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Outline {
    machine: MachineId,
    state: StateId,
    /// Which of the line's fields and of the variables are not 0.
    is_set: u64,
    /// The transient states of other lines.
    busy: StateSet,
}

pub fn outline(walker: &Walker<'_>, id: ControllerId, line: Line) -> Outline {
    let (fabric, Some(controller)) = (&walker.system.fabric, walker.state[id].controller()) else {
        return Outline::default();
    };
    let (machine, (state, fields)) = (fabric.machine(id), fabric.line(id, controller, line));
    let shared = fabric.variables(id).filter(|it| it.1.is_none());
    let variables = shared.map(|(it, _)| fabric.variable(id, controller, it, 0));
    let values = fields.iter().copied().chain(variables);
    let others = fabric
        .entries_of(id)
        .filter(|&it| it != fabric.entry_of(id, line));
    let others = others.map(|it| fabric.line(id, controller, it).0);
    Outline {
        machine: fabric.machine_id(id),
        state,
        is_set: values.fold(0, |set, it| set << 1 | u64::from(it != 0)),
        busy: (others.filter(|&it| machine.states[it].transient)).fold(0, |set, it| set | 1 << it),
    }
}
