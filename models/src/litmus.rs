//! A litmus test in the one form that all dialects share.

use std::collections::BTreeMap;

use cohesim_protocols::Scope;
use itertools::Itertools;

use crate::{
    Condition, Instruction, Location, Origin, Quantifier, Register, Value, Variable, unroll,
};

/// A small concurrent program and a claim about its final states.
///
/// Read one with [`Test::parse`]; `to_string` writes it back.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Test {
    /// One word.
    pub name: String,
    /// What the test is for; may be empty.
    pub summary: String,
    /// Shared memory.
    #[doc(hidden)]
    pub locations: Vec<Cell>,
    /// `P0`, `P1` and so on.
    #[doc(hidden)]
    pub threads: Vec<Thread>,
    /// Variables to show besides those of the condition.
    #[doc(hidden)]
    pub shown: Vec<Variable>,
    /// Runs that end in a state that fails this do not count.
    #[doc(hidden)]
    pub filter: Option<Condition>,
    /// How many final states are claimed to satisfy the condition.
    #[doc(hidden)]
    pub quantifier: Quantifier,
    /// What is asked of a final state.
    #[doc(hidden)]
    pub condition: Condition,
    /// The locations that transactions read or write, each with the bits that are its value.
    #[doc(hidden)]
    pub words: BTreeMap<Location, Value>,
    /// The locks, each with the bits that must be clear at the end.
    #[doc(hidden)]
    pub locks: BTreeMap<Location, Value>,
}

/// A register or a location.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Cell {
    /// An identifier.
    pub name: String,
    /// Its value at the start.
    pub initial: Value,
}

/// Where a thread runs. CTAs are numbered within their GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Placement {
    /// The GPU's number.
    pub gpu: usize,
    /// The CTA's number.
    pub cta: usize,
}

/// One column of a test.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Thread {
    /// `None` if it may run anywhere, as x86 threads do: only `sys` scope is sure to cover it.
    pub placement: Option<Placement>,
    /// Its registers, including any that lowering added.
    pub registers: Vec<Cell>,
    /// It has finished once it steps past the last instruction.
    pub code: Vec<Instruction>,
    /// The threads of a CTA that have the same warp run in lockstep.
    pub warp: Option<usize>,
    /// By instruction, if the test was read from text and [has properties](Test::has_properties).
    pub origins: Vec<Origin>,
}

/// Every register and location at the end of a run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FinalState {
    /// By thread, then by [`Register`].
    pub registers: Vec<Vec<Value>>,
    /// By [`Location`].
    pub memory: Vec<Value>,
}

/// The final values of a test's observed variables. [`Test::spell`] prints one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Outcome(pub(crate) Vec<(Variable, Value)>);

fn intern(cells: &mut Vec<Cell>, name: &str) -> usize {
    cells
        .iter()
        .position(|cell| cell.name == name)
        .unwrap_or_else(|| {
            cells.push(Cell {
                name: name.to_owned(),
                initial: 0,
            });
            cells.len() - 1
        })
}

