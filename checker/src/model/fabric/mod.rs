//! A protocol's controllers and networks at a small size, without anything that drives them.

mod channel;
mod choices;
mod controller;
mod event;
mod step;
mod values;

use cohesim_protocols::ir::{Machine, MachineId, Subject};
use cohesim_protocols::{
    ControllerId, Dimension, Line, OpClass, Protocol, Scope, Shape, Topology, UnitId, Word,
};

pub use channel::{Channel, Packet};
pub use choices::{MOST_WAYS, Pick, Picks, Scripts};
pub use controller::Controller;
pub use event::Event;
pub use step::{Effect, Response, Stop};
pub use values::{Concrete, Op, Times, line_name, value_of, with_value, words_of};

use crate::report::CheckError;
use controller::Layout;

/// The most controllers or warps: sets of them are single words.
const MOST_NODES: usize = 64;
/// The most lines or words: a word's value is a byte of its line's data.
pub const MOST_WORDS: usize = 8;

pub struct Fabric {
    pub protocol: Protocol,
    pub shape: Shape,
    pub topology: Topology,
    /// The largest count that this size can explain: one for each controller, or two operations of
    /// each warp, for each line of a region. Or it counts lines.
    pub count_limit: u64,
    /// The neighbouring lines that make a region, as [`region_lines`] says.
    pub region_lines: usize,
    /// The module of each line's home, counted across the system.
    pub homes: Vec<usize>,
    /// What each line of DRAM holds at the start.
    initial_memory: Vec<Word>,
    layouts: Vec<Layout>,
}

/// The lines in a region of this shape. Regions shrink so that there are as many as the shape asks for,
/// and one for each bank. The lines that they lose are ones that no warp uses.
pub fn region_lines(protocol: &Protocol, shape: Shape) -> usize {
    let regions = shape.regions.max(shape.banks).max(1);
    (shape.lines.div_ceil(regions)).clamp(1, protocol.region_lines as usize)
}

impl Fabric {
    pub fn new(protocol: &Protocol, shape: Shape) -> Result<Self, CheckError> {
        let refuse = |limit: String| Err(CheckError::Shape { shape, limit });
        for (dimension, size) in shape.sizes() {
            let most = if matches!(
                dimension,
                Dimension::Lines | Dimension::Words | Dimension::Banks | Dimension::Regions
            ) {
                MOST_WORDS
            } else {
                MOST_NODES
            };
            if !(1..=most).contains(&size) {
                return refuse(format!("`{}` must be from 1 to {most}", dimension.name()));
            }
        }
        if shape.cores > 0 && !protocol.has_cores() {
            return refuse(format!(
                "{} has no cache for cores; add a machine `per core`, or leave `cores` out",
                protocol.name
            ));
        }
        let warps = shape.warp_slots().len();
        if warps > MOST_NODES {
            return refuse(format!(
                "it has {warps} warps, and the limit is {MOST_NODES}"
            ));
        }
        let sizes = [shape.gpus, shape.modules, shape.cus];
        let topology = Topology::with_cores(protocol, sizes, shape.cores, |_| shape.banks);
        let controllers = topology.controller_count();
        if controllers > MOST_NODES {
            return refuse(format!(
                "it has {controllers} controllers, and the limit is {MOST_NODES}"
            ));
        }
        let layouts = (0..protocol.machines.len())
            .map(|id| Layout::new(protocol, id, shape))
            .collect();
        let zeros = (0..shape.words).fold(0, |data, word| values::with_value(data, word, 0));
        let region_lines = region_lines(protocol, shape);
        Ok(Self {
            protocol: protocol.clone(),
            shape,
            topology,
            count_limit: (controllers.max(2 * warps) * region_lines).max(shape.lines) as u64,
            region_lines,
            homes: (0..shape.lines)
                .map(|line| line / region_lines % (shape.gpus * shape.modules))
                .collect(),
            initial_memory: vec![zeros; shape.lines],
            layouts,
        })
    }

    /// Gives a word of DRAM another first value than 0.
    pub fn preset(&mut self, line: usize, word: usize, value: u8) {
        self.initial_memory[line] = values::with_value(self.initial_memory[line], word, value);
    }

