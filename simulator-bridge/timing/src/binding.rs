//! A protocol bound to a system: which array each machine lives in, and where that is.

use cohesim_protocols::ir::{Field, Level, Machine, MachineId, StateId, StateSet, Trigger, Type};
use cohesim_protocols::{ControllerId, Delivery, Line, Protocol, Topology, UnitId};

use crate::address::{Spread, owner};
use crate::arrays::{Arrays, Share, has_data, holds_data, whole_sets};
use crate::engine::Grain;
use crate::fabric::{Fabric, NodeId};
use crate::lines::Geometry;
use crate::needs::Needs;
use crate::pages::{HOST, Site};
use crate::system::{Cache, Spec};
use crate::values::Handles;
use crate::{Cause, Error, System};

pub(crate) struct Binding<'a> {
    pub protocol: &'a Protocol,
    pub spec: &'a Spec,
    pub fabric: &'a Fabric,
    pub topology: Topology,
    pub machines: Vec<Housing>,
    /// By controller.
    pub seats: Vec<Seat>,
    /// By [`Trigger::index`].
    pub events: Vec<EventKind>,
    /// The shape of each L2 bank, if they cache memory behind the home.
    pub memory_side_l2: Option<Geometry>,
    /// Whether each module's part of that cache keeps copies of the others' lines.
    pub near_copies: bool,
    /// The mask of a whole line.
    pub every_word: u32,
    pub sector: Grain,
}

/// What the other end of a message needs to know of a controller.
#[derive(Clone, Copy)]
pub(crate) struct Seat {
    pub node: NodeId,
    pub unit: u32,
    pub machine: u32,
}

/// A machine in its array.
pub(crate) struct Housing {
    pub cache: Cache,
    pub geometry: Geometry,
    /// What its lookups count as.
    pub cause: Cause,
    /// Whether any state has data.
    pub holds_data: bool,
    pub transient: StateSet,
    /// The stable states that handle `evict`.
    pub evictable: StateSet,
    /// By state.
    pub handles: Vec<Handles>,
    /// Where each variable begins among a controller's words, and then their number.
    pub variables: Vec<usize>,
    /// By trigger and then by state.
    needs: Vec<Needs>,
    /// The same, for each rule alone.
    rule_needs: Vec<Vec<Needs>>,
    states: usize,
    first_node: NodeId,
    /// The nodes of one unit; a machine that is not banked uses only the first.
    nodes: u32,
}

pub(crate) struct EventKind {
    pub trigger: Trigger,
    pub handles: Handles,
    pub delivery: Delivery,
    pub network: usize,
    /// The bytes that do not depend on the values.
    pub bytes: u32,
    pub has_data: bool,
}

impl<'a> Binding<'a> {
    pub fn new(protocol: &'a Protocol, system: &'a System) -> Result<Self, Error> {
        let (spec, fabric) = (&system.spec, &*system.fabric);
        let arrays = Arrays::new(protocol, system);
        let (near_copies, l2) = (arrays.near_copies, arrays.l2_share);
        let house = |(machine, share)| Housing::new(protocol, machine, spec, share, near_copies);
        let machines: Vec<_> = protocol
            .machines
            .iter()
            .zip(arrays.shares)
            .map(house)
            .collect::<Result<_, _>>()?;
        let memory_side_l2 = match arrays.memory_side_l2 {
            true => Some(Geometry {
                spread: Spread::by_owner(spec, l2.banks, l2.interleave, near_copies),
                sets: whole_sets(l2.lines, l2.ways, Cause::L2, "the memory-side L2")?,
                ways: l2.ways,
            }),
            false => None,
        };
        let shape = [spec.gpus, spec.modules, spec.cus / spec.modules];
        let topology = Topology::new(protocol, shape.map(|count| count as usize), |machine| {
            machines[machine].nodes as usize
        });
        let event = |trigger| EventKind::new(protocol, spec, trigger);
        let mut binding = Self {
            protocol,
            seats: Vec::new(),
            spec,
            fabric,
            topology,
            memory_side_l2,
            near_copies,
            machines,
            events: protocol.triggers().map(event).collect(),
            every_word: u32::MAX >> (32 - spec.line / 4),
            sector: Grain::new(spec.sector, spec.line),
        };
        let seat = |id| Seat {
            node: binding.node_of(id),
            unit: binding.topology.unit_of(id) as u32,
            machine: binding.machine_of(id) as u32,
        };
        binding.seats = (0..binding.topology.controller_count()).map(seat).collect();
        Ok(binding)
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
        if self.near_copies && source != HOST && source / modules == module / modules {
            module
        } else {
            source
        }
    }

    /// Where a line's bank of the home is reached at `site`, if at its owner that is `node`.
    pub fn home_node(&self, node: NodeId, line: Line, site: Site) -> NodeId {
        let banks = self.machines[self.machines.len() - 1]
            .geometry
            .spread
            .stride;
        match site {
            HOST => self.fabric.sites.host,
            _ => node - owner(line) * banks + site * banks,
        }
    }

