//! The symbol table and the data-flow facts of one rule: one handler, lowered for one state and one
//! event.

use super::context::{Lowered, Lowering, Namespace};
use super::names::{RESERVED, require_unique, resolve};
use crate::ir::{
    Expr, FRAME_SLOTS, Level, Machine, MachineId, Place, Reach, Slot, StateId, Stmt, Trigger, Type,
};
use crate::semantics::operation::OpKind;
use crate::syntax::ast::{self, ExprKind, Name, Procedure};
use crate::syntax::problem::{Problem, error};
use crate::syntax::source_map::Span;

/// How deep lowering may recurse, with procedures inlined.
const MAX_DEPTH: usize = 128;

#[derive(Clone)]
pub struct Binding {
    pub name: String,
    /// There is no type if the name's definition had an error.
    pub ty: Option<Type>,
    pub place: Place,
    /// The kind of an operation, if the event or an `is` test gives it.
    pub kind: Option<OpKind>,
}

/// What may have happened on the way to a statement.
#[derive(Clone, Copy, Default)]
pub struct FlowFacts {
    /// The line may have left the state whose fields are in scope.
    pub left_state: bool,
    pub had_effect: bool,
    pub performed: bool,
    pub chose: bool,
}

impl FlowFacts {
    /// Adds what may have happened in a block that has ended with `last`.
    pub fn join(&mut self, other: Self, last: Option<&Stmt>) {
        if !matches!(last, Some(Stmt::Stall | Stmt::Requeue)) {
            self.left_state |= other.left_state;
            self.had_effect |= other.had_effect;
            self.performed |= other.performed;
            self.chose |= other.chose;
        }
    }
}

/// The kinds of `each`.
#[derive(Clone, Copy, PartialEq)]
pub enum Visit {
    States(Reach),
    EveryLineOfRegion,
}

pub struct RuleContext<'a, 'b> {
    pub lowering: &'a mut Lowering<'b>,
    pub procedures: &'a [&'a Procedure],
    pub machine: MachineId,
    pub trigger: Trigger,
    pub has_line: bool,
    /// The `each` that is being lowered.
    pub visit: Option<Visit>,
    /// As [`crate::ir::Rule::count_names`].
    pub count_names: Vec<(Slot, String)>,
    pub bindings: Vec<Binding>,
    pub next_slot: Slot,
    pub flow: FlowFacts,
    /// The slots whose values may be computed from `now`.
    slots_from_now: Vec<Slot>,
    /// The procedures that are being inlined, outermost first.
    pub call_stack: Vec<String>,
    depth: usize,
}

impl<'a, 'b> RuleContext<'a, 'b> {
    /// The level of the machine that has the rule.
    pub fn level(&self) -> Level {
        self.lowering.protocol.machines[self.machine].level
    }

