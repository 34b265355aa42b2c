//! A handler's statements in Murphi.

use cohesim_protocols::ir::{Expr, Field, Place, QueueId, Reach, Slot, StateId, Stmt, Type};

use super::effects::{effect_count, widest_arm};
use super::handlers::Compiler;
use super::names::{inert, type_name};
use super::text::{indent, switch, within};

/// Whether the line that is visited is in the region of the event's.
const IN_REGION: &str = "if address / REGION = event.line / REGION then";

impl Compiler<'_, '_> {
    pub fn block(&mut self, block: &[Stmt]) -> String {
        block.iter().map(|stmt| self.statement(stmt)).collect()
    }

    fn statement(&mut self, stmt: &Stmt) -> String {
        let protocol = self.model.protocol;
        let [line, address] = self.line();
        match stmt {
            Stmt::Assign(place, ty, value) => {
                let value = self.stored(value, *ty);
                self.assign(place, *ty, &value)
            }
            Stmt::Send {
                message,
                args,
                to,
                multicast,
                copies,
            } => {
                let declared = &protocol.messages[*message];
                let address = if declared.has_line {
                    format!(", {address}")
                } else {
                    String::new()
                };
                let (send_procedure, args) = (
                    self.model.send_procedure(*message),
                    self.arguments(args, &declared.fields),
                );
                let (effect, whom) = (self.effect(), if *multicast { "all" } else { "one" });
                let sending = format!(
                    "{send_procedure}({effect}{address}{args}, {whom}({}));\n",
                    self.expr(to)
                );
                let counting = copies.map(|slot| {
                    self.assign(
                        &Place::Local(slot),
                        Type::Count,
                        &format!("copies({effect})"),
                    )
                });
                sending + &counting.unwrap_or_default()
            }
            Stmt::Perform { op, on, at } => {
                let (op, (data, through)) = (self.expr(op), self.place(on));
                let at = at.as_ref().map_or("0".to_owned(), |at| self.expr(at));
                format!(
                    "perform({}, {op}, {address}, {data}, {at});\n{through}",
                    self.effect()
                )
            }
            Stmt::Patch(place, op) => {
                let (op, (data, through)) = (self.expr(op), self.place(place));
                format!("patch({op}, {address}, {data});\n{through}")
            }
            Stmt::Complete(op) => format!(
                "answer({}, completing, here, {});\n",
                self.effect(),
                self.expr(op)
            ),
            Stmt::Goto(state, args) => {
                let state = &protocol.machines[self.machine].states[*state];
                let goto = self.model.member(self.machine, "goto", &state.name);
                format!("{goto}({line}{});\n", self.arguments(args, &state.fields))
            }
            Stmt::If(condition, then, otherwise, _) => {
                let mut text = format!(
                    "if {} then\n{}",
                    self.expr(condition),
                    indent(&self.block(then))
                );
                if !otherwise.is_empty() {
                    text += &format!("else\n{}", indent(&self.block(otherwise)));
                }
                text + "end;\n"
            }
            Stmt::Each(base, arms, reach) => self.each(*base, arms, *reach),
            Stmt::EachLine(body) => self.each_line(body),
            Stmt::Assert(condition, text) => format!(
                "assert {} \"assertion: {}\";\n",
                self.expr(condition),
                inert(text)
            ),
            Stmt::Stall => "return stalled;\n".to_owned(),
            Stmt::StallUntil(time) => format!(
                "if now < {} then return waits_for_clock; end;\n",
                self.operand(time)
            ),
            Stmt::Requeue => "return requeued;\n".to_owned(),
            Stmt::Park(queue) => self.with_queue(*queue, "park(parked[here]", ", event"),
            Stmt::RetryQueue(queue) => {
                let call = format!("retry({}", self.effect());
                self.with_queue(*queue, &call, "")
            }
            Stmt::RetryOp(op) => format!(
                "answer({}, retrying_op, here, {});\n",
                self.effect(),
                self.expr(op)
            ),
        }
    }

    /// The next element of the handler's effects.
    fn effect(&mut self) -> String {
        self.next_effect += 1;
        match self.stride {
            Some(stride) => format!("effects[{} + {stride} * address]", self.next_effect - 1),
            None => format!("effects[{}]", self.next_effect - 1),
        }
    }

    fn with_queue(&self, id: QueueId, before: &str, after: &str) -> String {
        let queue = &self.model.protocol.machines[self.machine].queues[id];
        let line = match queue.per_line {
            true => self.model.entry(self.machine, self.line()[1]),
            false => "0".to_owned(),
        };
        format!(
            "{before}, {id} * LINES + {line}{after}); -- {}\n",
            queue.name
        )
    }

