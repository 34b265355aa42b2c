//! A machine, with its states, variables and queues.

use serde::Serialize;

use super::bytecode::Bytecode;
use super::ids::StateId;
use super::rule::Rule;
use super::trigger::Trigger;
use super::types::{Field, Type};

/// How widely one instance of a machine is shared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub enum Level {
    /// One for each compute unit.
    Cu,
    /// One for each module.
    Module,
    /// One for each GPU.
    Gpu,
    /// One in all.
    System,
    /// One for each core of the CPU. It stands beside the chain of the other levels, under `System`.
    Core,
}

impl Level {
    pub(crate) const NAMES: [(&str, Self); 5] = [
        ("cu", Self::Cu),
        ("module", Self::Module),
        ("gpu", Self::Gpu),
        ("system", Self::System),
        ("core", Self::Core),
    ];

    /// The spelling after `per`.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }

    /// Whether a machine of this level is an L1, which takes the operations of warps or of a core.
    pub fn is_first(self) -> bool {
        matches!(self, Self::Cu | Self::Core)
    }
}

/// A state machine.
#[derive(Clone, Debug, Hash, Serialize)]
pub struct Machine {
    /// The name after `machine`.
    pub name: String,
    /// How widely an instance is shared.
    pub level: Level,
    /// Whether an instance is several controllers, with the lines spread over them.
    pub banked: bool,
    /// Whether all the lines of a region share one state.
    #[serde(skip)]
    pub by_region: bool,
    /// The states of a line.
    pub states: Vec<State>,
    /// The variables of a controller.
    pub variables: Vec<Variable>,
    /// The queues for `park` and `retry`.
    pub queues: Vec<Queue>,
    /// The cycles between ticks, if the machine has `on tick`.
    #[serde(skip)]
    pub tick_period: Option<u64>,
    /// Whether the machine's lines share more than clocks: another variable, a queue, `each`, `any`
    /// or the state of a region.
    pub couples_lines: bool,
    /// The rules by trigger and then by state; a trigger with no line has one column.
    pub(crate) table: Vec<Vec<Vec<Rule>>>,
    #[serde(skip)]
    pub(crate) code: Bytecode,
}

impl Machine {
    /// The rules to try, in order, for `trigger` on a line in `state`. Pass state 0 for a trigger
    /// that has no line.
    pub fn rules(&self, trigger: Trigger, state: StateId) -> &[Rule] {
        &self.table[trigger.index()][state]
    }

    /// The rules for every trigger and state.
    pub fn every_rule(&self) -> impl Iterator<Item = &Rule> {
        self.table.iter().flatten().flatten()
    }

    /// Whether the machine has any handler for `trigger`.
    pub fn handles(&self, trigger: Trigger) -> bool {
        self.table[trigger.index()]
            .iter()
            .any(|rules| !rules.is_empty())
    }

    /// The most fields that one of the machine's states has.
    pub fn line_width(&self) -> usize {
        self.states
            .iter()
            .map(|state| state.fields.len())
            .max()
            .unwrap_or(0)
    }
}

/// A state of a line.
#[derive(Clone, Debug, Hash, Serialize)]
pub struct State {
    /// The name after `state` or `transient`.
    pub name: String,
    /// What a line holds while in this state.
    pub fields: Vec<Field>,
    /// Whether a line in this state holds an MSHR.
    pub transient: bool,
    /// Whether the state is `readable` or `writable`.
    pub readable: bool,
    /// Whether the state is `writable`.
    pub writable: bool,
}

/// A variable of a controller.
#[derive(Clone, Debug, Hash, Serialize)]
pub struct Variable {
    /// The name after `var`.
    pub name: String,
    /// The variable's type; a clock's is `Time`.
    pub ty: Type,
    /// Whether the variable is a `clock`, which may only rise.
    pub clock: bool,
    /// Whether each warp of the compute unit has its own copy.
    pub per_warp: bool,
}

/// A queue of parked events.
#[derive(Clone, Debug, Hash, Serialize)]
pub struct Queue {
    /// The name after `var`.
    pub name: String,
    /// Whether each line has its own queue, or in a machine `by region`, each region.
    pub per_line: bool,
}
