//! Symbolic execution of one path through one thread's code, with the values of its reads as
//! symbols.

use cohesim_protocols::Order;

use super::relation::EventSet;
use crate::test::{Alu, Barrier, Instruction, Location, PtxScope, Register, Type, Update, Value};

/// A value on a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Term {
    Concrete(Value),
    /// An index into [`Path::formulas`].
    Symbolic(usize),
}

#[derive(Clone, Copy)]
pub(crate) enum Formula {
    /// What the path's event with this index reads, as this type.
    Read(usize, Type),
    Compute(Alu, Type, Term, Term),
    CompareAndSwap {
        ty: Type,
        old: Term,
        expected: Term,
        new: Term,
    },
    /// A register's value after an instruction that has this guard, whether or not that ran.
    Guarded {
        value: Term,
        guard: Term,
    },
}

impl Formula {
    /// The formula's value, if it is not a read and its inputs are known.
    pub fn evaluate(self, known: impl Fn(Term) -> Option<Value>) -> Option<Value> {
        Some(match self {
            Self::Read(..) => return None,
            Self::Compute(op, ty, left, right) => op.apply(ty, known(left)?, known(right)?),
            Self::CompareAndSwap {
                ty,
                old,
                expected,
                new,
            } => Update::CompareAndSwap {
                expected: known(expected)?,
                new: known(new)?,
            }
            .apply(ty, known(old)?),
            Self::Guarded { value, guard } => known(guard).and(known(value))?,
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
    pub scope: PtxScope,
    /// Whether the event is half of an atomic instruction, whose write directly follows its read.
    pub atomic: bool,
    /// Whether the event is the read of a `red`, which begins no acquire pattern.
    pub is_blind: bool,
    /// The path's reads that the event's value, its guard, or a branch before it, depends on.
    pub depends: EventSet,
    /// The index of the event's instruction.
    pub pc: usize,
}

impl Event {
    /// An event that is no part of an atomic and depends on nothing.
    pub fn new(action: Action, order: Order, scope: PtxScope) -> Self {
        Self {
            action,
            order,
            scope,
            atomic: false,
            is_blind: false,
            depends: 0,
            pc: 0,
        }
    }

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
    /// The guard of the next instruction, if that is predicated on a value from memory.
    pub guard: Option<Term>,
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
            Formula::Read(event, _) => 1 << event,
            Formula::Compute(.., left, right) => self.sources(left) | self.sources(right),
            Formula::Guarded { value, guard } => self.sources(value) | self.sources(guard),
            Formula::CompareAndSwap {
                old, expected, new, ..
            } => self.sources(old) | self.sources(expected) | self.sources(new),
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
                ty,
            } => {
                let value = self.term(Formula::Read(self.events.len(), ty));
                self.emit(Event::new(Action::Read(location, value), order, scope));
                self.registers[to.0] = value;
            }
            Instruction::Store {
                location,
                value,
                order,
                scope,
                ..
            } => self.emit(Event::new(Action::Write(location, value), order, scope)),
            Instruction::Atomic {
                to,
                location,
                update,
                order,
                scope,
                ty,
            } => {
                let half = |action| Event {
                    atomic: true,
                    ..Event::new(action, order, scope)
                };
                let old = self.term(Formula::Read(self.events.len(), ty));
                self.emit(Event {
                    is_blind: to.is_none(),
                    ..half(Action::Read(location, old))
                });
                let new = match update {
                    Update::Exchange(value) => value,
                    Update::Combine(op, value) => self.term(Formula::Compute(op, ty, old, value)),
                    Update::CompareAndSwap { expected, new } => {
                        self.term(Formula::CompareAndSwap {
                            ty,
                            old,
                            expected,
                            new,
                        })
                    }
                };
                self.emit(half(Action::Write(location, new)));
                if let Some(to) = to {
                    self.registers[to.0] = old;
                }
            }
            Instruction::Fence { order, scope } => {
                self.emit(Event::new(Action::Fence, order, scope))
            }
            Instruction::Barrier(barrier) => self.emit(Event::new(
                Action::Barrier(barrier),
                Order::Weak,
                PtxScope::Cta,
            )),
            Instruction::Move { to, value, ty } => {
                self.registers[to.0] = match ty.bits() {
                    64 => value,
                    _ => self.term(Formula::Compute(Alu::Or, ty, value, Term::Concrete(0))),
                }
            }
            Instruction::Compute {
                to,
                op,
                left,
                right,
                ty,
            } => self.registers[to.0] = self.term(Formula::Compute(op, ty, left, right)),
            Instruction::Branch {
                left,
                right,
                is_guard: false,
                ..
            } => self.control |= self.sources(left) | self.sources(right),
            Instruction::Branch { .. } | Instruction::Jump { .. } | Instruction::Mark(_) => {}
        }
        self.end_guard(instruction.output());
    }

    /// Ends the reach of the guard, if there is one. The `output` of the instruction that it guarded
    /// depends on it, even if that instruction was skipped.
    pub fn end_guard(&mut self, output: Option<Register>) {
        if let (Some(guard), Some(to)) = (self.guard.take(), output) {
            let value = self.registers[to.0];
            self.registers[to.0] = self.term(Formula::Guarded { value, guard });
        }
    }

    fn emit(&mut self, event: Event) {
        let data = match event.action {
            Action::Write(_, value) => self.sources(value),
            Action::Read(..) | Action::Fence | Action::Barrier(_) => 0,
        };
        let guard = self.guard.map_or(0, |guard| self.sources(guard));
        self.events.push(Event {
            depends: self.control | guard | data,
            pc: self.pc,
            ..event
        });
    }
}
