//! The transition system: a fabric, its drivers and its monitors, composed as communicating automata.
//!
//! A state is a list of parts. In each move one part enables an event, one controller takes it, and
//! the resulting inputs go to a few other parts. Those are three pure functions:
//! [`System::enabled_events`], [`System::step_controller`] and [`System::apply_input`].

mod actions;
mod boundary;
mod build;
mod caps;
mod invariants;
mod moves;
mod parts;
mod plain;
mod stored;

use std::ops::Range;
use std::sync::Arc;

use cohesim_protocols::ir::{Level, MachineId, VariableId};
use cohesim_protocols::{ControllerId, Delivery, OpClass, Scope, Shape};
use itertools::Itertools;

pub use actions::{Action, ActionKind, Summary};
pub use boundary::Boundary;
pub use build::{Monitor, lines_to_watch};
pub use caps::{InFlight, Pruned, Starts};
pub use moves::{Change, Move, StepResult};
pub use parts::{Input, Part, PartId, Role};
pub use plain::{State, Step, deadlock};
pub use stored::Stored;

use crate::model::drivers::any_program::{ProgramOrder, WarpRules};
use crate::model::drivers::given_program::GivenProgram;
use crate::model::fabric::{Concrete, Fabric, Op, Packet, line_name};
use crate::model::monitors::ghost_clocks::GhostRules;
use crate::model::monitors::knowledge::Knowledge;
use crate::model::monitors::witness::{Order, Witness};
use crate::report::{Failure, Kind};
use crate::settings::Configuration;
use boundary::Stage;

/// A clock that accesses to other lines may raise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clock {
    pub controller: ControllerId,
    pub variable: VariableId,
    /// Its warp, if it is `per warp`.
    pub warp: Option<usize>,
    /// If only one warp could raise it, that warp's part. See [`System::may_jump`].
    pub held_by: Option<PartId>,
}

pub struct System {
    pub fabric: Fabric,
    /// Controllers come first, so a controller's id is its part's.
    pub roles: Vec<Role>,
    pub actions: Vec<Action>,
    /// The program that some warps run. The others, or without it all, run any program.
    pub program: Option<Arc<GivenProgram>>,
    /// The operations that a warp driven by any program may issue, as warp 0's.
    pub alphabet: Vec<Op>,
    pub configuration: Configuration,
    warp_rules: WarpRules,
    core_rules: WarpRules,
    pub order: Order,
    pub ghost_rules: Option<GhostRules>,
    /// The monitor of causality. Its facts are no part of a state, but lie beside it.
    pub knowledge: Option<Knowledge>,
    /// The lines whose first word the witness watches.
    pub watched_lines: Range<usize>,

    pub clocks: Vec<Clock>,
    pub stages: Vec<Stage>,
    /// How much time may pass in one move.
    lapses: Vec<u64>,
    pub time_bound: u64,
    /// Whether the witness holds a kernel to the writes of earlier ones.
    watches_launches: bool,
    /// Whether an instruction may touch lines that the shape leaves out, as well as one within it.
    has_wide_jumps: bool,
    first_warp: PartId,
}

impl System {
    /// What a warp or a core may do, and is held to.
    pub fn rules_of(&self, warp: usize) -> WarpRules {
        self.fabric
            .shape
            .core_of(warp)
            .map_or(self.warp_rules, |_| self.core_rules)
    }

    /// The operations that a warp or a core may issue, if any program drives it.
    pub fn alphabet_of(&self, warp: usize) -> Vec<Op> {
        let ops = self
            .alphabet
            .iter()
            .map(|&op| self.fabric.issued_by(warp, op));
        match self.fabric.shape.core_of(warp) {
            Some(_) => ops.unique().collect(),
            None => ops.collect(),
        }
    }

    /// The variable of an L1 of this machine that keeps a warp's accesses in logical order.
    pub fn warp_clock(&self, machine: MachineId) -> Option<VariableId> {
        let machine = &self.fabric.protocol.machines[machine];
        if self.warp_rules.order != ProgramOrder::Logical || !machine.level.is_first() {
            return None;
        }
        let clocks = machine
            .variables
            .iter()
            .enumerate()
            .filter(|(_, it)| it.clock);
        clocks.min_by_key(|(_, it)| !it.per_warp).map(|(id, _)| id)
    }

    /// Whether an operation of this class is strong, with a scope that covers every warp.
    pub fn spans_shape(&self, class: OpClass) -> bool {
        let needed = match self.fabric.shape {
            Shape { gpus: 2.., .. } | Shape { cores: 1.., .. } => Scope::Sys,
            Shape {
                modules: 1, cus: 1, ..
            } => Scope::Cta,
            _ => Scope::Gpu,
        };
        class.order != cohesim_protocols::Order::Weak && class.scope >= needed
    }

