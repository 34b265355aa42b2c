//! Symbolic execution of a cell's rules, which turns each way through them into a planned [`Path`].
//!
//! Paths serve only runs in which no value flows, so data is just its mask of words. Each register is
//! written once, so a name is merely bound to the register that has its value. Wherever a statement
//! or an expression gives `None`, it has no planned form, and the path ends in the interpreter.

use std::collections::BTreeMap;

use cohesim_protocols::ir::{
    Binary, BranchId, Expr, Field, HandlerId, Level, Machine, MessageId, Place, QueueId, Rule,
    Slot, StateId, StateSet, Stmt, Trigger, Type, Unary, VariableId,
};
use cohesim_protocols::{OpKind, Protocol};

use super::handles::HandleFields;
use super::needs::Needs;
use super::occupancy::Reach;
use super::plan::{
    Actions, EVERY_WORD, Ending, FIRST_ARG, FIRST_VARIABLE, Function, LineChange, MOST_FIELDS,
    Micro, Path, Plan, Receiver, Register, SHORT_ARGS, SHORT_RECORD, SHORT_VARIABLES, Send,
    Shortcut, Transition,
};

/// The most paths of one cell. Trying more would take longer than to interpret it.
const MOST_PATHS: usize = 12;

/// Plans the cells of one machine.
pub(super) struct Planner<'a> {
    pub protocol: &'a Protocol,
    pub machine: &'a Machine,
    /// The lines that a `retry` of each queue may move.
    pub queues: &'a [Reach],
    /// The queues in which any rule parks an event.
    pub parked_in: Vec<QueueId>,
    pub transient: StateSet,
    pub has_ways: bool,
    pub reserves_ways: bool,
    /// Whether the machine's cells get any paths.
    pub has_paths: bool,
}

impl Planner<'_> {
    /// Plans a cell, whose paths are numbered from `first_path`.
    pub fn plan(
        &self,
        (trigger, state): (Trigger, StateId),
        cell: usize,
        first_path: usize,
    ) -> Plan {
        let rules = self.machine.rules(trigger, state);
        let only = |stmt: Stmt| {
            rules
                .first()
                .filter(|it| it.guard.is_none() && it.body == [stmt])
        };
        let needs_of = |rules: &[Rule]| Needs::of(self.machine, state, rules, self.queues);
        let numbered = |(path, number)| Path { number, ..path };
        Plan {
            needs: needs_of(rules),
            shortcut: match (only(Stmt::Stall), only(Stmt::Goto(0, Vec::new()))) {
                (Some(rule), _) => Shortcut::Stalls(rule.handler),
                (None, Some(rule)) => Shortcut::Drops(rule.handler),
                (None, None) => Shortcut::None,
            },
            cell,
            is_long: self.machine.states[state].fields.len() > SHORT_RECORD
                || arity(self.protocol, trigger) > SHORT_ARGS,
            paths: self
                .paths(trigger, state)
                .into_iter()
                .zip(first_path..)
                .map(numbered)
                .collect(),
            rules: rules.chunks(1).map(needs_of).collect(),
        }
    }

    fn paths(&self, trigger: Trigger, state: StateId) -> Vec<Path> {
        let mut paths = Vec::new();
        for rule in self.machine.rules(trigger, state) {
            let Some(mut draft) = Draft::new(self, (trigger, state), rule.handler) else {
                break;
            };
            if (rule.guard.as_ref()).is_some_and(|it| draft.require(it, true).is_none()) {
                break;
            }
            draft.follow(&Vec::from_iter(&rule.body), &mut paths);
        }
        paths.truncate(MOST_PATHS);
        let is_interpreted = |path: &mut Path| matches!(path.code.last(), Some(Micro::Interpret));
        while paths.pop_if(is_interpreted).is_some() {}
        paths
    }
}

/// The number of an event's fields.
pub(super) fn arity(protocol: &Protocol, trigger: Trigger) -> usize {
    match trigger {
        Trigger::Op(_) => 1,
        Trigger::Message(id) => protocol.messages[id].fields.len(),
        Trigger::Evict
        | Trigger::Tick
        | Trigger::Finish
        | Trigger::Launch
        | Trigger::Spontaneous(_) => 0,
    }
}

/// Whether a line or a message with these fields fits in registers, and needs no heap.
fn is_plain(fields: &[Field]) -> bool {
    fields.len() <= MOST_FIELDS && fields.iter().all(|it| it.ty != Type::Set)
}

