//! Composing a system: its parts, its actions, and the drivers and monitors that a search asks for.

use std::ops::Range;
use std::sync::Arc;

use cohesim_protocols::ir::{Level, Promise, Trigger, VariableId};
use cohesim_protocols::{ClassSet, ControllerId, Dimension, Issue, OpClass, Protocol, Shape};

use super::actions::{Action, ActionKind};
use super::boundary::Stage;
use super::parts::Role;
use super::{Clock, System};
use crate::model::drivers::alphabet;
use crate::model::drivers::any_program::{ProgramOrder, WarpRules};
use crate::model::drivers::given_program::GivenProgram;
use crate::model::fabric::{Fabric, region_lines};
use crate::model::monitors::ghost_clocks::{GhostRules, PreservedOrder};
use crate::model::monitors::knowledge::{Coherence, Knowledge};
use crate::model::monitors::witness::Order;
use crate::report::CheckError;
use crate::settings::{Configuration, Options};

/// What watches the accesses of a system, beside the rule of kernel boundaries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Monitor {
    /// The witness of `sc` if that is the promise, and otherwise nothing.
    Witness,
    /// The witness of a logical order, and ghost clocks for barriers.
    Barriers,
    /// The witness, with loads allowed to pass stores.
    Tso,
    /// The witness of a logical order, and ghost clocks for fences and barriers.
    Fences,
    /// The knowledge of causality.
    Causality(Coherence),
}

