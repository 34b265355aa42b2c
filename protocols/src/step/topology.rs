//! The topology of a system: a tree of the instances of a protocol's machines, with the L1s as its
//! leaves.

use std::ops::Range;

use crate::ir::{Level, MachineId, Protocol};
use crate::semantics::value::{ControllerId, Line, Node, UnitId, Word};

/// An instance of a machine.
#[derive(Clone, Debug)]
pub struct Unit {
    /// The machine that the unit is an instance of.
    pub machine: MachineId,
    /// The compute units and the cores beneath it, each by its L1's [`UnitId`].
    pub cus: Range<usize>,
    /// The unit above; the last machine has none.
    pub parent: Option<UnitId>,
    /// The units below.
    pub children: Vec<UnitId>,
    /// The unit's banks.
    pub controllers: Range<ControllerId>,
    /// A name such as `gpu1.cu0.cache`, without the levels that have only one member.
    pub name: String,
}

/// Every unit and controller of a system, numbered machine by machine from the L1s up.
#[derive(Clone, Debug)]
pub struct Topology {
    units: Vec<Unit>,
    unit_of: Vec<UnitId>,
}

impl Topology {
    /// Lays out `gpus` GPUs of `modules` modules of `cus` compute units. Each banked machine gets
    /// the number of banks that `banks` gives for it.
    pub fn new(protocol: &Protocol, sizes: [usize; 3], banks: impl Fn(MachineId) -> usize) -> Self {
        Self::with_cores(protocol, sizes, 0, banks)
    }

    /// As [`Topology::new`], with so many cores beside the GPUs if the protocol has a machine for them.
    pub fn with_cores(
        protocol: &Protocol,
        [gpus, modules, cus]: [usize; 3],
        cores: usize,
        banks: impl Fn(MachineId) -> usize,
    ) -> Self {
        let all_cus = gpus * modules * cus;
        // Each level, with its members under one parent and the CUs under one member.
        let levels = [
            (Level::Gpu, gpus, modules * cus),
            (Level::Module, modules, cus),
            (Level::Cu, cus, 1),
        ];
        let mut topology = Self {
            units: Vec::new(),
            unit_of: Vec::new(),
        };
        let leaves = all_cus + if protocol.has_cores() { cores } else { 0 };
        for (id, machine) in protocol.machines.iter().enumerate() {
            let level = levels.iter().find(|level| level.0 == machine.level);
            let (beneath, span) = match level {
                Some(level) => (0..all_cus, level.2),
                None if machine.level == Level::Core => (all_cus..leaves, 1),
                None => (0..leaves, leaves),
            };
            let first = topology.units.len();
            let below = Vec::from_iter(
                (0..first).filter(|&it| protocol.parent_of(topology.units[it].machine) == Some(id)),
            );
            let fan_in = below.len() * span / beneath.len().max(1);
            for (instance, cu) in beneath.step_by(span).enumerate() {
                let children = below[instance * fan_in..][..fan_in].to_vec();
                for &child in &children {
                    topology.units[child].parent = Some(first + instance);
                }
                let path = levels
                    .iter()
                    .filter(|&&(level, members, _)| level >= machine.level && members > 1)
                    .map(|&(level, members, span)| {
                        format!("{}{}.", level.name(), cu / span % members)
                    });
                let path =
                    path.chain((machine.level == Level::Core).then(|| format!("core{instance}.")));
                let start = topology.unit_of.len();
                let end = start + if machine.banked { banks(id) } else { 1 };
                topology.unit_of.resize(end, first + instance);
                topology.units.push(Unit {
                    machine: id,
                    cus: cu..cu + span,
                    parent: None,
                    children,
                    controllers: start..end,
                    name: path.chain([machine.name.clone()]).collect(),
                });
            }
        }
        topology
    }

    /// Every unit, by [`UnitId`].
    pub fn units(&self) -> &[Unit] {
        &self.units
    }

    /// How many controllers there are.
    pub fn controller_count(&self) -> usize {
        self.unit_of.len()
    }

    /// The unit of which `controller` is a bank.
    pub fn unit_of(&self, controller: ControllerId) -> UnitId {
        self.unit_of[controller]
    }

    /// The `sender` of a message that `controller` sends.
    pub fn sender(&self, controller: ControllerId, line: Option<Line>) -> Word {
        let unit = self.unit_of[controller];
        let banks = &self.units[unit].controllers;
        let bank = (line.is_none() && banks.len() > 1).then(|| controller - banks.start);
        Node { unit, bank }.word()
    }

    /// The controllers that get a message sent to `node`. A message with a line goes to one bank,
    /// which `bank_of(line, banks)` picks.
    pub fn receivers(
        &self,
        node: Node,
        line: Option<Line>,
        bank_of: impl FnOnce(Line, usize) -> usize,
    ) -> Range<ControllerId> {
        let banks = self.units[node.unit].controllers.clone();
        match line.map(|line| bank_of(line, banks.len())).or(node.bank) {
            Some(bank) => banks.start + bank..banks.start + bank + 1,
            None => banks,
        }
    }

    /// A name such as `gpu1.l2[3]`.
    pub fn controller_name(&self, controller: ControllerId) -> String {
        let unit = &self.units[self.unit_of[controller]];
        match unit.controllers.len() {
            1 => unit.name.clone(),
            _ => format!("{}[{}]", unit.name, controller - unit.controllers.start),
        }
    }
}