/// The registers among `registers` that hold the operations among `fields`.
fn operations(fields: &[Field], registers: impl IntoIterator<Item = Register>) -> Vec<Register> {
    let pairs = fields.iter().zip(registers);
    pairs
        .filter(|it| it.0.ty == Type::Op)
        .map(|it| it.1)
        .collect()
}

/// A path, up to some statement.
#[derive(Clone)]
struct Draft<'a> {
    planner: &'a Planner<'a>,
    state: StateId,
    trigger: Trigger,
    branches: Vec<BranchId>,
    code: Vec<Micro>,
    actions: Actions,
    ending: Ending,
    /// Whether the path has read its line from memory. Any access that it performs is then on that.
    uses_memory: bool,
    /// The operations that have gained a reference, and those that have lost one.
    gained: Vec<Register>,
    lost: Vec<Register>,
    /// The register of each name, and of each variable that the path has used.
    slots: BTreeMap<Slot, Register>,
    variables: BTreeMap<VariableId, Register>,
    next_register: Register,
}

impl<'a> Draft<'a> {
    fn new(
        planner: &'a Planner<'a>,
        (trigger, state): (Trigger, StateId),
        handler: HandlerId,
    ) -> Option<Self> {
        let has_line = planner.protocol.has_line(trigger);
        let fields = if has_line {
            &planner.machine.states[state].fields[..]
        } else {
            &[]
        };
        let first_arg = FIRST_ARG as Register;
        let lost = match trigger {
            Trigger::Op(_) => vec![first_arg],
            Trigger::Message(id) => {
                let args = Some(&planner.protocol.messages[id].fields).filter(|it| is_plain(it))?;
                operations(args, first_arg..)
            }
            Trigger::Evict
            | Trigger::Tick
            | Trigger::Finish
            | Trigger::Launch
            | Trigger::Spontaneous(_) => return None,
        };
        // A rule's frame has the line's fields first, and then the event's.
        let registers = (0..)
            .take(fields.len())
            .chain((first_arg..).take(arity(planner.protocol, trigger)));
        (planner.has_paths && is_plain(fields)).then(|| Self {
            planner,
            state,
            trigger,
            branches: vec![handler],
            code: Vec::new(),
            actions: Actions::default(),
            ending: Ending::Done,
            uses_memory: false,
            gained: Vec::new(),
            lost,
            slots: (0..).zip(registers).collect(),
            variables: (0..SHORT_VARIABLES)
                .zip(FIRST_VARIABLE as Register..)
                .collect(),
            next_register: EVERY_WORD + 1,
        })
    }

    /// Adds a path for each way through `statements`.
    fn follow(mut self, statements: &[&Stmt], paths: &mut Vec<Path>) {
        for (index, stmt) in statements.iter().enumerate() {
            if paths.len() >= MOST_PATHS {
                return;
            } else if let Stmt::If(condition, then, otherwise, branches) = stmt {
                for (holds, arm, branch) in
                    [(true, then, branches[0]), (false, otherwise, branches[1])]
                {
                    let mut draft = self.clone();
                    if draft.require(condition, holds).is_none() {
                        return paths.push(self.give_up());
                    }
                    draft.branches.extend(branch);
                    let rest = statements[index + 1..].iter().copied();
                    draft.follow(&Vec::from_iter(arm.iter().chain(rest)), paths);
                }
                return;
            } else if **stmt == Stmt::Stall {
                self.ending = Ending::Stalls;
                return paths.push(self.end());
            } else if self.statement(stmt).is_none() {
                return paths.push(self.give_up());
            }
        }
        // A request to memory is planned only as a part of the message that follows it.
        match self.uses_memory && !matches!(self.ending, Ending::Sends(_)) {
            true => paths.push(self.give_up()),
            false => paths.push(self.end()),
        }
    }

    /// Ends the path here, and leaves the whole event to the interpreter.
    fn give_up(mut self) -> Path {
        self.code.push(Micro::Interpret);
        self.end()
    }