impl System {
    /// A system with no alphabet and no witness. `extra` are the parts that only some systems have.
    fn bare(fabric: Fabric, program: Option<Arc<GivenProgram>>, extra: Vec<Role>) -> Self {
        let mut roles: Vec<Role> = fabric.controllers().map(Role::Controller).collect();
        roles.extend(fabric.controllers().map(Role::Inbox));
        // A finite queue is counted in one place.
        let has_uplinks = program.is_none() && fabric.shape.queue == 0;
        for unit in fabric.topology.units().iter().filter(|_| has_uplinks) {
            let pairs =
                itertools::iproduct!(unit.children.iter().copied(), unit.controllers.clone());
            roles.extend(pairs.map(|(child, to)| Role::Uplink(child, to)));
        }
        let first_warp = roles.len();
        roles.extend(fabric.warps().map(Role::Warp).chain(extra));
        roles.extend([Role::Witness, Role::Boundary]);
        let rules = |issue| WarpRules {
            issue,
            order: ProgramOrder::Unchecked,
            has_wide_instructions: false,
            may_post_stores: true,
            may_post_reductions: true,
        };
        let mut system = Self {
            stages: Stage::all(&fabric),
            configuration: Configuration::unrestricted(fabric.shape),
            warp_rules: rules(fabric.protocol.issue),
            core_rules: rules(fabric.protocol.core_issue.unwrap_or(Issue::InOrder)),
            fabric,
            roles,
            actions: Vec::new(),
            program,
            alphabet: Vec::new(),
            order: Order::Unchecked,
            watched_lines: 0..0,

            ghost_rules: None,
            knowledge: None,
            clocks: Vec::new(),
            lapses: vec![1],
            time_bound: 0,
            watches_launches: true,
            has_wide_jumps: false,
            first_warp,
        };
        system.actions = list_actions(&system);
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
            ..Self::bare(fabric, Some(program), Vec::new())
        }
    }

    /// The system in which every warp runs any program of instructions that touch one line each.
    pub fn new(protocol: &Protocol, shape: Shape, options: &Options) -> Result<Self, CheckError> {
        let watched = lines_to_watch(protocol, shape, options);
        let mut system = Self::bare(Fabric::new(protocol, shape)?, None, Vec::new());
        system.watch(Monitor::Witness, watched, options);
        Ok(system)
    }

    /// The system of a configuration, in which an instruction may touch several lines.
    pub fn configured(
        protocol: &Protocol,
        configuration: &Configuration,
        (monitor, watched): (Monitor, Range<usize>),
        options: &Options,
    ) -> Result<Self, CheckError> {
        let fabric = Fabric::new(protocol, configuration.shape)?;
        let preserved = match monitor {
            Monitor::Barriers => Some(PreservedOrder::None),
            Monitor::Tso => Some(PreservedOrder::Tso),
            Monitor::Fences => Some(PreservedOrder::Fenced),
            Monitor::Witness | Monitor::Causality(_) => None,
        };
        let preserved = preserved.filter(|_| protocol.uses.logical_order);
        let l1s = fabric
            .controllers()
            .filter(|&id| preserved.is_some() && fabric.machine(id).level.is_first());
        let extra = l1s
            .map(Role::Ghosts)
            .chain(configuration.cap.map(|_| Role::InFlight));
        let extra = extra.collect();
        let mut system = Self::bare(fabric, None, extra);
        system.configuration = configuration.clone();
        system.warp_rules.has_wide_instructions =
            protocol.issue != Issue::Relaxed && configuration.shape.lines > 1;
        system.has_wide_jumps = true;
        let like = |wanted: &dyn Fn(OpClass) -> bool| {
            let alike = |class| {
                OpClass::all().any(|it| wanted(it) && alphabet::are_alike(protocol, it, class))
            };
            ClassSet::matching(alike)
        };
        system.ghost_rules = preserved.map(|preserved| GhostRules {
            preserved,
            barrier_fences: like(&|class| class == Issue::BARRIER_FENCE),
            sc_fences: like(&|class| class.order == cohesim_protocols::Order::Sc),
        });
        system.watch(monitor, watched, options);
        Ok(system)
    }

    /// Sets the monitors up, and with them the operations that the warps may issue.
    fn watch(&mut self, monitor: Monitor, watched_lines: Range<usize>, options: &Options) {
        let (protocol, shape) = (&self.fabric.protocol, self.fabric.shape);
        let coherence = match monitor {
            Monitor::Causality(coherence) => Some(coherence),
            Monitor::Witness | Monitor::Barriers | Monitor::Tso | Monitor::Fences => None,
        };
        // Without knowledge, nothing can tell which of two racing stores a kernel may find.
        let watched_lines = match options.is_write_back && coherence.is_none() {
            true => 0..0,
            false => watched_lines,
        };
        let (order, in_order) = match protocol.uses.logical_order {
            true => (Order::Logical, ProgramOrder::Logical),
            false => (Order::Physical, ProgramOrder::Physical),
        };
        let orders = |issue| match monitor {
            Monitor::Witness if protocol.promise != Promise::Sc || protocol.is_only_tested => {
                (Order::Unchecked, ProgramOrder::Unchecked)
            }
            Monitor::Witness | Monitor::Barriers => (order, in_order),
            Monitor::Tso if (order, issue) == (Order::Physical, Issue::InOrder) => {
                (order, in_order)
            }
            Monitor::Tso => (order, ProgramOrder::StoreBuffer),
            Monitor::Fences => (order, ProgramOrder::Unposted),
            Monitor::Causality(Coherence::Performed) => (Order::Causal, ProgramOrder::Unchecked),
            Monitor::Causality(_) => (Order::Partial, ProgramOrder::Unchecked),
        };
        (self.order, self.warp_rules.order) = orders(protocol.issue);
        // Whatever the warps are held to, cores keep total store order.
        self.core_rules.order = match (coherence, self.core_rules.issue) {
            (Some(Coherence::Performed), Issue::InOrder) => ProgramOrder::Physical,
            (Some(Coherence::Performed), _) => ProgramOrder::StoreBuffer,
            (_, issue) => orders(issue).1,
        };
        // The knowledge of a posted store's value is needed before a late choice of it is made.
        self.warp_rules.may_post_stores = self.warp_rules.order != ProgramOrder::Logical
            && match coherence {
                None | Some(Coherence::WriteBackAcrossKernels) => true,
                Some(Coherence::Performed) => protocol.uses.early_values,
                Some(Coherence::WriteBack) => false,
            };
        self.core_rules.may_post_stores = self.warp_rules.may_post_stores;
        // Beside a victim, a reduction's read is held to what its warp knows when it is performed.
        self.warp_rules.may_post_reductions = self.order != Order::Partial;
        let classes = match coherence.is_some() && options.collapse {
            true => alphabet::strongest(protocol),
            false => {
                alphabet::distinct(protocol, alphabet::reaching_l1(protocol), options.collapse)
            }
        };
        self.alphabet = alphabet::operations(
            protocol,
            shape,
            classes,
            watched_lines.clone(),
            options.collapse,
        );
        self.knowledge = coherence.map(|it| Knowledge::new(&self.fabric, &self.configuration, it));
        self.watched_lines = watched_lines;
        self.time_bound = time_bound(protocol, shape, options);
        self.clocks = list_clocks(self);
    }

    /// The system in which spins are checked. Every write is strong and reaches every warp, and the
    /// witness only notes whether the guessed one has happened.
    pub fn spinning(
        protocol: &Protocol,
        shape: Shape,
        options: &Options,
    ) -> Result<Self, CheckError> {
        let mut protocol = protocol.clone();
        protocol.uses.early_values |= options.is_write_back;
        let protocol = &protocol;
        let mut system = Self::unwatched(protocol, shape, options)?;
        let mut classes = alphabet::reaching_l1(protocol);
        classes.retain(|&class| !class.kind.writes() || system.spans_shape(class));
        classes.sort_by_key(|&class| !system.spans_shape(class));
        let classes = alphabet::distinct(protocol, classes, options.collapse);
        system.alphabet = alphabet::operations(protocol, shape, classes, 0..1, options.collapse);
        system.watched_lines = lines_to_watch(protocol, shape, options);
        system.watches_launches = false;
        // Of two racing stores either may win, so only the first is guessed, and the rest write the same.
        (system.alphabet)
            .retain(|op| !options.is_write_back || !op.class.kind.writes() || op.value == 1);
        Ok(system)
    }

    /// The system of polling walks. It is like [`Self::spinning`], but a write has its value from its issue, and
    /// any operation may touch the words that are not watched.
    pub fn polling(
        protocol: &Protocol,
        shape: Shape,
        options: &Options,
    ) -> Result<Self, CheckError> {
        let mut protocol = protocol.clone();
        protocol.uses.early_values = true;
        // An invariant may speak of the latest value, which this witness does not follow.
        protocol.invariants.clear();
        let mut system = Self::spinning(&protocol, shape, options)?;
        system.watched_lines = 0..1;
        let mut others = Self::unwatched(&protocol, shape, options)?.alphabet;
        others.retain(|&op| !system.watches(op) && !system.alphabet.contains(&op));
        system.alphabet.extend(others);
        Ok(system)
    }

    /// The system with no witness, for questions that values cannot affect.
    pub fn unwatched(
        protocol: &Protocol,
        shape: Shape,
        options: &Options,
    ) -> Result<Self, CheckError> {
        let mut system = Self::bare(Fabric::new(protocol, shape)?, None, Vec::new());
        system.watch(Monitor::Witness, 0..0, options);
        system.order = Order::Unchecked;
        for rules in [&mut system.warp_rules, &mut system.core_rules] {
            (rules.order, rules.may_post_stores) = (ProgramOrder::Unchecked, true);
        }
        Ok(system)
    }
}

