//! The transition system: a fabric, its drivers and its monitors, composed as communicating automata.
//!
//! A state is a list of parts. In each move one part enables an event, one controller takes it, and
//! the resulting inputs go to a few other parts. Those are three pure functions:
//! [`System::enabled_events`], [`System::step_controller`] and [`System::apply_input`].

mod actions;
mod boundary;
mod moves;
mod parts;
mod plain;
mod stored;

use std::sync::Arc;

use cohesim_protocols::ir::{Promise, Trigger, VariableId};
use cohesim_protocols::{ControllerId, Issue, OpClass, Protocol, Scope, Shape};

pub use actions::{Action, ActionKind, Summary};
pub use moves::{Change, Move};
pub use parts::{Input, Part, PartId, Role};
pub use plain::{State, Step, deadlock};
pub use stored::Stored;

use crate::model::drivers::alphabet;
use crate::model::drivers::given_program::GivenProgram;
use crate::model::fabric::{Concrete, Fabric, Op, Packet, line_name};
use crate::model::monitors::witness::Order;
use crate::report::{CheckError, Failure, Kind};
use crate::settings::Options;
use boundary::Stage;

/// A clock that accesses to other lines may raise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clock {
    pub controller: ControllerId,
    pub variable: VariableId,
    /// Its warp, if it is `per warp`.
    pub warp: Option<usize>,
    /// If only one warp could raise it, that warp's part: it cannot while it is busy.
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
    pub order: Order,
    /// How many lines, from line 0 on, have their first word watched by the witness.
    pub watched_lines: usize,
    /// The L1 variable that keeps a warp's accesses in logical order.
    pub warp_clock: Option<VariableId>,
    pub clocks: Vec<Clock>,
    pub stages: Vec<Stage>,
    /// How much time may pass in one move.
    lapses: Vec<u64>,
    pub time_bound: u64,
    /// Whether the witness holds a kernel to the writes of earlier ones.
    watches_launches: bool,
    first_warp: PartId,
}

impl System {
    /// A system with no alphabet and no witness. With `uplinks`, each child has its own channel.
    fn bare(fabric: Fabric, program: Option<Arc<GivenProgram>>, uplinks: bool) -> Self {
        let mut roles: Vec<Role> = fabric.controllers().map(Role::Controller).collect();
        roles.extend(fabric.controllers().map(Role::Inbox));
        for unit in fabric.topology.units().iter().filter(|_| uplinks) {
            let pairs = itertools::iproduct!(unit.children.clone(), unit.controllers.clone());
            roles.extend(pairs.map(|(child, to)| Role::Uplink(child, to)));
        }
        let first_warp = roles.len();
        roles.extend(fabric.warps().map(Role::Warp));
        roles.extend([Role::Witness, Role::Boundary]);
        let mut system = Self {
            stages: Stage::all(&fabric),
            fabric,
            roles,
            actions: Vec::new(),
            program,
            alphabet: Vec::new(),
            order: Order::Unchecked,
            watched_lines: 0,
            warp_clock: None,
            clocks: Vec::new(),
            lapses: vec![1],
            time_bound: 0,
            watches_launches: true,
            first_warp,
        };
        system.actions = system.list_actions();
        system
    }

    /// The system that runs a given program, in which time passes by 1 or by `long_lapse` at once.
    pub fn running(program: Arc<GivenProgram>, fabric: Fabric, long_lapse: u64) -> Self {
        Self {
            alphabet: program.bystander_alphabet(),
            lapses: if long_lapse > 1 {
                vec![long_lapse, 1]
            } else {
                vec![1]
            },
            ..Self::bare(fabric, Some(program), false)
        }
    }

    /// The system in which every warp runs any program.
    pub fn new(protocol: &Protocol, shape: Shape, options: &Options) -> Result<Self, CheckError> {
        let fabric = Fabric::new(protocol, shape)?;
        let order = match (protocol.promise, protocol.uses.logical_order) {
            (Promise::Sc, false) => Order::Physical,
            (Promise::Sc, true) => Order::Logical,
            (Promise::Tso | Promise::Ptx | Promise::Drf | Promise::None, _) => Order::Unchecked,
        };
        // Where lines are interchangeable, whatever can go wrong on one can go wrong on line 0.
        let evenly_banked = shape.lines <= shape.banks || shape.lines.is_multiple_of(shape.banks);
        let interchangeable =
            options.collapse && evenly_banked && !protocol.uses.line_order && !protocol.uses.local;
        let watched_lines = if interchangeable { 1 } else { shape.lines };
        let clocks = protocol.machines[0]
            .variables
            .iter()
            .enumerate()
            .filter(|(_, variable)| variable.clock);
        let warp_clock = clocks
            .min_by_key(|(_, clock)| !clock.per_warp)
            .map(|(id, _)| id);
        let classes = alphabet::reaching_l1(protocol);
        let mut system = Self {
            alphabet: alphabet::operations(
                protocol,
                shape,
                classes,
                watched_lines,
                options.collapse,
            ),
            order,
            watched_lines,
            warp_clock: warp_clock.filter(|_| order == Order::Logical),
            time_bound: options.time_bound_for(shape),
            // A finite queue is counted in one place.
            ..Self::bare(fabric, None, shape.queue == 0)
        };
        system.clocks = system.list_clocks();
        Ok(system)
    }

