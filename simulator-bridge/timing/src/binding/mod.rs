//! Binding a protocol to a system: tables, built once, that place each controller in the hardware.

pub(crate) mod address;
pub(crate) mod arrays;
mod cores;
pub(crate) mod design;
pub(crate) mod handles;
pub(crate) mod needs;
pub(crate) mod occupancy;
pub(crate) mod plan;
mod planner;
pub(crate) mod sector;
pub(crate) mod traffic_class;

use cohesim_protocols::ir::{
    Field, Level, Machine, MachineId, StateId, StateSet, Trigger, Type, Variable,
};
use cohesim_protocols::{ControllerId, Delivery, Line, Protocol, Topology, Unit, UnitId};

use crate::config::System;
use crate::config::arrays::Cache;
use crate::config::interconnect::{Interconnect, NodeId};
use crate::config::spec::Spec;
use crate::error::Error;
use crate::stats::breakdown::Cause;
use crate::stats::run::TrafficClass;
use address::{BankBits, BankMap, Geometry, HOST, Site, number, owner};
use arrays::{Arrays, Share, has_data, holds_data, region_lines, whole_sets};
use handles::HandleFields;
use occupancy::{Capacity, leaving_states, queue_reaches};
use plan::{Path, Plan, Shortcut};
use planner::{Planner, arity};
use sector::SectorMask;

/// The most states that a machine can have.
pub(crate) const STATES: usize = StateSet::BITS as usize;

pub(crate) struct Binding<'a> {
    pub protocol: &'a Protocol,
    pub spec: &'a Spec,
    pub interconnect: &'a Interconnect,
    pub topology: Topology,
    pub machines: Vec<CacheBinding>,
    pub controllers: Vec<ControllerBinding>,
    units: Vec<UnitBinding>,
    /// The entrances of each machine, by [`Self::entrance`].
    pub entrances: Vec<Entrance>,
    /// The binding of each kind of event, by [`Trigger::index`].
    pub events: Vec<EventBinding>,
    /// The number of cells in the machines' tables: one for each machine, event and state.
    pub cells: usize,
    /// The number of planned paths through those cells.
    pub paths: usize,
    /// The shape of each L2 bank, if they cache memory behind the home.
    pub memory_side_l2: Option<Geometry>,
    /// Whether each module's part of that cache keeps copies of the others' lines.
    pub copies_far_lines: bool,
    /// The mask of a whole line.
    pub every_word: u32,
    pub sector: SectorMask,
    pub region_lines: u64,
    /// The controllers that take operations, which come first: those of the CUs, and then of the cores.
    pub l1_count: u32,
    /// The parts of a line that an atomic unit updates in one pass, if the system has such units.
    pub atomic_pass: Option<SectorMask>,
    /// The logarithm of the lines in a page.
    page_shift: u32,
}

/// Where a controller is, in the network and in the protocol's topology.
#[derive(Clone, Copy)]
pub(crate) struct ControllerBinding {
    pub id: u32,
    pub node: NodeId,
    pub unit: u32,
    pub machine: u32,
}

/// One machine of the protocol, bound to the cache array in which it lives.
pub(crate) struct CacheBinding {
    pub config: Cache,
    pub geometry: Geometry,
    /// The cause to which the machine's lookups are charged.
    pub cause: Cause,
    /// Whether the machine is a home that caches data, whose lines must wait for their fills.
    pub fills_from_memory: bool,
    /// Whether a way stays reserved for a while after its fill.
    pub reserves_ways: bool,
    pub transient: StateSet,
    /// The stable states that handle `evict`.
    pub evictable: StateSet,
    /// The states in which `evict` only drops the line.
    pub droppable: StateSet,
    /// The cell of `evict` in the first state, which those of the others follow.
    pub first_evict_cell: usize,
    /// The transient states in which a victim needs no way.
    pub leaving: StateSet,
    /// The states with an operation or a set, which are handles even while no values flow.
    pub has_handles: StateSet,
    pub capacity: Capacity,
    /// The lines that the system gives to each controller.
    pub entries: u64,
    /// The fields that may hold handles, for each state that a machine can have.
    handles: Box<[HandleFields; STATES]>,
    pub variables: Vec<VariableBinding>,
    /// The plan for a trigger and a state, indexed in that order.
    plans: Vec<Plan>,
    states: usize,
    first_node: NodeId,
    /// The network nodes of one unit. A machine that is not banked uses only the first.
    nodes: u32,
}