    /// The bounded times on which the engines agree.
    pub fn bounded_times(&self) -> Concrete {
        Concrete::up_to(self.time_bound)
    }

    /// The given program and the thread of it that a warp runs, if it runs one.
    pub fn thread_on(&self, warp: usize) -> Option<(&GivenProgram, usize)> {
        let program = self.program.as_deref()?;
        Some((program, program.thread_on(warp)?))
    }

    /// Whether a fair run keeps making the moves of `action` that it keeps being able to. That is
    /// asked of the system and of a given program's threads, but not of any program or of disturbances.
    pub fn is_fair_to(&self, action: &Action) -> bool {
        let role = self.roles[action.source];
        action.kind.is_internal() || matches!(role, Role::Warp(it) if self.thread_on(it).is_some())
    }

    /// Whether accesses to the lines that the shape leaves out may raise a clock now.
    pub fn may_jump<'a>(&self, clock: &Clock, part: impl Fn(PartId) -> &'a Part) -> bool {
        clock
            .held_by
            .is_none_or(|id| !self.holds_clock(id, part(id)))
    }

    /// Whether a part is a warp that cannot access those lines now. A busy one can only in further parts of
    /// an instruction that touches several lines.
    pub fn holds_clock(&self, id: PartId, part: &Part) -> bool {
        let (Part::Warp(warp), Role::Warp(number)) = (part, self.roles[id]) else {
            return false;
        };
        let level = self.fabric.machine(self.fabric.l1_of(number)).level;
        let is_wide = self.has_wide_jumps && level != Level::Core;
        !(warp.0.iter()).all(|it| is_wide && it.op.words != 0)
    }

    /// Whether the guessed store is performed, and no write of the old value can come after it. Until then
    /// the run may still be dropped for contradicting its guess.
    pub fn is_guess_confirmed<'a>(&self, part: impl Fn(PartId) -> &'a Part) -> bool {
        self.order == Order::Partial
            || matches!(
                part(self.witness_part()),
                Part::Witness(Witness::After { .. })
            ) && !(self.fabric.protocol.uses.early_values && self.will_write_0(part))
    }

    /// Whether a write whose value was settled at its issue is yet to write 0 to a watched word.
    pub fn will_write_0<'a>(&self, part: impl Fn(PartId) -> &'a Part) -> bool {
        self.fabric
            .warps()
            .any(|warp| match part(self.warp_part(warp)) {
                Part::Warp(warp) => (warp.0.iter())
                    .any(|it| self.writes_watched(it.op) && it.op.value == 0 && !it.life.performed),
                _ => false,
            })
    }

    /// Whether a store that completes before it is performed fails only because its value is still open.
    pub fn needs_early_values_to_post(&self) -> bool {
        self.order == Order::Causal && !self.fabric.protocol.uses.early_values
    }

    pub fn warp_part(&self, warp: usize) -> PartId {
        self.first_warp + warp
    }

    pub fn witness_part(&self) -> PartId {
        self.roles.len() - 2
    }

    pub fn part_with(&self, role: Role) -> Option<PartId> {
        self.roles.iter().position(|&known| known == role)
    }

    /// The channel in which `packet` travels to the controller `to`.
    pub fn channel_for(&self, to: ControllerId, packet: &Packet) -> PartId {
        let delivery = self.fabric.protocol.delivery(packet.message);
        let keeps_senders_apart = !matches!(
            delivery,
            Delivery::FifoPerReceiver | Delivery::FifoOnArrival
        );
        let sender = packet.sender.filter(|_| keeps_senders_apart);
        let uplink = sender.and_then(|sender| {
            self.part_with(Role::Uplink(self.fabric.topology.unit_of(sender), to))
        });
        uplink.unwrap_or(self.fabric.controllers().end + to)
    }

    /// One writer or many readers, given each controller's summary. A cache's ancestors are exempt.
    pub fn sharing_conflict(&self, summary: impl Fn(ControllerId) -> Summary) -> Option<Failure> {
        let topology = &self.fabric.topology;
        let cus = |id| &topology.units()[topology.unit_of(id)].cus;
        let writers = (self.fabric.controllers()).filter(|&id| summary(id).writable != 0);
        let mut pairs = itertools::iproduct!(writers, self.fabric.controllers());
        pairs.find_map(|(writer, reader)| {
            let lines = summary(writer).writable & summary(reader).readable;
            let unrelated = cus(writer).end <= cus(reader).start || cus(reader).end <= cus(writer).start;
            (lines != 0 && unrelated).then(|| {
                let (writer, reader) = (topology.controller_name(writer), topology.controller_name(reader));
                let line = line_name(lines.trailing_zeros().into());
                let message = format!("one writer or many readers: {writer} can write {line} while {reader} can read it");
                Failure::new(Kind::Invariant, message)
            })
        })
    }
}