    /// The system in which spins are checked. Every write is strong and reaches every warp, and the
    /// witness only notes whether the guessed one has happened.
    pub fn spinning(
        protocol: &Protocol,
        shape: Shape,
        options: &Options,
    ) -> Result<Self, CheckError> {
        let mut system = Self {
            order: Order::Unchecked,
            warp_clock: None,
            watches_launches: false,
            ..Self::new(protocol, shape, options)?
        };
        let mut classes = alphabet::reaching_l1(protocol);
        classes.retain(|&class| !class.kind.writes() || system.spans_shape(class));
        classes.sort_by_key(|&class| !system.spans_shape(class));
        system.alphabet = alphabet::operations(protocol, shape, classes, 1, options.collapse);
        Ok(system)
    }

    /// The system with no witness, for questions that values cannot affect.
    pub fn unwatched(
        protocol: &Protocol,
        shape: Shape,
        options: &Options,
    ) -> Result<Self, CheckError> {
        let classes = alphabet::reaching_l1(protocol);
        Ok(Self {
            order: Order::Unchecked,
            warp_clock: None,
            watched_lines: 0,
            alphabet: alphabet::operations(protocol, shape, classes, 0, options.collapse),
            ..Self::new(protocol, shape, options)?
        })
    }

    /// Whether an operation of this class is strong, with a scope that covers every warp.
    pub fn spans_shape(&self, class: OpClass) -> bool {
        let needed = match self.fabric.shape {
            Shape { gpus: 2.., .. } => Scope::Sys,
            Shape {
                modules: 1, cus: 1, ..
            } => Scope::Cta,
            _ => Scope::Gpu,
        };
        class.order != cohesim_protocols::Order::Weak && class.scope >= needed
    }

    fn list_clocks(&self) -> Vec<Clock> {
        let fabric = &self.fabric;
        let variables = fabric
            .controllers()
            .flat_map(|id| fabric.variables(id).map(move |variable| (id, variable)));
        let clocks =
            variables.filter(|&(id, (variable, _))| fabric.machine(id).variables[variable].clock);
        let clock =
            |(controller, (variable, warp)): (ControllerId, (VariableId, Option<usize>))| {
                let ticks = fabric.machine(controller).handles(Trigger::Tick);
                let has_one_warp =
                    fabric.machine_id(controller) == 0 && fabric.shape.warps == 1 && !ticks;
                let owner = warp
                    .or(has_one_warp.then_some(controller))
                    .filter(|_| fabric.protocol.issue == Issue::InOrder);
                Clock {
                    controller,
                    variable,
                    warp,
                    held_by: owner.map(|warp| self.warp_part(warp)),
                }
            };
        clocks.map(clock).collect()
    }

    fn list_actions(&self) -> Vec<Action> {
        let mut actions = Vec::new();
        for (source, &role) in self.roles.iter().enumerate() {
            let mut add = |controller, kind| {
                actions.push(Action {
                    source,
                    controller,
                    kind,
                })
            };
            match role {
                Role::Controller(id) => {
                    let machine = self.fabric.machine(id);
                    if machine.handles(Trigger::Evict) {
                        let Shape { ways, lines, .. } = self.fabric.shape;
                        match (1..lines).contains(&ways) {
                            true => add(id, ActionKind::Reclaim),
                            false => add(id, ActionKind::Evict),
                        }
                    }
                    if machine.handles(Trigger::Tick) {
                        add(id, ActionKind::Tick);
                    }
                    if id == 0 && self.fabric.protocol.uses.now {
                        add(id, ActionKind::Elapse);
                    }
                }
                Role::Inbox(to) | Role::Uplink(_, to) => add(to, ActionKind::Deliver),
                Role::Warp(warp) => {
                    add(self.fabric.l1_of(warp), ActionKind::Issue);
                    if self.thread_on(warp).is_some() {
                        add(self.fabric.l1_of(warp), ActionKind::Advance);
                    }
                }
                Role::Witness => {}
                Role::Boundary => {
                    add(0, ActionKind::EndKernel);
                    for id in self.fabric.controllers() {
                        if self.stages.iter().any(|it| it.controllers >> id & 1 == 1) {
                            add(id, ActionKind::Stage);
                        }
                    }
                }
            }
        }
        actions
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
    fn channel_for(&self, to: ControllerId, packet: &Packet) -> PartId {
        let keeps_senders_apart = self
            .fabric
            .fifo(packet)
            .1
            .is_none_or(|fifo| fifo.sender.is_some());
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