/// A controller's words begin with one for each variable, and then have the copies of those `per warp`.
#[derive(Clone, Copy)]
pub(crate) struct VariableBinding {
    pub ty: Type,
    /// The word of the first warp's copy, or the variable's only word.
    pub first: usize,
    pub copies: usize,
}

/// The controllers of one unit, whose ids and nodes are consecutive.
#[derive(Clone, Copy)]
struct UnitBinding {
    first: ControllerBinding,
    /// The bank of a line, unless that takes the machine's whole map to find.
    banks: Option<BankBits>,
}

/// The way by which a message enters a controller, once it has crossed its last link.
#[derive(Clone, Copy, Default)]
pub(crate) struct Entrance {
    pub latency: u64,
    pub cause: Cause,
}

pub(crate) struct EventBinding {
    pub trigger: Trigger,
    /// The number of the event's fields.
    pub arity: usize,
    /// Whether the event is a `launch` or a `finish`.
    pub is_boundary: bool,
    pub handles: HandleFields,
    /// The order of a message's network, unless that keeps none.
    pub delivery: Option<Delivery>,
    pub network: usize,
    /// The part of a message's size that does not depend on its values.
    pub bytes: u32,
    pub has_data: bool,
    /// The class of a message of at most `control_bytes`. A longer one carries data.
    pub class: TrafficClass,
    pub control_bytes: u32,
}

impl<'a> Binding<'a> {
    pub fn new(protocol: &'a Protocol, system: &'a System) -> Result<Self, Error> {
        let (spec, interconnect) = (&system.spec, &*system.interconnect);
        let arrays = Arrays::new(protocol, system);
        let (copies_far_lines, l2) = (arrays.copies_far_lines, arrays.l2_share);
        if copies_far_lines && l2.mshrs < 2 {
            let cause = "with `l2.far_lines = copied`, a bank's copies need an MSHR of their own; \
                         raise `l2.mshrs` to at least 2";
            return Err(Error::Unfit(cause.to_owned()));
        }
        let (mut machines, mut cells, mut paths) = (Vec::new(), 0, 0);
        for (machine, share) in protocol.machines.iter().zip(arrays.shares) {
            let cache = CacheBinding::new(
                protocol,
                (machine, cells, paths),
                spec,
                share,
                copies_far_lines,
            )?;
            cells += cache.plans.len();
            paths += cache.paths().count();
            machines.push(cache);
        }
        let memory_side_l2 = match arrays.memory_side_l2 {
            true => Some(Geometry {
                bank_map: BankMap::by_owner(spec, l2.banks, l2.banking, copies_far_lines),
                sets: whole_sets(l2.lines, l2.ways, Cause::L2, "the memory-side L2")?,
                ways: l2.ways,
                index: l2.index,
            }),
            false => None,
        };
        let shape = [spec.gpus, spec.modules, spec.cus / spec.modules];
        let cores = if protocol.has_cores() {
            spec.core_count()
        } else {
            0
        };
        if cores > 0 {
            cores::check_fit(system)?;
        }
        let topology = Topology::with_cores(
            protocol,
            shape.map(|count| count as usize),
            cores as usize,
            |machine| machines[machine].nodes as usize,
        );
        let classes = traffic_class::control_classes(protocol);
        let event = |trigger| EventBinding::new(protocol, spec, &classes, trigger);
        let mut binding = Self {
            protocol,
            controllers: Vec::new(),
            units: Vec::new(),
            entrances: machines.iter().flat_map(CacheBinding::entrances).collect(),
            spec,
            interconnect,
            topology,
            memory_side_l2,
            copies_far_lines,
            machines,
            cells,
            paths,
            events: protocol.triggers().map(event).collect(),
            every_word: u32::MAX >> (32 - spec.line / 4),
            sector: SectorMask::new(spec.sector),
            atomic_pass: spec.atomics.map(|unit| SectorMask::new(unit.width)),
            l1_count: spec.all_cus() + cores,
            region_lines: region_lines(protocol, spec),
            page_shift: (spec.page / spec.line).ilog2(),
        };
        let controller = |id| ControllerBinding {
            id: id as u32,
            node: binding.node_of(id),
            unit: binding.topology.unit_of(id) as u32,
            machine: binding.machine_of(id) as u32,
        };
        binding.controllers = (0..binding.topology.controller_count())
            .map(controller)
            .collect();
        let unit = |unit: &Unit| UnitBinding {
            first: binding.controllers[unit.controllers.start],
            banks: match unit.controllers.len() {
                1 => BankMap::one_bank().bank_bits(),
                _ => binding.machines[unit.machine].geometry.bank_map.bank_bits(),
            },
        };
        binding.units = binding.topology.units().iter().map(unit).collect();
        Ok(binding)
    }

