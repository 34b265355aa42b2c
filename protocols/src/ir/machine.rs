//! A machine, with its states, variables and queues.

use super::{Field, Rule, StateId, Trigger, Type};

/// How widely one instance of a machine is shared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Level {
    /// One for each compute unit.
    Cu,
    /// One for each module.
    Module,
    /// One for each GPU.
    Gpu,
    /// One in all.
    System,
}

impl Level {
    pub(crate) const NAMES: [(&str, Self); 4] = [
        ("cu", Self::Cu),
        ("module", Self::Module),
        ("gpu", Self::Gpu),
        ("system", Self::System),
    ];

    /// The spelling after `per`.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }
}

/// A state machine.
#[derive(Clone, Debug, Hash)]
#[non_exhaustive]
pub struct Machine {
    /// Its name.
    pub name: String,
    /// How widely an instance is shared.
    pub level: Level,
    /// Whether an instance is several controllers, with the lines spread over them.
    pub banked: bool,
    /// The states of a line.
    pub states: Vec<State>,
    /// The variables of a controller.
    pub variables: Vec<Variable>,
    /// The queues for `park` and `retry`.
    pub queues: Vec<Queue>,
    /// The cycles between ticks, if it has `on tick`.
    pub tick_period: Option<u64>,
    /// Whether its lines share more than clocks: another variable, a queue, `each` or `any`.
    pub couples_lines: bool,
    /// The rules by trigger and then by state; a trigger with no line has one column.
    pub(crate) table: Vec<Vec<Vec<Rule>>>,
    pub(crate) code: crate::step::Code,
}

impl Machine {
    /// The rules to try, in order, for `trigger` on a line in `state`. Pass state 0 for a trigger
    /// that has no line.
    pub fn rules(&self, trigger: Trigger, state: StateId) -> &[Rule] {
        &self.table[trigger.index()][state]
    }

    /// Whether it has any handler for `trigger`.
    pub fn handles(&self, trigger: Trigger) -> bool {
        self.table[trigger.index()]
            .iter()
            .any(|rules| !rules.is_empty())
    }

    /// The most fields that one of its states has.
    pub fn line_width(&self) -> usize {
        self.states
            .iter()
            .map(|state| state.fields.len())
            .max()
            .unwrap_or(0)
    }
}

/// A state of a line.
#[derive(Clone, Debug, Hash)]
#[non_exhaustive]
pub struct State {
    /// Its name.
    pub name: String,
    /// What a line holds while in it.
    pub fields: Vec<Field>,
    /// Whether it holds an MSHR.
    pub transient: bool,
    /// Whether it is `readable` or `writable`.
    pub readable: bool,
    /// Whether it is `writable`.
    pub writable: bool,
}

/// A variable of a controller.
#[derive(Clone, Debug, Hash)]
#[non_exhaustive]
pub struct Variable {
    /// Its name.
    pub name: String,
    /// Its type; a clock's is `Time`.
    pub ty: Type,
    /// Whether it may only rise.
    pub clock: bool,
    /// Whether each warp of the compute unit has its own.
    pub per_warp: bool,
}

/// A queue of parked events.
#[derive(Clone, Debug, Hash)]
#[non_exhaustive]
pub struct Queue {
    /// Its name.
    pub name: String,
    /// Whether each line has its own.
    pub per_line: bool,
}
