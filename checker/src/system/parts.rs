//! The parts of a state, and how each takes its inputs.

use cohesim_protocols::Word;
use cohesim_protocols::ir::Type;

use super::warp::Warp;
use super::witness::{Access, Order, Witness};
use super::{PartId, Role, Stimulus, Summary, System};
use crate::fabric::{Channel, Controller, Op, Packet, Times};
use crate::report::{Failure, Kind};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Part {
    Controller(Controller),
    Channel(Channel),
    Warp(Warp),
    Witness(Witness),
    /// The stage of the kernel boundary, and the set of controllers yet to take it. A kernel is
    /// running if that set is empty.
    Boundary {
        stage: usize,
        due: u64,
    },
}

/// What a move does to a part other than the controller that makes it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    Send(Packet),
    /// With the warp's clock.
    Issue(Op, Word),
    /// With the logical time.
    Perform(Op, Word),
    /// With the warp's clock.
    Complete(Op, Word),
    /// A write of this value to this line's watched word is issued.
    Intend(u8, u8),
    Access(Access),
    Launch,
    /// The physical clock advances to this time.
    Now(Word),
}

/// Why a move leads nowhere.
#[derive(Clone, Debug)]
pub enum Stop {
    /// It contradicts the witness's guess. The same move with the other guess is explored.
    Pruned,
    /// It takes a time past the bound, or waits for a time that will come.
    Cut,
    /// It sends to a full queue, and so stalls.
    Full,
    Failed(Failure),
}

impl System {
    pub fn initial_part(&self, part: PartId) -> Part {
        match self.roles[part] {
            Role::Controller(id) => Part::Controller(self.fabric.initial(id)),
            Role::Inbox(_) | Role::Uplink(..) => Part::Channel(Channel::default()),
            Role::Warp(_) => Part::Warp(Warp::default()),
            Role::Witness => Part::Witness(Witness::new(self.order, self.watched_lines)),
            Role::Boundary => Part::Boundary { stage: 0, due: 0 },
        }
    }

    pub fn summary(&self, id: PartId, part: &Part) -> Summary {
        let mut summary = Summary::default();
        match part {
            Part::Controller(controller) => {
                [summary.readable, summary.writable] = self.fabric.permissions(id, controller)
            }
            Part::Warp(warp) => {
                summary.waiting = warp.0.iter().any(|entry| !entry.completed);
                summary.unfinished = !warp.0.is_empty();
            }
            Part::Boundary { due, .. } => summary.at_boundary = *due != 0,
            Part::Channel(_) | Part::Witness(_) => {}
        }
        summary
    }

    pub fn absorb(
        &self,
        id: PartId,
        part: &mut Part,
        input: &Input,
        times: &mut dyn Times,
    ) -> Result<(), Stop> {
        let result = match (part, input) {
            (Part::Channel(channel), Input::Send(packet)) => {
                let network = self.fabric.lane(packet).0;
                let waiting = channel
                    .0
                    .iter()
                    .filter(|other| self.fabric.lane(other).0 == network);
                if self.fabric.shape.queue != 0 && waiting.count() == self.fabric.shape.queue {
                    return Err(Stop::Full);
                }
                channel.push(&self.fabric, packet.clone());
                if self.fabric.shape.queue == 0 {
                    self.within_backlog(channel.0.len())
                } else {
                    Ok(())
                }
            }
            (Part::Controller(controller), &Input::Now(time)) => {
                self.fabric.set_now(id, controller, time);
                Ok(())
            }
            (Part::Warp(warp), &Input::Issue(op, clock)) => {
                warp.issue(op, clock);
                Ok(())
            }
            (Part::Warp(warp), &Input::Perform(op, at)) => warp.perform(op, at, self.order, times),
            (Part::Warp(warp), &Input::Complete(op, clock)) => {
                warp.complete(op, clock, self.order, times)
            }
            (Part::Warp(warp), Input::Launch) => warp.launch(),
            (Part::Witness(witness), &Input::Intend(line, value)) => {
                return witness.admits(line, value);
            }
            (Part::Witness(witness), &Input::Access(access)) => {
                return witness.access(access, self.order, times);
            }
            (Part::Witness(witness), Input::Launch) => {
                witness.launch();
                Ok(())
            }
            (part, input) => unreachable!("{input:?} was addressed to {part:?}"),
        };
        result.map_err(Stop::Failed)
    }

    pub(super) fn within_backlog(&self, waiting: usize) -> Result<(), Failure> {
        if waiting <= self.fabric.backlog_limit() {
            return Ok(());
        }
        Err(Failure::new(
            Kind::Overflow,
            format!(
                "{waiting} messages wait for one controller, and nothing holds more back; if that is meant, give the shape a finite `queue`"
            ),
        ))
    }

    /// Visits every value of a part that may be a time, a node, a set or an operation.
    pub fn visit(&self, id: PartId, part: &mut Part, visit: &mut impl FnMut(Type, &mut Word)) {
        let logical = self.order == Order::Logical;
        match part {
            Part::Controller(controller) => self.fabric.visit(id, controller, visit),
            Part::Channel(channel) => channel
                .0
                .iter_mut()
                .for_each(|packet| self.fabric.visit_packet(packet, visit)),
            Part::Warp(warp) => {
                for entry in &mut warp.0 {
                    let mut op = entry.op.encode();
                    visit(Type::Op, &mut op);
                    entry.op = Op::decode(op);
                    if logical {
                        visit(Type::Time, &mut entry.time);
                    }
                }
            }
            Part::Witness(Witness::Before(latest)) => {
                latest.iter_mut().for_each(|time| visit(Type::Time, time))
            }
            Part::Witness(Witness::After { at, .. }) if logical => visit(Type::Time, at),
            Part::Witness(_) | Part::Boundary { .. } => {}
        }
    }

    pub fn visit_times(&self, id: PartId, part: &mut Part, visit: &mut impl FnMut(&mut Word)) {
        self.visit(id, part, &mut only_times(visit));
    }

    /// Sets every time in a part to 0.
    pub fn untime(&self, id: PartId, part: &mut Part) {
        self.visit_times(id, part, &mut |time| *time = 0);
        if let Part::Channel(channel) = part {
            channel.sort(&self.fabric);
        }
    }

    /// A stimulus with every time in it 0.
    pub fn untimed(&self, mut stimulus: Stimulus) -> Stimulus {
        if let Stimulus::Deliver(packet) = &mut stimulus {
            self.fabric
                .visit_packet(packet, &mut only_times(&mut |time| *time = 0));
        }
        stimulus
    }

    pub fn visit_input_times(&self, input: &mut Input, visit: &mut impl FnMut(&mut Word)) {
        match input {
            Input::Send(packet) => self.fabric.visit_packet(packet, &mut only_times(visit)),
            Input::Now(time) => visit(time),
            Input::Issue(_, time)
            | Input::Perform(_, time)
            | Input::Complete(_, time)
            | Input::Access(Access { at: time, .. })
                if self.order == Order::Logical =>
            {
                visit(time);
            }
            _ => {}
        }
    }
}

fn only_times(visit: &mut impl FnMut(&mut Word)) -> impl FnMut(Type, &mut Word) {
    |ty, word| {
        if ty == Type::Time {
            visit(word);
        }
    }
}
