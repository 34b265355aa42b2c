//! Type checking and lowering of statements, with procedures inlined at their calls.

use itertools::Itertools;

use super::context::{Lowered, Namespace};
use super::names::resolve;
use super::operators::apply_operator;
use super::rule_context::{RuleContext, Visit};
use super::typed::read;
use crate::ir::{Arm, Expr, Field, Place, QueueId, Slot, Stmt, Trigger, Type};
use crate::syntax::ast::{self, Call, ExprKind, Name, Operator, StmtKind, Value};
use crate::syntax::problem::{Problem, error};
use crate::syntax::source_map::{SourceMap, Span};

impl RuleContext<'_, '_> {
    pub fn block(&mut self, at: Span, block: &[ast::Stmt]) -> Lowered<Vec<Stmt>> {
        self.nested(at, |context| {
            let mut lowered = Vec::new();
            for stmt in block {
                match context.within_budget(stmt.span, |it| it.statement(stmt, &mut lowered)) {
                    Err(problem) if context.lowering.has_given_up() => return Err(problem),
                    result => context.lowering.report(result),
                };
            }
            Ok(lowered)
        })
    }

    fn statement(&mut self, stmt: &ast::Stmt, out: &mut Vec<Stmt>) -> Lowered<()> {
        let at = stmt.span;
        let lowered = match &stmt.kind {
            StmtKind::Let(name, ty, value) => {
                let value = self.value(value, out).and_then(|value| {
                    let Some(ty) = ty else { return Ok(value) };
                    let (ty, subject) = (self.lowering.value_type(ty)?, format!("`{}`", name.text));
                    Ok((self.lowering.stored(value, ty, &subject, at)?, ty))
                });
                let place = Place::Local(self.new_slot(at)?);
                let ty = value.as_ref().ok().map(|&(_, ty)| ty);
                self.bind(name, ty, place.clone(), None)?;
                let (value, ty) = value?;
                Stmt::Assign(place, ty, value)
            }
            StmtKind::Assign(target, operator, value) => {
                self.assignment(target, *operator, value, at, out)?
            }
            StmtKind::Send(send) => self.send(send, None)?,
            StmtKind::Perform { op, on, at: time } => {
                self.require_line(at, "`perform`")?;
                self.lowering.first_performs[usize::from(time.is_some())].get_or_insert(at);
                self.may_perform();
                let at = self.optional_expr(time, Type::Time)?;
                Stmt::Perform {
                    op: self.expr_of_type(op, Type::Op)?,
                    on: self.data_place(on)?,
                    at,
                }
            }
            StmtKind::Patch { place, op } => {
                self.require_line(at, "`patch`")?;
                self.lowering.protocol.uses.early_values = true;
                Stmt::Patch(self.data_place(place)?, self.expr_of_type(op, Type::Op)?)
            }
            StmtKind::Complete(op) => {
                if !self.level().is_first() {
                    let problem = Problem::new(
                        at,
                        "only the `per cu` machine can answer a warp, and the one `per core` a core",
                    );
                    return Err(problem.hint("send it a message, and `complete` there"));
                }
                Stmt::Complete(self.expr_of_type(op, Type::Op)?)
            }
            StmtKind::Goto(call) => {
                self.require_line(at, "`goto`")?;
                if self.visit == Some(Visit::EveryLineOfRegion) {
                    let hint = match self.machine().by_region {
                        true => "the lines share one state, so change it after the `each`",
                        false => "name the states to change, as in `each Valid in region { … }`",
                    };
                    let message = "`each line in region` cannot change a state";
                    return Err(Problem::new(at, message).hint(hint));
                }
                let state = self.state(&call.name)?;
                self.mark_used(&call.name.text);
                self.flow.left_state = true;
                let fields = self.machine().states[state].fields.clone();
                Stmt::Goto(state, self.arguments(call, &fields)?)
            }
            StmtKind::If(condition, then, otherwise) => {
                self.if_statement(at, condition, then, otherwise)?
            }
            StmtKind::Either(alternatives) => self.either(at, alternatives)?,
            StmtKind::Choose(name, candidates, scope) => {
                return self.choose(at, (name, candidates), scope.as_deref(), out);
            }
            StmtKind::Each(states, reach, body) => self.each(at, (states, *reach), body)?,
            StmtKind::EachLine(body) => self.each_line(at, body)?,
            StmtKind::Assert(condition, text) => {
                let source = self.lowering.sources.text(condition.span);
                let text = text.clone().unwrap_or_else(|| source.lines().join("\n"));
                // Inlining copies the text, so every 64 bytes of it cost as much as a statement.
                self.lowering.budget = self.lowering.budget.saturating_sub(text.len() / 64);
                Stmt::Assert(self.expr_of_type(condition, Type::Bool)?, text)
            }
            StmtKind::Call(call) => return self.inline(call, out),
            StmtKind::Stall(_) if self.flow.had_effect || self.visit.is_some() => {
                let message = "a stall changes nothing, but an effect can come before this one";
                let hint = "stall first, or keep the effects with `requeue` or `park in`";
                return Err(Problem::new(at, message).hint(hint));
            }
            // The timing model tries a waiting event again only when something has changed.
            StmtKind::Stall(_) | StmtKind::Requeue if self.flow.chose && !self.flow.had_effect => {
                let message = "an event cannot wait by choice, since nothing would wake it";
                let hint =
                    "decide whether to wait before the choice, or choose to refuse with a message";
                return Err(Problem::new(at, message).hint(hint));
            }
            StmtKind::Stall(None) => Stmt::Stall,
            StmtKind::Stall(Some(time)) => {
                self.use_now();
                let until = self.expr_of_type(time, Type::Time)?;
                if self.depends_on_now(&until) {
                    let message = "this time moves with `now`, so the wait might never end";
                    let hint =
                        "each try works it out afresh; keep the time in a field, and wait for that";
                    return Err(Problem::new(time.span, message).hint(hint));
                }
                Stmt::StallUntil(until)
            }
            StmtKind::Requeue => {
                let is_queued = matches!(
                    self.trigger,
                    Trigger::Message(_) | Trigger::Finish | Trigger::Launch
                );
                if self.visit.is_some() || !is_queued {
                    let message =
                        "only a message, `finish` or `launch` can be requeued, outside `each`";
                    let hint = "hold an operation with `park in` or in a state's field";
                    return Err(Problem::new(at, message).hint(hint));
                }
                Stmt::Requeue
            }
            StmtKind::Park(queue) => {
                if self.visit.is_some()
                    || !matches!(self.trigger, Trigger::Message(_) | Trigger::Op(_))
                {
                    let message = "only an operation or a message can be parked, outside `each`";
                    return error(at, message);
                }
                Stmt::Park(self.queue(queue)?)
            }
            StmtKind::Retry(name) => self.retry(name)?,
        };
        self.emit(lowered, out);
        Ok(())
    }

