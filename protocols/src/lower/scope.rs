//! What is known while one handler is lowered for one state and one event.

use super::{Lowered, Lowering, RESERVED, fresh, position};
use crate::diagnostic::{Problem, Span};
use crate::ir::{Expr, Machine, MachineId, Place, Slot, StateId, Stmt, Trigger, Type};
use crate::op::OpKind;
use crate::step::FRAME_SLOTS;
use crate::syntax::ast::{Name, Procedure};

/// How deep lowering may recurse, with procedures inlined.
const DEPTH_LIMIT: usize = 128;

#[derive(Clone)]
pub struct Binding {
    pub name: String,
    /// `None` if its definition had an error.
    pub ty: Option<Type>,
    pub place: Place,
    /// The kind of an operation, where the event tells it.
    pub kind: Option<OpKind>,
}

/// What may have happened on the way to a statement.
#[derive(Clone, Copy, Default)]
pub struct Flow {
    /// The line may have left the state whose fields are in scope.
    pub moved: bool,
    pub had_effect: bool,
    pub performed: bool,
}

pub struct Scope<'a, 'b> {
    pub lowering: &'a mut Lowering<'b>,
    pub procedures: &'a [&'a Procedure],
    pub machine: MachineId,
    pub trigger: Trigger,
    pub has_line: bool,
    pub in_each: bool,
    pub bindings: Vec<Binding>,
    pub next_slot: Slot,
    pub flow: Flow,
    /// The slots whose values may follow from `now`.
    pub from_now: Vec<Slot>,
    pub calls: Vec<String>,
    pub depth: usize,
}

impl Scope<'_, '_> {
    pub fn machine(&self) -> &Machine {
        &self.lowering.protocol.machines[self.machine]
    }

    /// Notes a use of one of the machine's members.
    pub fn mark_used(&mut self, member: &str) {
        let owner = self.machine().name.clone();
        self.lowering.mark_used(&owner, member);
    }

    pub fn state(&self, name: &Name) -> Lowered<StateId> {
        position(
            name,
            "state",
            self.machine()
                .states
                .iter()
                .map(|state| state.name.as_str()),
        )
    }

    /// A state whose lines can be listed: lines that are "not here" are countless.
    pub fn present_state(&mut self, name: &Name) -> Lowered<StateId> {
        self.lowering.protocol.machines[self.machine].couples_lines = true;
        match self.state(name)? {
            0 => Err(Problem::new(
                name.span,
                "the first state means \"not here\", so its lines cannot be listed",
            )),
            state => Ok(state),
        }
    }

    /// Every name that an expression could use here.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let (machine, params) = (self.machine(), &self.lowering.protocol.params);
        (self.bindings.iter().map(|binding| binding.name.as_str()))
            .chain(
                machine
                    .variables
                    .iter()
                    .map(|variable| variable.name.as_str()),
            )
            .chain(machine.queues.iter().map(|queue| queue.name.as_str()))
            .chain(params.iter().map(|(name, _)| name.as_str()))
            .chain(RESERVED)
    }

    pub fn binding(&self, name: &str) -> Option<&Binding> {
        self.bindings.iter().find(|binding| binding.name == name)
    }

    pub fn bind(
        &mut self,
        name: &Name,
        ty: Option<Type>,
        place: Place,
        kind: Option<OpKind>,
    ) -> Lowered<()> {
        if name.text != "_" {
            fresh(name, self.names())?;
            self.bindings.push(Binding {
                name: name.text.clone(),
                ty,
                place,
                kind,
            });
        }
        Ok(())
    }

    /// Brings a state's fields into scope; `at` is where the state is named.
    pub fn bind_fields(&mut self, state: StateId, at: Span, visible: bool) -> Lowered<()> {
        for (index, field) in self.machine().states[state]
            .fields
            .clone()
            .into_iter()
            .enumerate()
        {
            let place = Place::Field(self.slot(at)?, index);
            if visible {
                let name = Name {
                    text: field.name,
                    span: at,
                };
                let clash = |problem: Problem| {
                    problem.hint("this state has a field of that name; rename one of them")
                };
                self.bind(&name, Some(field.ty), place, None)
                    .map_err(clash)?;
            }
        }
        Ok(())
    }

    /// Whether a time may follow from `now`.
    pub fn moves_with_now(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Now => true,
            Expr::Local(slot) => self.from_now.contains(slot),
            Expr::Unary(_, operand) => self.moves_with_now(operand),
            Expr::Binary(_, operands) => operands.iter().any(|it| self.moves_with_now(it)),
            _ => false,
        }
    }

    pub fn note_assignment(&mut self, stmt: &Stmt) {
        if let Stmt::Assign(Place::Local(slot), _, value) = stmt
            && self.moves_with_now(value)
        {
            self.from_now.push(*slot);
        }
    }

    pub fn slot(&mut self, at: Span) -> Lowered<Slot> {
        if self.next_slot == FRAME_SLOTS {
            return Err(Problem::new(
                at,
                format!("more than {FRAME_SLOTS} names are in scope"),
            ));
        }
        self.from_now.retain(|&slot| slot != self.next_slot);
        self.next_slot += 1;
        Ok(self.next_slot - 1)
    }

    /// Runs `inner` one level down, and forgets the names that it binds.
    pub fn nested<T>(
        &mut self,
        at: Span,
        inner: impl FnOnce(&mut Self) -> Lowered<T>,
    ) -> Lowered<T> {
        let (bindings, next_slot) = (self.bindings.len(), self.next_slot);
        let result = self.counted(at, inner);
        self.bindings.truncate(bindings);
        self.next_slot = next_slot;
        result
    }

    /// Runs `inner` within the limits on depth and on size.
    pub fn counted<T>(
        &mut self,
        at: Span,
        inner: impl FnOnce(&mut Self) -> Lowered<T>,
    ) -> Lowered<T> {
        if self.lowering.budget == 0 || self.depth == DEPTH_LIMIT {
            self.lowering.budget = 0;
            return Err(Problem::new(
                at,
                "the handlers are too large once their procedures are written in",
            ));
        }
        self.lowering.budget -= 1;
        self.depth += 1;
        let result = inner(self);
        self.depth -= 1;
        result
    }

    pub fn use_now(&mut self) {
        let uses = &mut self.lowering.protocol.uses;
        (uses.now, uses.time) = (true, true);
    }

    pub fn need_line(&self, at: Span, what: &str) -> Lowered<()> {
        if self.has_line {
            return Ok(());
        }
        let event = self.lowering.protocol.trigger_name(self.trigger);
        let problem = Problem::new(at, format!("{what} needs a line, and `{event}` has none"));
        Err(problem.hint("visit lines with `each State { … }`"))
    }
}