    fn end(mut self) -> Path {
        let (states, actions) = (&self.planner.machine.states, &mut self.actions);
        if let Some(LineChange {
            transition, fields, ..
        }) = &actions.line
        {
            actions.takes_mshr = transition.freed_mshrs < 0;
            actions.takes_way = self.state == 0 && transition.state != 0 && self.planner.has_ways;
            self.gained
                .extend(operations(&states[transition.state].fields, fields.clone()));
            self.lost
                .extend(operations(&states[self.state].fields, 0..));
        }
        self.gained.retain(|register| {
            let same = self.lost.iter().position(|it| it == register);
            same.map(|index| self.lost.remove(index)).is_none()
        });
        let gained = self.gained.iter().map(|&it| (it, true));
        actions.references = gained
            .chain(self.lost.iter().map(|&it| (it, false)))
            .collect();
        Path {
            code: self.code.into(),
            actions: self.actions,
            ending: self.ending,
            number: 0,
            branches: self.branches.into(),
        }
    }

    /// Whether the path has yet to send a message or complete an operation, of which it does at most one.
    fn is_open(&self) -> bool {
        matches!(self.ending, Ending::Done)
    }

    fn line_change(&self, state: StateId, fields: Vec<Register>, only_assigns: bool) -> LineChange {
        let Planner {
            transient,
            reserves_ways,
            ..
        } = *self.planner;
        LineChange {
            transition: Transition::new([self.state, state], transient, reserves_ways),
            fields,
            only_assigns,
        }
    }

    fn send(&mut self, message: MessageId, args: &[Expr], to: &Expr) -> Option<()> {
        let declared = &self.planner.protocol.messages[message];
        let handles = HandleFields::of(&declared.fields);
        (self.is_open() && declared.has_line && handles.others.is_empty()).then_some(())?;
        let args = self.fields(args, &declared.fields)?;
        let to = if *to == Expr::Parent && self.planner.machine.level != Level::System {
            Receiver::Parent
        } else if *to == Expr::Sender {
            Receiver::Sender
        } else {
            let node = self.value(to)?;
            self.code.push(Micro::Check(node));
            Receiver::Node(node)
        };
        let [data, op] = [handles.data, handles.op].map(|it| args.get(it as usize).copied());
        self.gained.extend(op);
        self.ending = Ending::Sends(Send {
            event: Trigger::Message(message).index(),
            to,
            args: std::array::from_fn(|index| args.get(index).copied().unwrap_or(0)),
            data,
            op,
            memory: self.uses_memory.then_some(self.actions.performed),
        });
        Some(())
    }

    fn statement(&mut self, stmt: &Stmt) -> Option<()> {
        match stmt {
            Stmt::Assign(place, ty, value) => {
                let value_register = self.typed_value(value, *ty)?;
                if let Place::Variable(id, _) = place
                    && self.planner.machine.variables[*id].clock
                    && !is_at_least(value, *id)
                {
                    let old = self.variable(*id)?;
                    let rises = self.call(Function::NotAfter(old, value_register))?;
                    self.code.push(Micro::Check(rises));
                }
                self.assign(place, value_register)
            }
            Stmt::Send {
                message,
                args,
                to,
                multicast,
                copies,
            } => (!multicast && copies.is_none()).then(|| self.send(*message, args, to))?,
            Stmt::Perform { op, on, at } => self.perform(op, on, at.as_ref()),
            Stmt::Patch(place, op) => {
                let (op, data) = (self.value(op)?, self.named_data(place)?);
                let patched = self.call(Function::Patched { op, data })?;
                self.assign(place, patched)
            }
            Stmt::Complete(op) => {
                let op = self.is_open().then(|| self.value(op))??;
                let is_performed = self.actions.performed == Some(op);
                self.code.push(Micro::CheckCompletes { op, is_performed });
                self.ending = Ending::Completes(op);
                Some(())
            }
            Stmt::Goto(state, args) => {
                let fields = self.fields(args, &self.planner.machine.states[*state].fields)?;
                let earlier = self
                    .actions
                    .line
                    .replace(self.line_change(*state, fields, false));
                earlier.is_none_or(|it| it.only_assigns).then_some(())
            }
            Stmt::Assert(condition, _) => {
                let holds = self.value(condition)?;
                self.code.push(Micro::Check(holds));
                Some(())
            }
            Stmt::RetryQueue(queue) => {
                let (queue, per_line) = (*queue, self.planner.machine.queues[*queue].per_line);
                if self.planner.parked_in.contains(&queue) {
                    self.call(Function::NoneParked { queue, per_line })?;
                }
                Some(())
            }
            // The first two end a path or fork it, so they never come here.
            Stmt::If(..)
            | Stmt::Stall
            | Stmt::Each(..)
            | Stmt::EachLine(_)
            | Stmt::StallUntil(_)
            | Stmt::Requeue
            | Stmt::Park(_)
            | Stmt::RetryOp(_) => None,
        }
    }