    /// Appends a statement, and notes its effects for the checks on later ones.
    pub fn emit(&mut self, stmt: Stmt, out: &mut Vec<Stmt>) {
        let (has_effect, stays_in_line) = match &stmt {
            Stmt::Assign(Place::Local(_), ..)
            | Stmt::If(..)
            | Stmt::Assert(..)
            | Stmt::Stall
            | Stmt::StallUntil(_)
            | Stmt::Requeue => (false, true),
            Stmt::Assign(Place::Field(..) | Place::Memory, ..)
            | Stmt::Goto(..)
            | Stmt::Patch(..) => (true, true),
            Stmt::Assign(Place::Variable(..), ..)
            | Stmt::Send { .. }
            | Stmt::Perform { .. }
            | Stmt::Complete(_)
            | Stmt::Each(..)
            | Stmt::EachLine(_)
            | Stmt::Park(_)
            | Stmt::RetryQueue(_)
            | Stmt::RetryOp(_) => (true, false),
        };
        self.flow.had_effect |= has_effect;
        // A local from outside `each` carries a value from one line to the next, as a region's field does.
        let is_shared = !stays_in_line
            || matches!(stmt, Stmt::Assign(Place::Local(_), ..))
            || self.visit == Some(Visit::EveryLineOfRegion)
                && matches!(stmt, Stmt::Assign(Place::Field(..), ..));
        if is_shared {
            self.use_line_order();
        }
        self.note_assignment(&stmt);
        out.push(stmt);
    }

    /// Notes that an access may be performed here. If that can happen twice in one step, the
    /// checker has to settle each store's value when it is issued.
    fn may_perform(&mut self) {
        self.lowering.protocol.uses.early_values |= self.flow.performed || self.visit.is_some();
        self.flow.performed = true;
        self.lowering.performing.insert(self.machine);
    }

