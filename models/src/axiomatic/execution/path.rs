//! Symbolic execution of one path through one thread's code, with the values of its reads as
//! symbols.

use cohesim_protocols::{Order, Scope};

use super::relation::EventSet;
use crate::test::{Alu, Barrier, Comparison, Instruction, Location, Update, Value};

/// A value on a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Term {
    Concrete(Value),
    /// An index into [`Path::formulas`].
    Symbolic(usize),
}

#[derive(Clone, Copy)]
pub(crate) enum Formula {
    /// What the path's event with this index reads.
    Read(usize),
    Compute(Alu, Term, Term),
    /// 1 if the comparison holds, and otherwise 0.
    Compare(Comparison, Term, Term),
    CompareAndSwap {
        old: Term,
        expected: Term,
        new: Term,
    },
}

impl Formula {
    /// The formula's value, if it is not a read and its inputs are known.
    pub fn evaluate(self, known: impl Fn(Term) -> Option<Value>) -> Option<Value> {
        Some(match self {
            Self::Read(_) => return None,
            Self::Compute(op, left, right) => op.apply(known(left)?, known(right)?),
            Self::Compare(how, left, right) => how.holds(known(left)?, known(right)?).into(),
            Self::CompareAndSwap { old, expected, new } => Update::CompareAndSwap {
                expected: known(expected)?,
                new: known(new)?,
            }
            .apply(known(old)?),
        })
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Action {
    Read(Location, Term),
    Write(Location, Term),
    Fence,
    Barrier(Barrier<Term>),
}

#[derive(Clone, Copy)]
pub(crate) struct Event {
    pub action: Action,
    pub order: Order,
    pub scope: Scope,
    /// Whether the event is half of an atomic instruction, whose write directly follows its read.
    pub atomic: bool,
    /// The path's reads that the event's value, or a branch before it, depends on.
    pub depends: EventSet,
    /// The index of the event's instruction.
    pub pc: usize,
}

impl Event {
    pub fn access(&self) -> Option<(Location, Term)> {
        match self.action {
            Action::Read(location, value) | Action::Write(location, value) => {
                Some((location, value))
            }
            Action::Fence | Action::Barrier(_) => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum End {
    Finished,
    /// The events from this index on changed nothing, and may repeat for ever.
    Spins(usize),
    /// The last event is a barrier that never opens.
    Waits,
    /// The unrolling stopped here.
    Cut,
}

#[derive(Clone)]
pub(crate) struct Path {
    pub events: Vec<Event>,
    /// Each formula uses only earlier ones, and comes with the reads that it depends on.
    pub formulas: Vec<(Formula, EventSet)>,
    /// The path condition: the path is taken if each term is non-zero exactly when its flag is set.
    pub conditions: Vec<(Term, bool)>,
    pub registers: Vec<Term>,
    /// The reads that the path's branches have tested.
    pub control: EventSet,
    pub pc: usize,
    pub end: End,
}

impl Path {
    /// The instruction of each write.
    pub fn writes(&self) -> impl Iterator<Item = usize> {
        let writes = (self.events.iter()).filter(|it| matches!(it.action, Action::Write(..)));
        writes.map(|event| event.pc)
    }

    /// The reads that a term is computed from.
    pub fn sources(&self, term: Term) -> EventSet {
        match term {
            Term::Concrete(_) => 0,
            Term::Symbolic(index) => self.formulas[index].1,
        }
    }

    /// A term for `formula`, which is concrete if all its inputs are.
    pub fn term(&mut self, formula: Formula) -> Term {
        let constant = |term| match term {
            Term::Concrete(value) => Some(value),
            Term::Symbolic(_) => None,
        };
        if let Some(value) = formula.evaluate(constant) {
            return Term::Concrete(value);
        }
        let sources = match formula {
            Formula::Read(event) => 1 << event,
            Formula::Compute(_, left, right) | Formula::Compare(_, left, right) => {
                self.sources(left) | self.sources(right)
            }
            Formula::CompareAndSwap { old, expected, new } => {
                self.sources(old) | self.sources(expected) | self.sources(new)
            }
        };
        self.formulas.push((formula, sources));
        Term::Symbolic(self.formulas.len() - 1)
    }

    /// Carries out an instruction, but leaves jumping to the caller.
    pub fn execute(&mut self, instruction: Instruction<Term>) {
        match instruction {
            Instruction::Load {
                to,
                location,
                order,
                scope,
            } => self.registers[to.0] = self.read(location, order, scope, false),
            Instruction::Store {
                location,
                value,
                order,
                scope,
            } => self.emit(Action::Write(location, value), order, scope, false),
            Instruction::Atomic {
                to,
                location,
                update,
                order,
                scope,
            } => {
                let old = self.read(location, order, scope, true);
                let new = match update {
                    Update::Exchange(value) => value,
                    Update::Combine(op, value) => self.term(Formula::Compute(op, old, value)),
                    Update::CompareAndSwap { expected, new } => {
                        self.term(Formula::CompareAndSwap { old, expected, new })
                    }
                };
                self.emit(Action::Write(location, new), order, scope, true);
                if let Some(to) = to {
                    self.registers[to.0] = old;
                }
            }
            Instruction::Fence { order, scope } => self.emit(Action::Fence, order, scope, false),
            Instruction::Barrier(barrier) => {
                self.emit(Action::Barrier(barrier), Order::Weak, Scope::Cta, false)
            }
            Instruction::Move { to, value } => self.registers[to.0] = value,
            Instruction::Compute {
                to,
                op,
                left,
                right,
            } => self.registers[to.0] = self.term(Formula::Compute(op, left, right)),
            Instruction::Branch { left, right, .. } => {
                self.control |= self.sources(left) | self.sources(right)
            }
            Instruction::Jump { .. } | Instruction::Mark(_) => {}
        }
    }

    fn read(&mut self, location: Location, order: Order, scope: Scope, atomic: bool) -> Term {
        let value = self.term(Formula::Read(self.events.len()));
        self.emit(Action::Read(location, value), order, scope, atomic);
        value
    }

    fn emit(&mut self, action: Action, order: Order, scope: Scope, atomic: bool) {
        let data = match action {
            Action::Write(_, value) => self.sources(value),
            _ => 0,
        };
        self.events.push(Event {
            action,
            order,
            scope,
            atomic,
            depends: self.control | data,
            pc: self.pc,
        });
    }
}