    pub fn new(
        lowering: &'a mut Lowering<'b>,
        procedures: &'a [&'a Procedure],
        machine: MachineId,
        trigger: Trigger,
    ) -> Self {
        Self {
            has_line: lowering.protocol.has_line(trigger),
            lowering,
            procedures,
            machine,
            trigger,
            visit: None,
            count_names: Vec::new(),
            bindings: Vec::new(),
            next_slot: 0,
            flow: FlowFacts::default(),
            slots_from_now: Vec::new(),
            call_stack: Vec::new(),
            depth: 0,
        }
    }

    pub fn machine(&self) -> &Machine {
        &self.lowering.protocol.machines[self.machine]
    }

    /// Notes a use of one of the machine's members.
    pub fn mark_used(&mut self, member: &str) {
        (self.lowering).mark_used(Namespace::Members(self.machine), member);
    }

    pub fn variable_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.machine().variables.iter().map(|it| it.name.as_str())
    }

    pub fn queue_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.machine().queues.iter().map(|it| it.name.as_str())
    }

    pub fn state(&self, name: &Name) -> Lowered<StateId> {
        let states = self.machine().states.iter();
        resolve(name, "state", states.map(|state| state.name.as_str()))
    }

    /// Resolves a state for `each` or `any`. The first state is refused, since every absent line is
    /// in it.
    pub fn listable_state(&mut self, name: &Name) -> Lowered<StateId> {
        self.lowering.protocol.machines[self.machine].couples_lines = true;
        match self.state(name)? {
            0 => error(
                name.span,
                "the first state means \"not here\", so its lines cannot be listed",
            ),
            state => Ok(state),
        }
    }

    /// Every name that an expression could use here.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        (self.bindings.iter().map(|binding| binding.name.as_str()))
            .chain(self.variable_names())
            .chain(self.queue_names())
            .chain(self.lowering.constant_names())
            .chain(RESERVED)
    }

    pub fn binding(&self, name: &str) -> Option<&Binding> {
        self.bindings.iter().find(|binding| binding.name == name)
    }

    /// The binding that `expr` names, if it is only a name.
    pub fn binding_of(&self, expr: &ast::Expr) -> Option<&Binding> {
        let ExprKind::Name(name) = &expr.kind else {
            return None;
        };
        self.binding(name)
    }

    pub fn bind(
        &mut self,
        name: &Name,
        ty: Option<Type>,
        place: Place,
        kind: Option<OpKind>,
    ) -> Lowered<()> {
        if let (Place::Local(slot), Some(Type::Count)) = (&place, ty) {
            self.count_names.push((*slot, name.text.clone()));
        }
        if name.text != "_" {
            require_unique(name, self.names())?;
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
        let fields = self.machine().states[state].fields.clone();
        for (index, field) in fields.into_iter().enumerate() {
            let place = Place::Field(self.new_slot(at)?, index);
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

    /// Whether a time may be computed from `now`.
    pub fn depends_on_now(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Now => true,
            Expr::Local(slot) => self.slots_from_now.contains(slot),
            Expr::Unary(_, operand) => self.depends_on_now(operand),
            Expr::Binary(_, operands) => operands.iter().any(|it| self.depends_on_now(it)),
            Expr::Const(..)
            | Expr::Variable(..)
            | Expr::Memory
            | Expr::Sender
            | Expr::Here
            | Expr::Parent
            | Expr::Children
            | Expr::IsLocal
            | Expr::EveryWord
            | Expr::Choice(_)
            | Expr::Any(_) => false,
        }
    }

    pub fn note_assignment(&mut self, stmt: &Stmt) {
        if let Stmt::Assign(Place::Local(slot), _, value) = stmt
            && self.depends_on_now(value)
        {
            self.slots_from_now.push(*slot);
        }
    }

    pub fn new_slot(&mut self, at: Span) -> Lowered<Slot> {
        if self.next_slot == FRAME_SLOTS {
            return error(at, format!("more than {FRAME_SLOTS} names are in scope"));
        }
        self.slots_from_now.retain(|&slot| slot != self.next_slot);
        self.next_slot += 1;
        Ok(self.next_slot - 1)
    }

    /// Runs `inner` in a nested block, and forgets the names that it binds.
    pub fn nested<T>(
        &mut self,
        at: Span,
        inner: impl FnOnce(&mut Self) -> Lowered<T>,
    ) -> Lowered<T> {
        let (bindings, next_slot) = (self.bindings.len(), self.next_slot);
        let result = self.within_budget(at, inner);
        self.bindings.truncate(bindings);
        self.next_slot = next_slot;
        result
    }

    /// Runs `inner` within the limits on depth and on size.
    pub fn within_budget<T>(
        &mut self,
        at: Span,
        inner: impl FnOnce(&mut Self) -> Lowered<T>,
    ) -> Lowered<T> {
        if self.lowering.budget == 0 || self.depth == MAX_DEPTH {
            self.lowering.budget = 0;
            let message = "the handlers are too large once their procedures are written in";
            return error(at, message);
        }
        self.lowering.budget -= 1;
        self.depth += 1;
        let result = inner(self);
        self.depth -= 1;
        result
    }

    /// Notes that the order of the visits matters, if this is within an `each`.
    pub fn use_line_order(&mut self) {
        let protocol = &mut self.lowering.protocol;
        match self.visit {
            Some(Visit::States(Reach::Controller)) => protocol.uses.line_order = true,
            Some(Visit::States(Reach::Region) | Visit::EveryLineOfRegion) => {
                protocol.region_order = true
            }
            None => {}
        }
    }

    pub fn use_now(&mut self) {
        let uses = &mut self.lowering.protocol.uses;
        (uses.now, uses.time) = (true, true);
    }

    pub fn require_line(&self, at: Span, what: &str) -> Lowered<()> {
        if self.has_line {
            return Ok(());
        }
        let event = self.lowering.protocol.trigger_name(self.trigger);
        let problem = Problem::new(at, format!("{what} needs a line, and `{event}` has none"));
        Err(problem.hint("visit lines with `each State { … }`"))
    }
}