    fn value(&mut self, value: &Value, out: &mut Vec<Stmt>) -> Lowered<(Expr, Type)> {
        match value {
            Value::Expr(expr) => self.expr(expr),
            Value::Send(send) => {
                let copies = self.new_slot(send.message.name.span)?;
                let send = self.send(send, Some(copies))?;
                self.emit(send, out);
                Ok((Expr::Local(copies), Type::Count))
            }
        }
    }

    fn assignment(
        &mut self,
        target: &ast::Expr,
        operator: Option<Operator>,
        value: &Value,
        at: Span,
        out: &mut Vec<Stmt>,
    ) -> Lowered<Stmt> {
        let (place, ty) = self.place(target)?;
        let mut lowered = self.value(value, out)?;
        if let Some(operator) = operator {
            lowered = apply_operator(self.lowering, operator, (read(&place), ty), lowered, at)?;
        }
        let span = match value {
            Value::Expr(expr) => expr.span,
            Value::Send(_) => at,
        };
        let subject = format!("`{}`", self.lowering.sources.one_line(target.span));
        Ok(Stmt::Assign(
            place,
            ty,
            self.lowering.stored(lowered, ty, &subject, span)?,
        ))
    }

    /// Lowers the target of an assignment, a `perform` or a `patch`.
    fn place(&mut self, target: &ast::Expr) -> Lowered<(Place, Type)> {
        let (value, ty) = self.expr(target)?;
        let place = if let Some(binding) = self.binding_of(target) {
            if binding.kind.is_some() {
                let problem =
                    Problem::new(target.span, "the event's own operation cannot be changed");
                return Err(problem.hint("give the other one a name with `let`"));
            }
            binding.place.clone()
        } else if let Expr::Variable(id, op) = value {
            Place::Variable(id, op)
        } else if value == Expr::Memory {
            Place::Memory
        } else {
            let problem = Problem::new(target.span, "this cannot be changed");
            return Err(problem.hint("name a field or a variable"));
        };
        if matches!(place, Place::Field(..)) && self.flow.left_state {
            let message = "the line may have left the state that has this field";
            let hint = "change it before `goto` or `each`";
            return Err(Problem::new(target.span, message).hint(hint));
        }
        Ok((place, ty))
    }

    fn data_place(&mut self, target: &ast::Expr) -> Lowered<Place> {
        self.expr_of_type(target, Type::Data)?;
        Ok(self.place(target)?.0)
    }

    fn send(&mut self, send: &ast::Send, copies: Option<Slot>) -> Lowered<Stmt> {
        let (name, messages) = (&send.message.name, &self.lowering.protocol.messages);
        let message = resolve(name, "message", messages.iter().map(|it| it.name.as_str()))?;
        let declared = messages[message].clone();
        self.lowering.mark_used(Namespace::Messages, &name.text);
        if declared.has_line {
            self.require_line(name.span, &format!("`{}`", name.text))?;
        }
        let args = self.arguments(&send.message, &declared.fields)?;
        match self.expr(&send.to)? {
            (to, ty @ (Type::Node | Type::Set)) => Ok(Stmt::Send {
                message,
                args,
                to,
                multicast: ty == Type::Set,
                copies,
            }),
            (_, ty) => error(
                send.to.span,
                format!("expected a node or a set, found {ty}"),
            ),
        }
    }

    fn arguments(&mut self, call: &Call, fields: &[Field]) -> Lowered<Vec<Expr>> {
        check_arity(call, fields)?;
        call.args
            .iter()
            .zip(fields)
            .map(|(arg, field)| self.argument(call, arg, field))
            .collect()
    }

    fn argument(&mut self, call: &Call, arg: &ast::Expr, field: &Field) -> Lowered<Expr> {
        let (value, subject) = (
            self.expr(arg)?,
            format!("`{}` of `{}`", field.name, call.name.text),
        );
        self.lowering.stored(value, field.ty, &subject, arg.span)
    }