    /// The index among [`Self::entrances`] of that of a message to a machine.
    #[inline(always)]
    pub fn entrance(machine: u32, is_from_above: bool, has_line: bool) -> u16 {
        3 * machine as u16 + if is_from_above { 2 } else { has_line.into() }
    }

    /// The controller of a unit that gets the messages about a line.
    #[inline(always)]
    pub fn receiver(&self, unit: UnitId, line: Line) -> ControllerBinding {
        let UnitBinding { first, banks } = self.units[unit];
        let bank = match banks {
            Some(bits) => bits.of(line),
            None => self.machines[first.machine as usize]
                .geometry
                .bank_map
                .bank(line),
        };
        ControllerBinding {
            id: first.id + bank,
            node: first.node + bank,
            ..first
        }
    }

    /// The size of some words of a line. Most masks are empty or whole, and not every processor counts bits.
    #[inline(always)]
    pub fn bytes_in(&self, words: u32) -> u32 {
        match words {
            0 => 0,
            _ if words == self.every_word => self.spec.line as u32,
            _ => 4 * words.count_ones(),
        }
    }

    pub fn page_of(&self, line: Line) -> u64 {
        number(line) >> self.page_shift
    }

    /// Whether a line's home is in a unit's module, or in any that the unit spans.
    pub fn is_local(&self, unit: UnitId, line: Line) -> bool {
        let in_a_module = (self.spec.cus / self.spec.modules) as usize;
        let first = owner(line) as usize * in_a_module;
        let cus = &self.topology.units()[unit].cus;
        cus.start < first + in_a_module && first < cus.end
    }

    /// The site that `cu` asks first for a line whose data is at `source`.
    pub fn nearest_copy(&self, source: Site, cu: u32) -> Site {
        let (module, modules) = (self.spec.module_of(cu), self.spec.modules);
        if self.copies_far_lines && source != HOST && source / modules == module / modules {
            module
        } else {
            source
        }
    }

    /// The node at which a line's home bank is reached while its page is at `site`. `node` is that
    /// bank's node in the line's owner.
    pub fn home_node(&self, node: NodeId, line: Line, site: Site) -> NodeId {
        let banks = self.machines[self.machines.len() - 1]
            .geometry
            .bank_map
            .stride;
        match site {
            HOST => self.interconnect.endpoints.host,
            _ => node - owner(line) * banks + site * banks,
        }
    }

    fn machine_of(&self, controller: ControllerId) -> MachineId {
        self.topology.units()[self.topology.unit_of(controller)].machine
    }

