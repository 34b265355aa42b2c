//! The system that `check` explores: a protocol driven by every program at once.
//!
//! A state is a list of parts. Each move takes an offer from one part, gives it to one controller,
//! and feeds the resulting inputs to a few other parts. Every engine is built on these three pure
//! functions ([`System::offers`], [`System::react`], [`System::absorb`]); they differ in what they
//! remember.

mod alphabet;
mod moves;
mod parts;
mod plain;
mod stored;
mod warp;
mod witness;

use cohesim_protocols::ir::{MachineId, Promise, Trigger, VariableId};
use cohesim_protocols::{ControllerId, Issue, OpClass, Protocol, Scope, Shape, UnitId};

pub use moves::{Change, Offer, Stimulus};
pub use parts::{Input, Part, Stop};
pub use plain::{Move, State, Step};
pub use stored::Stored;
pub use warp::OVERLAP;
pub use witness::{Order, Witness};

use crate::fabric::{Concrete, Fabric, Op, Packet};
use crate::options::Options;
use crate::report::{CheckError, Failure, Kind};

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
    Witness,
    Boundary,
}

/// A part that makes offers, and the controller that takes them.
#[derive(Clone, Copy, Debug)]
pub struct Route {
    pub source: PartId,
    pub controller: ControllerId,
    pub kind: RouteKind,
}