    pub fn controllers(&self) -> std::ops::Range<ControllerId> {
        0..self.topology.controller_count()
    }

    /// Warps are numbered across the system, one compute unit after another, and then come the cores.
    pub fn warps(&self) -> std::ops::Range<usize> {
        self.shape.warp_slots()
    }

    /// An operation as this warp issues it. A core gives each its own order and scope.
    pub fn issued_by(&self, warp: usize, op: Op) -> Op {
        let class = self
            .shape
            .core_of(warp)
            .map_or(op.class, |_| OpClass::of_core(op.class.kind));
        Op {
            warp: warp as u8,
            class,
            ..op
        }
    }

    /// The L1 of a warp.
    pub fn l1_of(&self, warp: usize) -> ControllerId {
        warp / self.shape.warps
    }

    /// The narrowest scope that covers two warps.
    pub fn scope_between(&self, a: usize, b: usize) -> Scope {
        let [a, b] = [a, b].map(|it| self.l1_of(it));
        let gpu = |l1| l1 / (self.shape.cus * self.shape.modules);
        match (a == b, gpu(a) == gpu(b) && a < self.shape.all_cus()) {
            (true, _) => Scope::Cta,
            (false, true) => Scope::Gpu,
            (false, false) => Scope::Sys,
        }
    }

    pub fn machine_id(&self, controller: ControllerId) -> MachineId {
        self.topology.units()[self.topology.unit_of(controller)].machine
    }

    pub fn machine(&self, controller: ControllerId) -> &Machine {
        &self.protocol.machines[self.machine_id(controller)]
    }

    /// The instances of a machine.
    pub fn units_of(&self, machine: MachineId) -> std::ops::Range<UnitId> {
        let below = |machine| {
            self.topology
                .units()
                .partition_point(|it| it.machine < machine)
        };
        below(machine)..below(machine + 1)
    }

    /// The unit that a property names, given the instance of each enclosing quantifier.
    pub fn instance(&self, subject: Subject, bound: &[UnitId]) -> UnitId {
        let units = self.topology.units();
        let mut unit = subject
            .quantifier
            .map_or(units.len() - 1, |depth| bound[depth]);
        while let Some(parent) = units[unit]
            .parent
            .filter(|_| units[unit].machine < subject.machine)
        {
            unit = parent;
        }
        unit
    }

    /// The bank of a unit in which a line falls.
    pub fn bank_of(&self, unit: UnitId, line: Line) -> ControllerId {
        let banks = &self.topology.units()[unit].controllers;
        banks.start + line as usize / self.region_lines % banks.len()
    }

    /// Whether a controller is the L1 `l1`, or lies above it.
    pub fn serves(&self, controller: ControllerId, l1: ControllerId) -> bool {
        let unit = &self.topology.units()[self.topology.unit_of(controller)];
        unit.cus.contains(&l1)
    }

    /// The lines that fall in this controller's bank.
    pub fn lines_of(&self, controller: ControllerId) -> impl Iterator<Item = Line> + use<> {
        let banks = &self.topology.units()[self.topology.unit_of(controller)].controllers;
        let (own, banks, size) = (controller - banks.start, banks.len(), self.region_lines);
        (0..self.shape.lines as Line).filter(move |&line| line as usize / size % banks == own)
    }

    /// The lines of a line's region.
    pub fn region(&self, line: Line) -> std::ops::Range<Line> {
        let size = self.region_lines as Line;
        let first = line - line % size;
        first..(first + size).min(self.shape.lines as Line)
    }

    /// The line under which a controller keeps the state of `line`.
    pub fn entry_of(&self, controller: ControllerId, line: Line) -> Line {
        match self.region_lines > 1 && self.machine(controller).by_region {
            true => self.region(line).start,
            false => line,
        }
    }

    /// The lines under which a controller keeps a state.
    pub fn entries_of(&self, controller: ControllerId) -> impl Iterator<Item = Line> {
        (self.lines_of(controller)).filter(move |&line| self.entry_of(controller, line) == line)
    }

    /// How many messages may wait in one place before they are taken to grow without end.
    pub fn backlog_limit(&self) -> usize {
        4 + self.count_limit as usize * self.shape.lines
    }
}