    fn if_statement(
        &mut self,
        at: Span,
        condition: &ast::Expr,
        then: &[ast::Stmt],
        otherwise: &[ast::Stmt],
    ) -> Lowered<Stmt> {
        let first = self.arms(condition.span, false, |sources| {
            let text = sources.one_line(condition.span);
            Vec::from(
                ["if", "else of if"].map(|keyword| (format!("{keyword} {text}"), condition.span)),
            )
        });
        let condition = self.expr_of_type(condition, Type::Bool)?;
        let before = self.flow;
        let then = self.block(at, then)?;
        let after = std::mem::replace(&mut self.flow, before);
        let otherwise = self.block(at, otherwise)?;
        self.flow.join(after, then.last());
        Ok(Stmt::If(
            condition,
            then,
            otherwise,
            [Some(first), Some(first + 1)],
        ))
    }

    /// The index of the first arm of the `if` or `either` at `key`. All its copies share the arms, whose
    /// headings and places `list` gives.
    pub fn arms(
        &mut self,
        key: Span,
        is_chosen: bool,
        list: impl FnOnce(&SourceMap) -> Vec<(String, Span)>,
    ) -> usize {
        let (sources, arms) = (self.lowering.sources, &mut self.lowering.protocol.arms);
        let known = self.lowering.first_arms.entry((self.machine, key));
        *known.or_insert_with(|| {
            let first = arms.len();
            arms.extend((list(sources).into_iter().zip(first..)).map(
                |((heading, span), written)| Arm {
                    machine: self.machine,
                    heading,
                    origin: sources.origin(span),
                    is_chosen,
                    written,
                },
            ));
            first
        })
    }

    fn queue(&mut self, name: &Name) -> Lowered<QueueId> {
        let queue = resolve(name, "queue", self.queue_names())?;
        if self.machine().queues[queue].per_line {
            self.require_line(name.span, &format!("`{}`", name.text))?;
        }
        self.mark_used(&name.text);
        Ok(queue)
    }

    fn retry(&mut self, name: &Name) -> Lowered<Stmt> {
        if self.binding(&name.text).is_none() {
            self.lowering.retrying.insert(self.machine);
            return self.queue(name).map(Stmt::RetryQueue);
        }
        self.may_perform();
        if !self.level().is_first() {
            return error(
                name.span,
                "only the `per cu` machine and the one `per core` handle operations",
            );
        }
        let op = ast::Expr {
            kind: ExprKind::Name(name.text.clone()),
            span: name.span,
        };
        self.expr_of_type(&op, Type::Op).map(Stmt::RetryOp)
    }

    /// Inlines a procedure at its call. Data is passed by reference, so that `perform` changes it.
    fn inline(&mut self, call: &Call, out: &mut Vec<Stmt>) -> Lowered<()> {
        let names = self.procedures.iter().map(|it| it.name.text.as_str());
        let procedure = self.procedures[resolve(&call.name, "procedure", names)?];
        if self.call_stack.contains(&call.name.text) {
            return error(call.name.span, "a procedure cannot call itself");
        }
        self.mark_used(&call.name.text);
        let fields = self.lowering.fields(&procedure.params)?;
        check_arity(call, &fields)?;
        self.nested(call.name.span, |context| {
            let mut places = Vec::new();
            for (arg, field) in call.args.iter().zip(&fields) {
                let value = context.argument(call, arg, field)?;
                places.push(match context.place(arg) {
                    Ok((place, Type::Data)) => place,
                    _ => {
                        let place = Place::Local(context.new_slot(arg.span)?);
                        let passing = Stmt::Assign(place.clone(), field.ty, value);
                        context.note_assignment(&passing);
                        out.push(passing);
                        place
                    }
                });
            }
            let callers = std::mem::take(&mut context.bindings);
            context.call_stack.push(call.name.text.clone());
            let mut params = procedure.params.iter().zip(&fields).zip(places);
            let body = params
                .try_for_each(|((param, field), place)| {
                    context.bind(&param.name, Some(field.ty), place, None)
                })
                .and_then(|()| context.block(call.name.span, &procedure.body));
            context.call_stack.pop();
            context.bindings = callers;
            out.extend(body?);
            Ok(())
        })
    }
}

fn check_arity(call: &Call, fields: &[Field]) -> Lowered<()> {
    if call.args.len() == fields.len() {
        return Ok(());
    }
    let name = &call.name.text;
    let (wanted, found) = (fields.len(), call.args.len());
    let message = format!("`{name}` takes {wanted} values, found {found}");
    let mut declared = fields
        .iter()
        .map(|field| format!("{}: {}", field.name, field.ty));
    let hint = format!("it is declared as `{name}({})`", declared.join(", "));
    Err(Problem::new(call.name.span, message).hint(hint))
}