    fn node_of(&self, controller: ControllerId) -> NodeId {
        let unit = &self.topology.units()[self.topology.unit_of(controller)];
        let cache = &self.machines[unit.machine];
        if self.protocol.machines[unit.machine].level == Level::Core {
            return cache.first_node;
        }
        let instance = (unit.cus.start / unit.cus.len()) as u32;
        cache.first_node + instance * cache.nodes + (controller - unit.controllers.start) as u32
    }

    pub fn controllers_of(&self, machine: MachineId) -> std::ops::Range<ControllerId> {
        let units = self.topology.units();
        let first = units.partition_point(|unit| unit.machine < machine);
        let end = units.partition_point(|unit| unit.machine <= machine);
        units[first].controllers.start..units[end - 1].controllers.end
    }
}

impl CacheBinding {
    fn new(
        protocol: &Protocol,
        (machine, first_cell, first_path): (&Machine, usize, usize),
        spec: &Spec,
        share: Share,
        copies_far_lines: bool,
    ) -> Result<Self, Error> {
        let Share {
            cache,
            first_node,
            cause,
        } = share;
        let is_home = machine.level == Level::System;
        let nodes = cache.banks * if is_home { spec.gpus } else { 1 };
        let (bank_map, merged) = match (machine.banked, is_home) {
            (false, _) => (BankMap::one_bank(), nodes),
            (true, false) => (BankMap::interleaved(spec, cache.banks, cache.banking), 1),
            (true, true) => (
                BankMap::by_owner(spec, cache.banks, cache.banking, copies_far_lines),
                1,
            ),
        };
        let bank_map = bank_map.with_entries_of(if machine.by_region {
            region_lines(protocol, spec)
        } else {
            1
        });
        let states = 0..machine.states.len();
        let set_of = |test: &dyn Fn(StateId) -> bool| {
            let members = states.clone().filter(|&state| state != 0 && test(state));
            members.fold(0, |set: StateSet, state| set | 1 << state)
        };
        let transient = set_of(&|state| machine.states[state].transient);
        let evictable = !transient & set_of(&|state| occupancy::may_evict(machine, state));
        let (lines, name) = (
            cache.lines * u64::from(merged),
            format!("`{}`", machine.name),
        );
        let capacity = Capacity::of(machine, evictable);
        // Any other machine is unbounded, or keeps only transient lines, which are in its MSHRs.
        let (sets, ways) = match evictable != 0 || capacity == Capacity::FillsUp {
            true => (whole_sets(lines, cache.ways, cause, &name)?, cache.ways),
            false => (1, 0),
        };
        let queues = queue_reaches(protocol, machine);
        let mut words = machine.variables.len();
        let variable = |(id, variable): (usize, &Variable)| {
            let (first, copies) = match variable.per_warp {
                true => (words, spec.cu.warps as usize),
                false => (id, 1),
            };
            words += usize::from(variable.per_warp) * copies;
            VariableBinding {
                ty: variable.ty,
                first,
                copies,
            }
        };
        let reserves_ways = ways != 0 && cache.fill_latency != 0;
        let planner = Planner {
            protocol,
            machine,
            queues: &queues,
            parked_in: occupancy::parked_events(protocol, machine)
                .into_iter()
                .map(|it| it.0)
                .collect(),
            transient,
            has_ways: ways != 0,
            reserves_ways,
            // Each of these takes care that a path does not give: an entry for a line with no way, a
            // check for a full array, and the first line of a region.
            has_paths: machine.states[0].fields.is_empty()
                && capacity != Capacity::FillsUp
                && !machine.by_region,
        };
        let cells = protocol
            .triggers()
            .flat_map(|trigger| states.clone().map(move |state| (trigger, state)));
        let mut next_path = first_path;
        let plans = cells.zip(first_cell..).map(|((trigger, state), cell)| {
            let column = if protocol.has_line(trigger) { state } else { 0 };
            let plan = planner.plan((trigger, column), cell, next_path);
            next_path += plan.paths.len();
            plan
        });
        let plans = Vec::from_iter(plans);
        let evictions = &plans[Trigger::Evict.index() * states.len()..];
        let handles = |state: StateId| {
            HandleFields::of(machine.states.get(state).map_or(&[], |it| &it.fields))
        };
        Ok(Self {
            config: Cache {
                mshrs: cache.mshrs * merged,
                ..cache
            },
            geometry: Geometry {
                bank_map,
                sets,
                ways,
                index: cache.index,
            },
            cause,
            fills_from_memory: is_home && holds_data(machine),
            reserves_ways,
            transient,
            evictable,
            droppable: set_of(&|state| evictions[state].shortcut == Shortcut::Drops),
            first_evict_cell: evictions[0].cell,
            leaving: leaving_states(protocol, machine, transient, &queues),
            has_handles: set_of(&|state| {
                let mut fields = machine.states[state].fields.iter();
                fields.any(|it| matches!(it.ty, Type::Op | Type::Set))
            }),
            capacity,
            entries: lines,
            handles: Box::new(std::array::from_fn(handles)),
            variables: machine.variables.iter().enumerate().map(variable).collect(),
            plans,
            states: states.len(),
            first_node,
            nodes,
        })
    }