impl Test {
    /// A test with no threads, which claims `forall true`. The indices that are then put in it must
    /// be in range, as [`Test::location`] and [`Thread::register`] make them.
    #[doc(hidden)]
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            summary: String::new(),
            locations: Vec::new(),
            threads: Vec::new(),
            shown: Vec::new(),
            filter: None,
            quantifier: Quantifier::ForAll,
            condition: Condition::All(Vec::new()),
            words: BTreeMap::new(),
            locks: BTreeMap::new(),
        }
    }

    /// The location called `name`, which starts at 0 if it is new.
    #[doc(hidden)]
    pub fn location(&mut self, name: &str) -> Location {
        Location(intern(&mut self.locations, name))
    }

    /// The variables of an outcome, in herd7's order: registers by thread, then locations.
    #[doc(hidden)]
    pub fn observed(&self) -> Vec<Variable> {
        const X86_ORDER: [&str; 8] = ["ax", "bx", "cx", "dx", "si", "di", "bp", "sp"];
        let mut observed = self.condition.variables();
        observed.extend(&self.shown);
        observed.sort_by_key(|&variable| match variable {
            Variable::Register(thread, register) => {
                let name = self.threads[thread].registers[register.0].name.as_str();
                let tail = name.get(1..).unwrap_or_default();
                let x86 = X86_ORDER
                    .iter()
                    .position(|known| known.eq_ignore_ascii_case(tail));
                (thread, x86.unwrap_or(X86_ORDER.len() + name.len()), name)
            }
            Variable::Memory(location) => (usize::MAX, 0, self.locations[location.0].name.as_str()),
        });
        observed.dedup();
        observed
    }

    /// Whether a run that ends in `state` counts.
    #[doc(hidden)]
    pub fn passes_filter(&self, state: &FinalState) -> bool {
        self.filter
            .as_ref()
            .is_none_or(|filter| filter.holds(state))
    }

    /// The same test with every run counted, and the filter's variables shown.
    #[doc(hidden)]
    pub fn without_filter(&self) -> Self {
        let mut test = self.clone();
        test.shown
            .extend(test.filter.take().iter().flat_map(Condition::variables));
        test
    }

    /// Whether `scope`, named by thread `from`, includes thread `to`.
    #[doc(hidden)]
    pub fn covers(&self, scope: Scope, from: usize, to: usize) -> bool {
        match (
            scope,
            self.threads[from].placement,
            self.threads[to].placement,
        ) {
            (Scope::Sys, ..) => true,
            (Scope::Gpu, Some(a), Some(b)) => a.gpu == b.gpu,
            (Scope::Cta, Some(a), Some(b)) => a == b,
            _ => from == to,
        }
    }

    /// Whether some thread has a loop or a barrier, and so might not finish.
    #[doc(hidden)]
    pub fn loops_or_waits(&self) -> bool {
        let waits = |thread: &Thread| {
            thread
                .code
                .iter()
                .any(|i| matches!(i, Instruction::Barrier(_)))
        };
        self.loops() || self.threads.iter().any(waits)
    }

    /// Whether some thread can jump back.
    #[doc(hidden)]
    pub fn loops(&self) -> bool {
        self.threads
            .iter()
            .any(|thread| thread.loop_heads().next().is_some())
    }

    /// Whether every location that is read in a loop has only morally strong accesses, so that
    /// even scoped caches must let a spin see its writes.
    #[doc(hidden)]
    pub fn spins_only_on_coherent_locations(&self) -> bool {
        let bodies = self.threads.iter().flat_map(|thread| {
            let jumps = thread.code.iter().enumerate();
            jumps.filter_map(|(pc, jump)| thread.code.get(jump.target()?..pc))
        });
        bodies
            .flatten()
            .filter_map(|instruction| instruction.output().and(instruction.location()))
            .all(|location| unroll::is_coherent(self, location))
    }

    /// For each instruction of a thread, and for its end, which registers can still matter.
    #[doc(hidden)]
    pub fn live_registers(&self, thread: usize) -> Vec<Vec<bool>> {
        unroll::live_registers(self, thread)
    }

    /// An outcome as herd7 spells it: `0:EAX=1; [x]=2;`.
    pub fn spell(&self, outcome: &Outcome) -> String {
        outcome
            .0
            .iter()
            .map(|&(variable, value)| format!("{}={value};", self.name_of(variable)))
            .join(" ")
    }

    pub(crate) fn name_of(&self, variable: Variable) -> String {
        match variable {
            Variable::Register(thread, register) => format!(
                "{thread}:{}",
                self.threads[thread].registers[register.0].name
            ),
            Variable::Memory(location) => format!("[{}]", self.locations[location.0].name),
        }
    }
}

impl Thread {
    /// A thread with no code.
    pub fn new(placement: Option<Placement>) -> Self {
        Self {
            placement,
            ..Self::default()
        }
    }

    /// The register called `name`, which starts at 0 if it is new.
    pub fn register(&mut self, name: &str) -> Register {
        Register(intern(&mut self.registers, name))
    }

    /// The targets of backward jumps; every loop passes through one.
    pub(crate) fn loop_heads(&self) -> impl Iterator<Item = usize> {
        self.code
            .iter()
            .enumerate()
            .filter_map(|(pc, instruction)| instruction.target().filter(|&target| target <= pc))
    }
}

impl FinalState {
    /// The value of one variable.
    pub fn get(&self, variable: Variable) -> Value {
        match variable {
            Variable::Register(thread, register) => self.registers[thread][register.0],
            Variable::Memory(location) => self.memory[location.0],
        }
    }

    /// What can be seen of it, given a test's [`observed`](Test::observed) variables.
    pub fn outcome(&self, observed: &[Variable]) -> Outcome {
        Outcome(
            observed
                .iter()
                .map(|&variable| (variable, self.get(variable)))
                .collect(),
        )
    }
}

impl Outcome {
    /// Each observed variable with its value.
    #[doc(hidden)]
    pub fn values(&self) -> &[(Variable, Value)] {
        &self.0
    }

    /// Whether it satisfies a condition over observed variables, such as its test's own.
    #[doc(hidden)]
    pub fn satisfies(&self, condition: &Condition) -> bool {
        let known = |wanted| {
            self.0
                .iter()
                .find(|(variable, _)| *variable == wanted)
                .map(|&(_, value)| value)
        };
        condition.decide(&known) == Some(true)
    }

    /// The condition that only this outcome satisfies.
    pub(crate) fn to_condition(&self) -> Condition {
        Condition::equalities(self.0.iter().copied())
    }
}