/// Accesses to two lines that overlap in two levels of caches multiply the states as a further warp does.
fn time_bound(protocol: &Protocol, shape: Shape, options: &Options) -> u64 {
    let overlaps =
        protocol.issue == Issue::Relaxed && shape.lines > 1 && protocol.machines.len() > 2;
    options.time_bound_for(shape.resized(Dimension::Warps, shape.warps + usize::from(overlaps)))
}

/// Where lines are interchangeable, whatever can go wrong on one can go wrong on line 0.
pub fn lines_to_watch(protocol: &Protocol, shape: Shape, options: &Options) -> Range<usize> {
    let size = region_lines(protocol, shape);
    let regions = shape.lines / size;
    let evenly_banked = shape.lines.is_multiple_of(size)
        && (regions <= shape.banks || regions.is_multiple_of(shape.banks));
    let uses = &protocol.uses;
    let has_order = uses.line_order || protocol.region_order && size > 1;
    let interchangeable = options.collapse && evenly_banked && !has_order && !uses.local;
    0..if interchangeable { 1 } else { shape.lines }
}

fn list_clocks(system: &System) -> Vec<Clock> {
    let fabric = &system.fabric;
    let variables = fabric
        .controllers()
        .flat_map(|id| fabric.variables(id).map(move |variable| (id, variable)));
    let clocks =
        variables.filter(|&(id, (variable, _))| fabric.machine(id).variables[variable].clock);
    let clock = |(controller, (variable, warp)): (ControllerId, (VariableId, Option<usize>))| {
        let ticks = fabric.machine(controller).handles(Trigger::Tick);
        let level = fabric.machine(controller).level;
        let has_one_warp =
            (level == Level::Core || level == Level::Cu && fabric.shape.warps == 1) && !ticks;
        let owner = warp
            .or(has_one_warp.then_some(controller * fabric.shape.warps))
            .filter(|&warp| system.rules_of(warp).issue == Issue::InOrder);
        Clock {
            controller,
            variable,
            warp,
            held_by: owner.map(|warp| system.warp_part(warp)),
        }
    };
    clocks.map(clock).collect()
}

fn list_actions(system: &System) -> Vec<Action> {
    let mut actions = Vec::new();
    for (source, &role) in system.roles.iter().enumerate() {
        let mut add = |controller, kind| {
            actions.push(Action {
                source,
                controller,
                kind,
            })
        };
        match role {
            Role::Controller(id) => {
                let machine = system.fabric.machine(id);
                if machine.handles(Trigger::Evict) {
                    let Shape { ways, lines, .. } = system.fabric.shape;
                    match (1..lines).contains(&ways) {
                        true => add(id, ActionKind::Reclaim),
                        false => add(id, ActionKind::Evict),
                    }
                }
                let mut spontaneous = system.fabric.protocol.spontaneous_ids();
                if spontaneous.any(|it| machine.handles(Trigger::Spontaneous(it))) {
                    add(id, ActionKind::Spontaneous);
                }
                if machine.handles(Trigger::Tick) {
                    add(id, ActionKind::Tick);
                }
                if id == 0 && system.fabric.protocol.uses.now {
                    add(id, ActionKind::Elapse);
                }
            }
            Role::Inbox(to) | Role::Uplink(_, to) => add(to, ActionKind::Deliver),
            // A given program's bystander warms a core's cache from there.
            Role::Warp(warp) if system.fabric.shape.is_spare(warp) && system.program.is_none() => {}
            Role::Warp(warp) => {
                add(system.fabric.l1_of(warp), ActionKind::Issue);
                if system.thread_on(warp).is_some() {
                    add(system.fabric.l1_of(warp), ActionKind::Advance);
                }
            }
            Role::Witness | Role::Ghosts(_) | Role::InFlight => {}
            Role::Boundary => {
                add(0, ActionKind::EndKernel);
                for id in system.fabric.controllers() {
                    if system.stages.iter().any(|it| it.controllers >> id & 1 == 1) {
                        add(id, ActionKind::Stage);
                    }
                }
            }
        }
    }
    actions
}