    pub fn machine_of(&self, controller: ControllerId) -> MachineId {
        self.topology.units()[self.topology.unit_of(controller)].machine
    }

    pub fn node_of(&self, controller: ControllerId) -> NodeId {
        let unit = &self.topology.units()[self.topology.unit_of(controller)];
        let housing = &self.machines[unit.machine];
        let instance = (unit.cus.start / unit.cus.len()) as u32;
        housing.first_node + instance * housing.nodes + (controller - unit.controllers.start) as u32
    }

    pub fn controllers_of(&self, machine: MachineId) -> std::ops::Range<ControllerId> {
        let units = self.topology.units();
        let first = units.partition_point(|unit| unit.machine < machine);
        let end = units.partition_point(|unit| unit.machine <= machine);
        units[first].controllers.start..units[end - 1].controllers.end
    }
}

impl Housing {
    fn new(
        protocol: &Protocol,
        machine: &Machine,
        spec: &Spec,
        share: Share,
        near_copies: bool,
    ) -> Result<Self, Error> {
        let Share {
            cache,
            first_node,
            cause,
        } = share;
        let is_home = machine.level == Level::System;
        let nodes = cache.banks * if is_home { spec.gpus } else { 1 };
        let (spread, merged) = match (machine.banked, is_home) {
            (false, _) => (Spread::over(spec, 1, spec.line), nodes),
            (true, false) => (Spread::over(spec, cache.banks, cache.interleave), 1),
            (true, true) => (
                Spread::by_owner(spec, cache.banks, cache.interleave, near_copies),
                1,
            ),
        };
        let states = 0..machine.states.len();
        let set_of = |test: &dyn Fn(StateId) -> bool| {
            let members = states.clone().filter(|&state| state != 0 && test(state));
            members.fold(0, |set: StateSet, state| set | 1 << state)
        };
        let transient = set_of(&|state| machine.states[state].transient);
        let evictable = !transient & set_of(&|s| !machine.rules(Trigger::Evict, s).is_empty());
        let (lines, name) = (
            cache.lines * u64::from(merged),
            format!("`{}`", machine.name),
        );
        // A machine that can give up no line has to keep them all.
        let (sets, ways) = match evictable {
            0 => (1, 0),
            _ => (whole_sets(lines, cache.ways, cause, &name)?, cache.ways),
        };
        let mut variables = vec![0];
        for variable in &machine.variables {
            let copies = if variable.per_warp { spec.cu.warps } else { 1 };
            variables.push(variables[variables.len() - 1] + copies as usize);
        }
        let cells = protocol.triggers().flat_map(|trigger| {
            states.clone().map(move |state| {
                let column = if protocol.has_line(trigger) { state } else { 0 };
                (column, machine.rules(trigger, column))
            })
        });
        let needs = cells
            .clone()
            .map(|(state, rules)| Needs::of(machine, state, rules));
        let rule_needs = cells.map(|(state, rules)| {
            let alone = rules.chunks(1);
            alone.map(|rule| Needs::of(machine, state, rule)).collect()
        });
        let handles = machine.states.iter();
        Ok(Self {
            cache: Cache {
                mshrs: cache.mshrs * merged,
                ..cache
            },
            geometry: Geometry { spread, sets, ways },
            cause,
            holds_data: holds_data(machine),
            transient,
            evictable,
            handles: handles.map(|state| Handles::of(&state.fields)).collect(),
            variables,
            needs: needs.collect(),
            rule_needs: rule_needs.collect(),
            states: states.len(),
            first_node,
            nodes,
        })
    }

    #[inline]
    pub fn needs(&self, trigger: usize, state: StateId) -> &Needs {
        &self.needs[trigger * self.states + state]
    }

    pub fn rule_needs(&self, trigger: usize, state: StateId) -> &[Needs] {
        &self.rule_needs[trigger * self.states + state]
    }

    #[inline]
    pub fn is_transient(&self, state: StateId) -> bool {
        self.transient >> state & 1 == 1
    }
}

impl EventKind {
    fn new(protocol: &Protocol, spec: &Spec, trigger: Trigger) -> Self {
        let Trigger::Message(id) = trigger else {
            return Self {
                trigger,
                handles: match trigger {
                    Trigger::Op(_) => Handles::one(Type::Op),
                    _ => Handles::default(),
                },
                delivery: Delivery::Unordered,
                network: 0,
                bytes: 0,
                has_data: false,
            };
        };
        let (message, sizes) = (&protocol.messages[id], spec.messages);
        let field_bits = |field: &Field| match field.ty {
            Type::Bool => 1,
            Type::Time => 8 * sizes.timestamp,
            Type::Mask => spec.line as u32 / 4,
            Type::Data | Type::Set => 0,
            _ => 8 * sizes.id,
        };
        let bits: u32 = message.fields.iter().map(field_bits).sum();
        Self {
            trigger,
            handles: Handles::of(&message.fields),
            delivery: protocol.delivery(id),
            network: message.network,
            bytes: sizes.header + u32::from(message.has_line) * sizes.address + bits.div_ceil(8),
            has_data: has_data(&message.fields),
        }
    }
}