    fn perform(&mut self, op: &Expr, on: &Place, at: Option<&Expr>) -> Option<()> {
        (self.is_open() && self.actions.performed.is_none() && !self.uses_memory).then_some(())?;
        let op = self.value(op)?;
        // Only the audit looks at the time of an access, but a rollover must know of any that is made.
        if let Some(time) = at.filter(|it| makes_a_time(it)) {
            self.value(time)?;
        }
        let data = match on {
            Place::Memory => self.value(&Expr::Memory)?,
            Place::Local(_) | Place::Field(..) | Place::Variable(..) => self.named_data(on)?,
        };
        let after = self.compute(|to| Micro::Performed { to, op, data })?;
        self.actions.performed = Some(op);
        match on {
            Place::Memory => Some(()),
            _ if self.trigger == Trigger::Op(OpKind::Load) && usize::from(op) == FIRST_ARG => {
                Some(())
            }
            Place::Local(_) | Place::Field(..) | Place::Variable(..) => self.assign(on, after),
        }
    }

    fn named_data(&self, place: &Place) -> Option<Register> {
        match place {
            Place::Local(slot) | Place::Field(slot, _) => self.slots.get(slot).copied(),
            Place::Variable(..) | Place::Memory => None,
        }
    }

    fn assign(&mut self, place: &Place, value: Register) -> Option<()> {
        match *place {
            Place::Local(slot) => _ = self.slots.insert(slot, value),
            Place::Field(slot, index) => {
                let width = self.planner.machine.states[self.state].fields.len();
                let unchanged = self.line_change(self.state, (0..).take(width).collect(), true);
                let change = self.actions.line.get_or_insert(unchanged);
                change.only_assigns.then(|| change.fields[index] = value)?;
                self.slots.insert(slot, value);
            }
            Place::Variable(id, None) => {
                // Events are woken in the order of the changes, and a path changes its line last.
                let ty = self.planner.machine.variables[id].ty;
                let is_handle = matches!(ty, Type::Op | Type::Set | Type::Data);
                (self.actions.line.is_none() && !is_handle).then_some(())?;
                self.actions.variables.push((id, value));
                self.variables.insert(id, value);
            }
            Place::Variable(_, Some(_)) | Place::Memory => return None,
        }
        Some(())
    }

    /// Lets the path go on only if a condition `holds`, or only if it does not.
    fn require(&mut self, condition: &Expr, holds: bool) -> Option<()> {
        // A condition that reads memory does so even if it fails.
        (!condition.parts().contains(&&Expr::Memory)).then_some(())?;
        let both = if holds { Binary::And } else { Binary::Or };
        let micro = if let Expr::Unary(Unary::Not, operand) = condition {
            return self.require(operand, !holds);
        } else if let Expr::Binary(function, operands) = condition
            && *function == both
        {
            return operands.iter().try_for_each(|it| self.require(it, holds));
        } else if let Expr::Binary(Binary::NotAfter, operands) = condition {
            Micro::RequireNotAfter(self.value(&operands[0])?, self.value(&operands[1])?, holds)
        } else if let Expr::Unary(Unary::OpTest(test), op) = condition {
            Micro::RequireClass(
                self.value(op)?,
                holds,
                self.planner.protocol.uses.op_tests[*test],
            )
        } else {
            Micro::Require(self.value(condition)?, holds)
        };
        self.code.push(micro);
        Some(())
    }

    fn fields(&mut self, args: &[Expr], fields: &[Field]) -> Option<Vec<Register>> {
        is_plain(fields).then_some(())?;
        let pairs = args.iter().zip(fields);
        pairs
            .map(|(arg, field)| self.typed_value(arg, field.ty))
            .collect()
    }

    /// The register of a value that is to be kept as a `ty`.
    fn typed_value(&mut self, expr: &Expr, ty: Type) -> Option<Register> {
        let register = self.value(expr)?;
        match ty == Type::Count {
            true => self.call(Function::Count(register)),
            false => Some(register),
        }
    }