    /// The arguments of a call, each with a comma before it.
    fn arguments(&mut self, args: &[Expr], fields: &[Field]) -> String {
        args.iter()
            .zip(fields)
            .map(|(arg, field)| format!(", {}", self.stored(arg, field.ty)))
            .collect()
    }

    /// A value that is about to be kept, and so must be in range.
    fn stored(&mut self, value: &Expr, ty: Type) -> String {
        let limit = self.model.system.fabric.count_limit;
        let is_in_range = ty != Type::Count
            || matches!(*value, Expr::Const(number, _) if (number as i64).unsigned_abs() <= limit);
        let value = self.expr(value);
        if is_in_range {
            value
        } else {
            format!("counted({value})")
        }
    }

    /// What names a place, and the statement that must follow a change to it.
    fn place(&mut self, place: &Place) -> (String, String) {
        match place {
            Place::Local(slot) | Place::Field(slot, _) => {
                let text = self.expr(&Expr::Local(*slot));
                let through = self.frame[*slot]
                    .writes_through_to
                    .as_ref()
                    .map(|field| format!("{field} := {text};\n"));
                (text, through.unwrap_or_default())
            }
            Place::Variable(id, op) => {
                let index = op
                    .as_ref()
                    .map(|op| format!("[own_warp(here, {})]", self.expr(op)));
                let name = self.model.variable(self.machine, *id);
                (
                    format!("{}.{name}{}", self.this(), index.unwrap_or_default()),
                    String::new(),
                )
            }
            Place::Memory => (self.expr(&Expr::Memory), String::new()),
        }
    }

    /// A local of the function, for a slot that `let`, a procedure or this module needs.
    fn local(&mut self, label: &str, ty: Type) -> String {
        let name = self
            .model
            .names
            .get(&format!("local {ty}"), &format!("{}_{label}", ty.name()));
        self.declare(&name, &type_name(ty));
        name
    }

    fn assign(&mut self, place: &Place, ty: Type, value: &str) -> String {
        if let Place::Local(slot) = *place
            && slot >= self.first_local
        {
            let name = self.local(&(slot - self.first_local + 1).to_string(), ty);
            self.bind(slot, name);
        }
        let (target, through) = self.place(place);
        let variables = &self.model.protocol.machines[self.machine].variables;
        match place {
            // The value comes first: one that is past the time bound ends the move.
            Place::Variable(id, op) if variables[*id].clock || op.is_some() => {
                let new = self.local("new", ty);
                let rises = variables[*id].clock.then(|| {
                    format!("assert {target} <= {new} \"misuse: a clock is set back\";\n")
                });
                format!(
                    "{new} := {value};\n{}{target} := {new};\n",
                    rises.unwrap_or_default()
                )
            }
            _ => format!("{target} := {value};\n{through}"),
        }
    }

    fn each_line(&mut self, body: &[Stmt]) -> String {
        let (first, lines) = (self.next_effect, self.model.system.fabric.shape.lines);
        let stride = effect_count(body, lines);
        self.stride = Some(stride);
        let visit = within(IN_REGION, &self.block(body));
        (self.stride, self.next_effect) = (None, first + lines * stride);
        within("for address: line_t do", &visit)
    }

    fn each(&mut self, base: Slot, arms: &[(StateId, Vec<Stmt>)], reach: Reach) -> String {
        let states = &self.model.protocol.machines[self.machine].states;
        let (first, lines) = (self.next_effect, self.model.system.fabric.shape.lines);
        let stride = widest_arm(arms, lines);
        self.stride = Some(stride);
        let mut cases = Vec::new();
        for (state, body) in arms {
            let mut copies = Vec::new();
            for (slot, field) in (base..).zip(&states[*state].fields) {
                let name = self.model.names.field(field);
                self.bind(slot, format!("visited.{name}"));
                self.used.remove(&slot);
                let copy = self
                    .model
                    .names
                    .get(&format!("each {}", field.ty), &format!("each_{name}"));
                copies.push(self.copy(slot, copy, field.ty, true));
            }
            self.next_effect = first;
            let block = self.block(body);
            let label = self.model.state(self.machine, *state);
            if cases.iter().all(|(earlier, _)| *earlier != label) {
                cases.push((label, self.loads(copies) + &block));
            }
        }
        (self.stride, self.next_effect) = (None, first + lines * stride);
        let visit = within(
            &format!("alias visited: {}.line[address] do", self.this()),
            &switch("visited.state", cases, Some("")),
        );
        let visit = match reach {
            Reach::Controller => visit,
            Reach::Region => within(IN_REGION, &visit),
        };
        within("for address: line_t do", &visit)
    }
}
