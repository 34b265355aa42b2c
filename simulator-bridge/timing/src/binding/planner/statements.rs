//! The planning of statements, which become a path's actions and its ending.

use cohesim_protocols::OpKind;
use cohesim_protocols::ir::{
    Binary, Expr, Level, MessageId, Place, StateId, Stmt, Trigger, Type, VariableId,
};

use super::Planner;
use super::draft::Draft;
use super::expressions::makes_a_time;
use crate::binding::handles::HandleFields;
use crate::binding::plan::{
    Completion, Ending, FIRST_ARG, Function, LineChange, Micro, Receiver, Register, Send,
    Transition,
};

impl Draft<'_> {
    /// Whether the path has yet to send a message or complete an operation, of which it does at most one.
    pub fn is_open(&self) -> bool {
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
            fields: fields.into_iter().collect(),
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
            event: Trigger::Message(message).index() as u16,
            to,
            args: std::array::from_fn(|index| args.get(index).copied().unwrap_or(0)),
            data,
            op,
            memory: self.uses_memory.then_some(self.actions.performed),
        });
        Some(())
    }

    pub fn statement(&mut self, stmt: &Stmt) -> Option<()> {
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
                let performing = self.code.iter_mut().find_map(|micro| match micro {
                    Micro::Performed {
                        op: it, completes, ..
                    } if *it == op => Some(completes),
                    _ => None,
                });
                match performing {
                    Some(completes) => *completes = true,
                    None => self.code.push(Micro::CheckCompletes(op)),
                }
                self.ending = Ending::Completes(Completion {
                    op,
                    performs: false,
                    releases: false,
                });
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
        let after = self.compute(|to| Micro::Performed {
            to,
            op,
            data,
            completes: false,
        })?;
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
                (self.actions.variables)
                    .try_push((id.try_into().ok()?, value))
                    .ok()?;
                self.variables.insert(id, value);
            }
            Place::Variable(_, Some(_)) | Place::Memory => return None,
        }
        Some(())
    }
}

/// Whether an expression is the later of a variable and another time.
fn is_at_least(expr: &Expr, id: VariableId) -> bool {
    matches!(expr, Expr::Binary(Binary::Max, operands) if operands.contains(&Expr::Variable(id, None)))
}