    fn call(&mut self, function: Function) -> Option<Register> {
        self.compute(|to| Micro::Other(to, function))
    }

    fn variable(&mut self, id: VariableId) -> Option<Register> {
        if !self.variables.contains_key(&id) {
            let register = self.call(Function::Variable(id))?;
            self.variables.insert(id, register);
        }
        Some(self.variables[&id])
    }

    /// Adds a micro-operation that writes a new register, and gives that.
    fn compute(&mut self, micro: impl FnOnce(Register) -> Micro) -> Option<Register> {
        let register = self.next_register;
        self.next_register = register.checked_add(1)?;
        self.code.push(micro(register));
        Some(register)
    }

    fn value(&mut self, expr: &Expr) -> Option<Register> {
        match *expr {
            Expr::Const(value, _) => self.call(Function::Const(value)),
            Expr::Local(slot) => self.slots.get(&slot).copied(),
            Expr::Variable(id, None) => self.variable(id),
            Expr::Memory => {
                let is_first = self.is_open() && self.actions.performed.is_none();
                (self.uses_memory || is_first).then_some(())?;
                self.uses_memory = true;
                Some(EVERY_WORD)
            }
            Expr::EveryWord => Some(EVERY_WORD),
            Expr::Sender => self
                .planner
                .protocol
                .has_line(self.trigger)
                .then(|| self.call(Function::Sender))?,
            Expr::Parent => self.call(Function::Parent),
            Expr::Now => self.call(Function::Now),
            Expr::Unary(function, ref operand) => {
                let operand = self.value(operand)?;
                self.unary(function, operand)
            }
            // The second operand of these is evaluated only if it is needed.
            Expr::Binary(Binary::And | Binary::Or, ref operands)
                if makes_a_time(&operands[1]) || operands[1].parts().contains(&&Expr::Memory) =>
            {
                None
            }
            Expr::Binary(function, ref operands) => {
                let (left, right) = (self.value(&operands[0])?, self.value(&operands[1])?);
                self.binary(function, left, right)
            }
            Expr::Variable(_, Some(_))
            | Expr::Here
            | Expr::Children
            | Expr::IsLocal
            | Expr::Any(_)
            | Expr::Choice(_) => None,
        }
    }

    fn unary(&mut self, function: Unary, operand: Register) -> Option<Register> {
        match function {
            Unary::Not => {
                let zero = self.call(Function::Const(0))?;
                self.binary(Binary::Equal, operand, zero)
            }
            Unary::Later(by) => self.compute(|to| Micro::Later(to, operand, by)),
            Unary::OpTest(test) => self.call(Function::IsOfClass(operand, test)),
            Unary::OpWords => self.call(Function::OpWords(operand)),
            Unary::DataWords => Some(operand),
            Unary::Singleton
            | Unary::Size
            | Unary::AnyMember
            | Unary::Within(_)
            | Unary::Entry(_) => None,
        }
    }

    fn binary(&mut self, function: Binary, a: Register, b: Register) -> Option<Register> {
        match function {
            Binary::Max => self.compute(|to| Micro::Max(to, a, b)),
            Binary::Min => self.call(Function::Min(a, b)),
            Binary::NotAfter => self.call(Function::NotAfter(a, b)),
            Binary::Merge => self.binary(Binary::MaskUnion, a, b),
            Binary::Only => self.binary(Binary::And, a, b),
            Binary::And
            | Binary::Or
            | Binary::Equal
            | Binary::Add
            | Binary::Subtract
            | Binary::AtMost
            | Binary::MaskUnion
            | Binary::MaskWithout
            | Binary::Multiply
            | Binary::Divide
            | Binary::Least
            | Binary::Greatest => self.call(Function::OfWords(function, a, b)),
            Binary::Union | Binary::Without | Binary::Member | Binary::Extend => None,
        }
    }
}

/// Whether an expression adds to a time.
fn makes_a_time(expr: &Expr) -> bool {
    let adds = |part: &&Expr| {
        matches!(
            part,
            Expr::Unary(Unary::Later(_), _) | Expr::Binary(Binary::Extend, _)
        )
    };
    expr.parts().iter().any(adds)
}

/// Whether an expression is the later of a variable and another time.
fn is_at_least(expr: &Expr, id: VariableId) -> bool {
    matches!(expr, Expr::Binary(Binary::Max, operands) if operands.contains(&Expr::Variable(id, None)))
}
