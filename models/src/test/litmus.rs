//! A litmus test in the one form that all dialects share.

use std::collections::BTreeMap;

use cohesim_protocols::ir::Origin;
use itertools::Itertools;

use super::arithmetic::{Type, Value};
use super::condition::{Condition, Quantifier, Variable};
use super::instruction::{Instruction, Location, Register};
use super::outcome::{FinalState, Outcome};
use super::scope::{Placement, PtxScope};

/// A small concurrent program and a claim about its final states.
///
/// Read one with [`Test::parse`]; `to_string` writes it back.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Test {
    /// The name on the test's first line, which is one word.
    pub name: String,
    /// What the test is for; may be empty.
    pub summary: String,
    /// The locations of shared memory.
    #[doc(hidden)]
    pub locations: Vec<Declaration>,
    /// The threads `P0`, `P1` and so on.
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

/// The declaration of a register or a location.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Declaration {
    /// The name, which is an identifier.
    pub name: String,
    /// The value at the start.
    pub initial: Value,
    /// The type in which the final value is shown and compared.
    pub ty: Type,
}

/// One column of a test.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Thread {
    /// `None` if the thread may run anywhere, as x86 threads do: only `sys` scope is sure to cover
    /// it.
    pub placement: Option<Placement>,
    /// Whether the thread runs on a core of the CPU. It then has no placement.
    pub is_core: bool,
    /// The thread's registers, including any that lowering added.
    pub registers: Vec<Declaration>,
    /// The instructions. The thread has finished once it steps past the last.
    pub code: Vec<Instruction>,
    /// The threads of a CTA that have the same warp run in lockstep.
    pub warp: Option<usize>,
    /// Where each instruction was written, if the test was read from text and
    /// [has properties](Test::has_properties).
    pub provenance: Vec<Provenance>,
}

/// Where an instruction was written.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Provenance {
    /// The name of the instruction's test or file of macros, and its line.
    pub origin: Origin,
    /// The instruction's place in the program's text, with rows counted across all threads and
    /// macros expanded.
    pub rank: usize,
}

/// The index of the variable called `name`, which is declared with the value 0 if it is new.
fn intern(declarations: &mut Vec<Declaration>, name: &str) -> usize {
    let known = declarations.iter().position(|it| it.name == name);
    known.unwrap_or_else(|| {
        let name = name.to_owned();
        declarations.push(Declaration {
            name,
            initial: 0,
            ty: Type::Untyped,
        });
        declarations.len() - 1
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
    pub fn covers(&self, scope: impl Into<PtxScope>, from: usize, to: usize) -> bool {
        let shared = match (self.threads[from].placement, self.threads[to].placement) {
            _ if from == to => PtxScope::Cta,
            (Some(here), Some(there)) => here.scope_shared_with(there),
            _ => PtxScope::Sys,
        };
        shared <= scope.into()
    }

    pub(crate) fn declaration(&self, variable: Variable) -> &Declaration {
        match variable {
            Variable::Register(thread, it) => &self.threads[thread].registers[it.0],
            Variable::Memory(it) => &self.locations[it.0],
        }
    }

    pub(crate) fn declaration_mut(&mut self, variable: Variable) -> &mut Declaration {
        match variable {
            Variable::Register(thread, it) => &mut self.threads[thread].registers[it.0],
            Variable::Memory(it) => &mut self.locations[it.0],
        }
    }

    /// An outcome as herd7 spells it: `0:EAX=1; [x]=2;`.
    pub fn spell(&self, outcome: &Outcome) -> String {
        outcome
            .0
            .iter()
            .map(|&(variable, value)| {
                let number = self.type_of(variable).number(value);
                format!("{}={number};", self.name_of(variable))
            })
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
    /// Where the instruction at `pc` was written, unless the test was built in Rust.
    pub fn written_at(&self, pc: usize) -> Option<&Origin> {
        self.provenance.get(pc).map(|it| &it.origin)
    }

    /// The [`Provenance::rank`] of the instruction at `pc`. In a test that was built in Rust, each
    /// instruction is a row.
    pub fn rank(&self, pc: usize) -> usize {
        self.provenance.get(pc).map_or(pc, |it| it.rank)
    }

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
}