impl Route {
    /// Whether it surely has no move while its source has this id, where 0 is the initial value. An
    /// empty channel and a running kernel have nothing to deliver.
    pub fn is_empty_at(&self, source: u32) -> bool {
        source == 0 && matches!(self.kind, RouteKind::Deliver | RouteKind::Stage)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RouteKind {
    /// A warp issues an operation, while a kernel runs.
    Issue,
    /// A message arrives.
    Deliver,
    /// A line is evicted.
    Evict,
    /// A line is evicted where there are fewer ways than lines, so that the system does it when it must.
    Reclaim,
    Tick,
    /// The physical clock advances. Controller 0 stands for all.
    Elapse,
    /// The kernel ends, once every operation has completed. No controller takes part.
    EndKernel,
    /// A controller takes its `finish` or `launch`.
    Stage,
}

impl RouteKind {
    /// Whether the system makes such a move by itself, so that progress may rely on it.
    pub fn is_internal(self) -> bool {
        matches!(self, Self::Deliver | Self::Stage | Self::Reclaim)
    }

    /// A state with any of these has no such move.
    pub fn barred_by(self) -> Summary {
        Summary {
            at_boundary: matches!(self, Self::Issue | Self::EndKernel),
            waiting: self == Self::EndKernel,
            ..Summary::default()
        }
    }
}

/// What the checks on a whole state need to know of one part, or of several together.
#[derive(Clone, Copy, Debug, Default)]
pub struct Summary {
    pub readable: u8,
    pub writable: u8,
    /// An operation has not completed.
    pub waiting: bool,
    /// An operation has not completed or has not been performed.
    pub unfinished: bool,
    pub at_boundary: bool,
}

impl Summary {
    pub fn join(self, other: Self) -> Self {
        Self {
            readable: self.readable | other.readable,
            writable: self.writable | other.writable,
            waiting: self.waiting | other.waiting,
            unfinished: self.unfinished | other.unfinished,
            at_boundary: self.at_boundary | other.at_boundary,
        }
    }

    /// As one word, which joins by `|`. Its low bytes are `readable` and `writable`.
    pub fn bits(self) -> u32 {
        let flags = u8::from(self.waiting)
            | u8::from(self.unfinished) << 1
            | u8::from(self.at_boundary) << 2;
        u32::from_le_bytes([self.readable, self.writable, flags, 0])
    }

    #[inline(always)]
    pub fn from_bits(bits: u32) -> Self {
        let [readable, writable, flags, _] = bits.to_le_bytes();
        Self {
            readable,
            writable,
            waiting: flags & 1 != 0,
            unfinished: flags & 2 != 0,
            at_boundary: flags & 4 != 0,
        }
    }

    /// Whether a state with this summary allows moves of `kind`.
    #[inline]
    pub fn allows(self, kind: RouteKind) -> bool {
        self.bits() & kind.barred_by().bits() == 0
    }
}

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
    pub routes: Vec<Route>,
    /// The operations that a warp may issue, as warp 0's.
    pub alphabet: Vec<Op>,
    pub order: Order,
    /// How many lines, from line 0 on, have their first word watched by the witness.
    pub watched_lines: usize,
    /// The L1 variable that keeps a warp's accesses in logical order.
    pub warp_clock: Option<VariableId>,
    pub clocks: Vec<Clock>,
    pub stages: Vec<(MachineId, Trigger)>,
    pub time_bound: u64,
    /// Whether the witness holds a kernel to the writes of earlier ones.
    watches_launches: bool,
    first_warp: PartId,
}

impl System {
    pub fn new(protocol: &Protocol, shape: Shape, options: &Options) -> Result<Self, CheckError> {
        let fabric = Fabric::new(protocol, shape)?;
        let order = match (protocol.promise, protocol.uses.logical_order) {
            (Promise::Sc, false) => Order::Physical,
            (Promise::Sc, true) => Order::Logical,
            _ => Order::Unchecked,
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

        let mut roles: Vec<Role> = fabric.controllers().map(Role::Controller).collect();
        roles.extend(fabric.controllers().map(Role::Inbox));
        // A finite queue is counted in one place.
        for unit in fabric.topology.units().iter().filter(|_| shape.queue == 0) {
            roles.extend(unit.children.clone().flat_map(|child| {
                unit.controllers
                    .clone()
                    .map(move |to| Role::Uplink(child, to))
            }));
        }
        let first_warp = roles.len();
        roles.extend(
            fabric
                .warps()
                .map(Role::Warp)
                .chain([Role::Witness, Role::Boundary]),
        );

        let mut system = Self {
            alphabet: alphabet::operations(
                protocol,
                shape,
                alphabet::reaching_l1(protocol),
                watched_lines,
                options.collapse,
            ),
            fabric,
            roles,
            routes: Vec::new(),
            clocks: Vec::new(),
            order,
            watched_lines,
            warp_clock: warp_clock.filter(|_| order == Order::Logical),
            stages: protocol.boundary_stages(),
            time_bound: options.time_bound_for(shape),
            watches_launches: true,
            first_warp,
        };
        system.routes = system.list_routes();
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

    fn list_routes(&self) -> Vec<Route> {
        let mut routes = Vec::new();
        for (source, &role) in self.roles.iter().enumerate() {
            let mut add = |controller, kind| {
                routes.push(Route {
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
                            true => add(id, RouteKind::Reclaim),
                            false => add(id, RouteKind::Evict),
                        }
                    }
                    if machine.handles(Trigger::Tick) {
                        add(id, RouteKind::Tick);
                    }
                    if id == 0 && self.fabric.protocol.uses.now {
                        add(id, RouteKind::Elapse);
                    }
                }
                Role::Inbox(to) | Role::Uplink(_, to) => add(to, RouteKind::Deliver),
                Role::Warp(warp) => add(self.fabric.l1_of(warp), RouteKind::Issue),
                Role::Witness => {}
                Role::Boundary => {
                    add(0, RouteKind::EndKernel);
                    for id in self.fabric.controllers() {
                        if self
                            .stages
                            .iter()
                            .any(|&(machine, _)| machine == self.fabric.machine_id(id))
                        {
                            add(id, RouteKind::Stage);
                        }
                    }
                }
            }
        }
        routes
    }

    /// The bounded times on which the engines agree.
    pub fn bounded_times(&self) -> Concrete {
        Concrete::up_to(self.time_bound)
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
            .lane(packet)
            .1
            .is_none_or(|lane| lane.sender.is_some());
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
                let line = crate::narrate::line_name(lines.trailing_zeros().into());
                let message = format!("one writer or many readers: {writer} can write {line} while {reader} can read it");
                Failure::new(Kind::Invariant, message)
            })
        })
    }
}
