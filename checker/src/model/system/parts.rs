//! The parts of a state, and how each takes its inputs.

use cohesim_protocols::ir::Type;
use cohesim_protocols::{ControllerId, UnitId, Word};

use super::System;
use super::actions::Summary;
use super::boundary::Boundary;
use super::caps::{CountChange, InFlight};
use crate::model::drivers::any_program::{ProgramOrder, Warp};
use crate::model::drivers::given_program::{ThreadInput, ThreadState};
use crate::model::drivers::lifecycle::check_launch;
use crate::model::fabric::{Channel, Controller, Op, Packet, Stop, Times};
use crate::model::monitors::ghost_clocks::GhostClocks;
use crate::model::monitors::witness::{Access, Order, Witness};
use crate::report::{Failure, Kind};

pub type PartId = usize;

/// What a part of the state is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Controller(ControllerId),
    /// The messages to a controller that are in none of its uplinks.
    Inbox(ControllerId),
    /// The messages from one child to a controller that name their sender. One channel for all
    /// the children would have too many values to tabulate.
    Uplink(UnitId, ControllerId),
    Warp(usize),
    /// The ghost clocks of the warps of this L1.
    Ghosts(ControllerId),
    /// The counts of the operations and the messages in flight, where a configuration has a cap.
    InFlight,
    Witness,
    Boundary,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Controller(Controller),
    Channel(Channel),
    /// A warp that runs any program.
    Warp(Warp),
    Witness(Witness),
    Boundary(Boundary),
    /// A warp that runs a thread of the given program.
    Thread(Box<ThreadState>),
    Ghosts(GhostClocks),
    InFlight(InFlight),
}

impl Part {
    pub fn controller(&self) -> Option<&Controller> {
        match self {
            Self::Controller(controller) => Some(controller),
            _ => None,
        }
    }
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
    /// The next kernel starts.
    Launch,
    /// The physical clock advances to this time.
    Now(Word),
    Thread(ThreadInput),
    /// This warp reads the first value from the watched word, and writes the second.
    Values(u8, Option<u8>, Option<u8>),
    InFlight(CountChange),
}

impl System {
    pub fn initial_part(&self, part: PartId) -> Part {
        match self.roles[part] {
            Role::Controller(id) => Part::Controller(self.fabric.initial(id)),
            Role::Inbox(_) | Role::Uplink(..) => Part::Channel(Channel::default()),
            Role::Warp(warp) => match self.thread_on(warp) {
                Some((program, it)) => Part::Thread(ThreadState::new(&program.code[it]).into()),
                None => Part::Warp(Warp::default()),
            },
            Role::Witness => Part::Witness(Witness::new(self.order, self.watched_lines.end)),
            Role::Ghosts(_) => Part::Ghosts(GhostClocks::new(self.fabric.shape.warps)),
            Role::InFlight => Part::InFlight(InFlight::default()),
            Role::Boundary => Part::Boundary(Boundary::default()),
        }
    }

    pub fn summary(&self, id: PartId, part: &Part) -> Summary {
        let mut summary = Summary::default();
        match part {
            Part::Controller(controller) => {
                [summary.readable, summary.writable] = self.fabric.permissions(id, controller)
            }
            Part::Warp(warp) => {
                summary.waiting = warp.0.iter().any(|entry| !entry.life.completed);
                summary.unfinished = !warp.0.is_empty();
            }
            Part::Thread(state) => {
                let running = self.thread_on(id - self.first_warp);
                summary.waiting = running.is_some_and(|(it, n)| !state.has_finished(&it.code[n]));
                summary.unfinished = state.window.iter().any(|entry| entry.issued);
            }
            Part::Boundary(boundary) => summary.at_boundary = boundary.due != 0,
            Part::Channel(_) | Part::Witness(_) | Part::Ghosts(_) | Part::InFlight(_) => {}
        }
        summary
    }

    pub fn apply_input(
        &self,
        id: PartId,
        part: &mut Part,
        input: &Input,
        times: &mut dyn Times,
    ) -> Result<(), Stop> {
        let result = match (part, input) {
            (Part::Channel(channel), Input::Send(packet)) => {
                let network = self.fabric.fifo(packet).0;
                let waiting = channel
                    .0
                    .iter()
                    .filter(|other| self.fabric.fifo(other).0 == network);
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
                let is_timed = self.warp_rules.order == ProgramOrder::Logical;
                warp.issue(op, if is_timed { clock } else { 0 });
                Ok(())
            }
            (Part::Warp(warp), &Input::Perform(op, at)) => {
                warp.perform(op, at, self.rules_of(op.warp.into()), times)
            }
            (Part::Warp(warp), &Input::Complete(op, clock)) => {
                warp.complete(op, clock, self.rules_of(op.warp.into()), times)
            }
            (Part::Warp(warp), Input::Launch) => check_launch(!warp.0.is_empty()),
            (Part::Thread(state), Input::Launch) => check_launch(!state.window.is_empty()),
            (Part::Thread(state), &Input::Thread(input)) => (self.thread_on(id - self.first_warp))
                .map_or(Ok(()), |(program, it)| program.apply(it, state, input)),
            (Part::Witness(witness), &Input::Intend(line, value)) => {
                return witness.intend(line, value, self.order);
            }
            (Part::Witness(witness), &Input::Access(access)) => {
                return witness.access(access, self.order, times);
            }
            (Part::Witness(witness), Input::Launch) => {
                witness.launch();
                Ok(())
            }
            (Part::Ghosts(ghosts), input) => self.apply_to_ghosts(ghosts, input, times),
            (Part::InFlight(count), &Input::InFlight(change)) => {
                return self.count_in_flight(count, change);
            }
            (part, input) => unreachable!("{input:?} was addressed to {part:?}"),
        };
        result.map_err(Stop::Failed)
    }

    fn apply_to_ghosts(
        &self,
        ghosts: &mut GhostClocks,
        input: &Input,
        times: &mut dyn Times,
    ) -> Result<(), Failure> {
        let rules = self
            .ghost_rules
            .expect("a system with ghosts has their rules");
        match *input {
            Input::Issue(op, clock) => ghosts.issue(rules, op, clock, times),
            Input::Perform(op, at) => ghosts.perform(rules, op, at, times)?,
            Input::Values(warp, read, wrote) => ghosts.access(rules, warp, (read, wrote))?,
            Input::Complete(op, clock) => ghosts.complete(rules, op, clock, times)?,
            _ => {}
        }
        Ok(())
    }

    pub(super) fn within_backlog(&self, waiting: usize) -> Result<(), Failure> {
        // A loop may post stores faster than they are taken, through no fault of the protocol.
        let loops = || self.program.as_ref().is_some_and(|it| it.test.loops());
        if waiting <= self.fabric.backlog_limit() || loops() {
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
                    if self.warp_rules.order == ProgramOrder::Logical {
                        visit(Type::Time, &mut entry.time);
                    }
                }
            }
            Part::Witness(Witness::Before(latest)) => {
                latest.iter_mut().for_each(|time| visit(Type::Time, time))
            }
            Part::Witness(Witness::After { at, .. }) if logical => visit(Type::Time, at),
            Part::Ghosts(ghosts) => (self.ghost_rules.into_iter())
                .for_each(|rules| ghosts.visit_times(rules, &mut |time| visit(Type::Time, time))),
            Part::Witness(_) | Part::Boundary(_) | Part::Thread(_) | Part::InFlight(_) => {}
        }
    }

    pub fn visit_times(&self, id: PartId, part: &mut Part, visit: &mut impl FnMut(&mut Word)) {
        self.visit(id, part, &mut only_times(visit));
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