    #[inline(always)]
    pub fn plan(&self, trigger: usize, state: StateId) -> &Plan {
        &self.plans[trigger * self.states + state]
    }

    #[inline(always)]
    pub fn handles(&self, state: StateId) -> &HandleFields {
        &self.handles[state % STATES]
    }

    /// The entrances for messages from below without and with a line, and for those from above.
    fn entrances(&self) -> [Entrance; 3] {
        let (config, cause) = (&self.config, self.cause);
        [config.fence_latency, config.latency, config.return_latency]
            .map(|latency| Entrance { latency, cause })
    }

    pub fn plans(&self) -> &[Plan] {
        &self.plans
    }

    /// Every planned path, with the number of its cell.
    pub fn paths(&self) -> impl Iterator<Item = (usize, &Path)> {
        (self.plans.iter()).flat_map(|plan| plan.paths.iter().map(|path| (plan.cell, path)))
    }

    pub fn state_count(&self) -> usize {
        self.states
    }

    pub fn is_transient(&self, state: StateId) -> bool {
        self.transient >> state & 1 == 1
    }
}

impl EventBinding {
    fn new(protocol: &Protocol, spec: &Spec, classes: &[TrafficClass], trigger: Trigger) -> Self {
        let Trigger::Message(id) = trigger else {
            return Self {
                trigger,
                handles: match trigger {
                    Trigger::Op(_) => HandleFields::among(&[Type::Op]),
                    _ => HandleFields::among(&[]),
                },
                arity: arity(protocol, trigger),
                is_boundary: matches!(trigger, Trigger::Launch | Trigger::Finish),
                delivery: None,
                network: 0,
                bytes: 0,
                has_data: false,
                class: TrafficClass::Request,
                control_bytes: 0,
            };
        };
        let (message, sizes) = (&protocol.messages[id], spec.messages);
        let field_bits = |field: &Field| match field.ty {
            Type::Bool => 1,
            Type::Range(range) => range.bits(),
            Type::Time => 8 * sizes.timestamp,
            Type::Mask => spec.line as u32 / 4,
            Type::Data | Type::Set => 0,
            Type::Count | Type::Op | Type::Node => 8 * sizes.id,
        };
        let bits: u32 = message.fields.iter().map(field_bits).sum();
        let bytes = sizes.header + u32::from(message.has_line) * sizes.address + bits.div_ceil(8);
        let has_data = has_data(&message.fields);
        // A set lengthens a message too.
        let has_set = message.fields.iter().any(|field| field.ty == Type::Set);
        Self {
            trigger,
            arity: message.fields.len(),
            is_boundary: false,
            handles: HandleFields::of(&message.fields),
            delivery: Some(protocol.delivery(id)).filter(|&it| it != Delivery::Unordered),
            network: message.network,
            bytes,
            has_data,
            class: classes[id],
            control_bytes: if has_set && !has_data {
                u32::MAX
            } else {
                bytes
            },
        }
    }
}
